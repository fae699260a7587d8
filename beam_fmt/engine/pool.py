"""Runs a local job's tasks in a pool of processes, and keeps the first error."""

import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from typing import Any, Self, TypeVar

from beam_fmt.core.progress import Progress, task
from beam_fmt.engine.job import Job
from beam_fmt.engine.workers import Workers, explained
from beam_fmt.inputs.blocks import Block

T = TypeVar("T")
_WORTH_A_POOL = 4 * 2**20


class Cancelled(Exception):
    """Is raised when the run was interrupted, or another task failed."""


def pool_size(workers: int | None, job: Job, blocks: list[Block]) -> int:
    """Gives the number of workers. Even one block makes many tasks later on, unless it is small."""
    is_small = job.input_size < _WORTH_A_POOL
    if is_small and len(blocks) <= 1:
        return 1
    import loky

    workers = workers or int(loky.cpu_count())
    return min(workers, len(blocks)) if is_small else workers


class Pool:
    """Runs tasks in worker processes or, with a `size` of one, in the calling thread."""

    def __init__(self, size: int, progress: Progress) -> None:
        self.size = size
        self.error: BaseException | None = None
        self._progress = progress
        self._workers = Workers(self._report, self.fail)
        self._early: dict[tuple[object, int], Future[Any]] = {}
        self._is_started, self._starting = False, threading.Lock()

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _start(self) -> None:
        with self._starting:
            if self.size > 1 and not self._is_started:
                self._is_started = True
                self._workers.start(self.size)

    def stop(self) -> None:
        """Ends the workers. Any later task is cancelled."""
        self.error = self.error or Cancelled()
        self.end_workers()
        self._early.clear()

    def end_workers(self) -> None:
        """Ends the workers, and frees their memory for the tasks that run in this process."""
        self._workers.stop()

    def start_early(self, function: Callable[..., Any], job: Job, block: Block) -> None:
        """Lets the workers begin on a block while this process is still importing Beam."""
        if self.size > 1 and not self.error:
            try:
                future = self._workers.submit(function, job, block)
                future.add_done_callback(lambda done: self.fail(done.exception()))
                self._early[function, block.number] = future
            except BrokenExecutor as error:
                self.fail(error)

    def run(self, function: Callable[..., T], *arguments: Any, here: bool = False) -> T:
        """Runs a task, or waits for it if it started early. One run `here` needs no pickling."""
        if self.error:
            raise Cancelled
        try:
            self._start()
            if here or self.size == 1:
                task.report = self._report
                return function(*arguments)
            last = arguments[-1] if arguments else None
            number = last.number if isinstance(last, Block) else -1
            early = self._early.pop((function, number), None)
            result: T = (early or self._workers.submit(function, *arguments)).result()
            return result
        except BaseException as error:
            self.fail(error)
            raise Cancelled from None
        finally:
            task.report = None

    def fail(self, error: BaseException | None) -> None:
        """Records an error. Only the first counts, since the others follow from it."""
        if error and not self.error:
            self.error = explained(error)

    def _report(self, phase: str, done: int, more: int) -> None:
        if self.error:
            raise Cancelled
        if done or more:
            self._progress(phase, done, more)
