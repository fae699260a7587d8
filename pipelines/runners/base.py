"""Defines what a job needs from a runner."""

import contextlib
import logging
from abc import abstractmethod
from collections.abc import Sequence
from typing import Self

from beam_fmt.core.progress import Progress
from beam_fmt.engine.job import Job
from beam_fmt.inputs.blocks import Block
from pipelines.runners.options import RunnerOptions
from pipelines.runners.quiet import leaving_logging_alone

NEWS = logging.getLogger("beam_fmt.runners")
"""At INFO, what cannot wait for the end of the job. The command prints it."""


class Runner(contextlib.ExitStack):
    """A runner runs a job's graph. As a context manager, it stops whatever it has started."""

    is_remote = False
    """Whether the work happens in other programs, which may outlive this one."""

    def __init__(self, options: RunnerOptions, beam_args: Sequence[str]) -> None:
        super().__init__()
        self.options, self.beam_args = options, list(beam_args)

    def __enter__(self) -> Self:
        self.enter_context(leaving_logging_alone())
        return self

    @abstractmethod
    def check(self, paths: Sequence[str]) -> None:
        """Refuses options that cannot work, and paths that the workers cannot reach."""

    @abstractmethod
    def rehearse(self, job: Job) -> int:
        """Builds the job's graph without running it, and gives its size in bytes."""

    @abstractmethod
    def run(self, job: Job, blocks: list[Block], progress: Progress) -> str | None:
        """Runs the job to its end. If it was only handed over, gives where it can be watched."""
