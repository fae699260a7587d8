"""Beam counters, for watching a job in a runner's console.

The names are few and fixed, since services cap them. A retried task may count twice, so the exact
figures are the report's.
"""

from collections.abc import Iterable, Mapping

from apache_beam.metrics.metric import Metrics

from beam_fmt.engine.assembly import Findings, Staged
from beam_fmt.engine.partitions import Partition

NAMESPACE = "beam-fmt"


def add(counts: Mapping[str, int]) -> None:
    """Adds to the counters with these names."""
    for name, number in counts.items():
        Metrics.counter(NAMESPACE, name).inc(number)


def of_block(partitions: Iterable[Partition]) -> dict[str, int]:
    """Gives the counts for one block of the first pass."""
    rows = sum(span.rows for partition in partitions for span in partition.ledger.spans)
    return {"blocks_scanned": 1, "rows_scanned": rows}


def of_output(results: Iterable[Staged | Findings]) -> dict[str, int]:
    """Gives the counts for one assembled shard, or for the whole job's findings."""
    for result in results:
        if isinstance(result, Findings):
            return {f"rows_{name}": number for name, number in result.counts.items()}
        if result.split is not None:
            return {"shards_written": 1, "bytes_written": result.size}
    return {}
