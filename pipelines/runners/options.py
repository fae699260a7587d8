"""Declares the options that say where a job runs."""

from beam_fmt.core.options import Options, flag, option
from beam_fmt.core.problems import UsageError, nearest

_KINDS = ("direct", "flink", "dataflow")
_ONLY_FOR = {
    "flink_master": ("flink",),
    "worker_image": ("flink", "dataflow"),
    "project": ("dataflow",),
    "region": ("dataflow",),
    "temp_location": ("dataflow",),
    "no_wait": ("dataflow",),
}


class RunnerOptions(Options):
    """Running."""

    runner: str = option(
        default="direct", metavar="NAME", help="direct (this machine), flink or dataflow."
    )
    workers: int | None = option(
        default=None,
        metavar="N",
        help="The most processes, Flink slots or Dataflow machines to use. Default: all there are.",
    )
    dry_run: bool = option(default=False, help="Check and plan the job, but run and write nothing.")
    flink_master: str | None = option(
        default=None, metavar="HOST:PORT", help="A Flink cluster. Default: one on this machine."
    )
    worker_image: str | None = option(
        default=None, metavar="IMAGE", help="A container image for workers, with beam-fmt in it."
    )
    project: str | None = option(default=None, metavar="ID", help="The project for Dataflow.")
    region: str | None = option(default=None, metavar="NAME", help="The region for Dataflow.")
    temp_location: str | None = option(
        default=None, metavar="gs://PATH", help="Where Dataflow keeps its own files."
    )
    no_wait: bool = option(default=False, help="Return as soon as Dataflow has taken the job.")

    def __post_init__(self) -> None:
        if self.kind not in _KINDS:
            raise UsageError(f"Unknown runner {self.runner!r}. {nearest(self.kind, _KINDS)}")
        if self.workers is not None and self.workers < 1:
            raise UsageError(f"--workers cannot be {self.workers}. Give 1 or more.")
        for name, kinds in _ONLY_FOR.items():
            if getattr(self, name) and self.kind not in kinds:
                raise UsageError(
                    f"{flag(name)} has no effect on the {self.kind} runner."
                    f" Leave it out, or use --runner {' or '.join(kinds)}."
                )

    @property
    def kind(self) -> str:
        """Gives the runner's short name. Beam's names, such as DataflowRunner, are accepted too."""
        name = self.runner.lower().removesuffix("runner")
        return "direct" if name == "fnapi" else name
