"""The files that let loaders read the output: a data card, and LLaMA-Factory's entry."""

from collections.abc import Iterator
from typing import Any

from beam_fmt.work.assembly import Findings
from beam_fmt.work.job import Job


def card_files(job: Job, findings: Findings, report: dict[str, Any]) -> dict[str, bytes]:
    return {}


def loader_notes(job: Job, findings: Findings) -> Iterator[str]:
    """What would defeat a loader, and the way out."""
    if job.output.container != "parquet" and (clashes := findings.schema.clashes()):
        yield f"Mixed types in {', '.join(clashes)} defeat some loaders. Use --container parquet."
