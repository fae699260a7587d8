"""Running a planned job on one of Beam's runners. Beam is imported only once it is needed."""

from collections.abc import Sequence

from beam_fmt.options import Options, option
from beam_fmt.problems import UsageError, nearest
from beam_fmt.work.inputs import Block
from beam_fmt.work.job import Job
from beam_fmt.work.pool import Progress
from pipelines.runners.local import run_locally

_NAMES = {"direct": "direct", "directrunner": "direct", "fnapirunner": "direct"}


class RunnerOptions(Options):
    """Running."""

    runner: str = option(default="direct", metavar="NAME", help="direct (this machine).")
    workers: int | None = option(
        default=None, metavar="N", help="How many processes or slots to use. Default: all cores."
    )

    def __post_init__(self) -> None:
        if self.runner.lower() not in _NAMES:
            advice = nearest(self.runner, dict.fromkeys(_NAMES.values()))
            raise UsageError(f"Unknown runner {self.runner!r}. {advice}")
        if self.workers is not None and self.workers < 1:
            raise UsageError(f"--workers cannot be {self.workers}. Give 1 or more.")


def run(
    job: Job,
    blocks: list[Block],
    options: RunnerOptions,
    beam_args: Sequence[str],
    progress: Progress,
) -> None:
    run_locally(job, blocks, options.workers, beam_args, progress)
