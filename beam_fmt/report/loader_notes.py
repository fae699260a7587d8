"""What would defeat a loader, and the way out."""

from collections.abc import Iterator

from beam_fmt.work.assembly import Findings
from beam_fmt.work.job import Job


def loader_notes(job: Job, findings: Findings) -> Iterator[str]:
    if job.output.container != "parquet" and (clashes := findings.schema.clashes()):
        yield f"Mixed types in {', '.join(clashes)} defeat some loaders. Use --container parquet."
