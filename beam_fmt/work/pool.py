"""Where tasks run. On a cluster: in the calling thread. In a local run: in a pool of processes."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, Self, TypeVar

if TYPE_CHECKING:
    from beam_fmt.work.job import Job

T = TypeVar("T")
Progress = Callable[[str, int, int], None]
"""Takes a phase, more bytes done, and more bytes to do."""

_SESSIONS: dict[str, "Session"] = {}
_task = threading.local()
_REPORT_EVERY = 2 * 2**20
_WORKER_ENVIRONMENT = {
    # Each worker is one core's worth of work, so libraries should start no threads of their own.
    "OPENBLAS_NUM_THREADS": "1",
    # Keeps freed batches in the heap. Handing them back costs a page fault for every 4 KB reused.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
}


class Cancelled(Exception):
    """The run was interrupted, or another task failed."""


def call(function: Callable[..., T], job: "Job", *arguments: Any, key: Hashable = None) -> T:
    """Run one task of a job. `key` names a task that `Session.start_early` may have started."""
    session = _SESSIONS.get(job.run_id)
    return session.run(function, (job, *arguments), key) if session else function(job, *arguments)


def call_here(function: Callable[..., T], job: "Job", *arguments: Any) -> T:
    """The same, for a task too small to be worth sending to another process."""
    session = _SESSIONS.get(job.run_id)
    return (
        session.run(function, (job, *arguments), here=True)
        if session
        else function(job, *arguments)
    )


def advance(phase: str, size: int) -> None:
    """Inside a task: this many more bytes are done."""
    if report := getattr(_task, "report", None):
        report(phase, size, 0)


def expect(phase: str, size: int) -> None:
    if report := getattr(_task, "report", None):
        report(phase, 0, size)


class Session:
    """The local side of one run: its processes, its progress and its first error."""

    def __init__(self, run_id: str, workers: int, progress: Progress) -> None:
        self._run_id, self._workers, self._progress = run_id, workers, progress
        self._early: dict[Hashable, Future[Any]] = {}
        self._executor: Any = None
        self.error: BaseException | None = None

    def __enter__(self) -> Self:
        _SESSIONS[self._run_id] = self
        if self._workers > 1:
            import loky

            self._queue = loky.backend.get_context().SimpleQueue()
            self._executor = loky.ProcessPoolExecutor(
                self._workers,
                initializer=_start_worker,
                initargs=(self._queue, os.getpid()),
                env=_WORKER_ENVIRONMENT,
            )
            threading.Thread(target=self._relay_progress, daemon=True).start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # After a failure the session stays listed, so that Beam's other threads do no more work.
        if kind is None:
            del _SESSIONS[self._run_id]
        self.error = self.error or Cancelled()
        if self._executor:
            if kind is None:
                self._queue.put(None)
            self._executor.shutdown(kill_workers=True)

    def start_early(self, key: Hashable, function: Callable[..., Any], *arguments: Any) -> None:
        """Lets the pool work while this process is still importing Beam."""
        if self._executor:
            # Workers inherit the blocked signal, and so leave Ctrl-C to this process.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            try:
                self._early[key] = self._executor.submit(function, *arguments)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def run(
        self,
        function: Callable[..., T],
        arguments: Any,
        key: Hashable = None,
        *,
        here: bool = False,
    ) -> T:
        try:
            self._report("", 0, 0)
            if here or not self._executor:
                _task.report = self._report
                return function(*arguments)
            future = self._early.pop(key, None) or self._executor.submit(function, *arguments)
            result: T = future.result()
            return result
        except BaseException as error:
            self.error = self.error or error
            raise Cancelled from None
        finally:
            _task.report = None

    def _report(self, phase: str, done: int, more: int) -> None:
        if self.error:
            raise Cancelled
        if done or more:
            self._progress(phase, done, more)

    def _relay_progress(self) -> None:
        while message := self._queue.get():
            self._progress(*message)


def _start_worker(queue: Any, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Rows hold no cycles, so frequent collection would only walk each batch for nothing.
    gc.set_threshold(200_000, 20, 20)
    unsent: dict[str, int] = {}

    def report(phase: str, done: int, more: int) -> None:
        unsent[phase] = unsent.get(phase, 0) + done
        if more or unsent[phase] >= _REPORT_EVERY:
            queue.put((phase, unsent.pop(phase), more))

    _task.report = report
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    """A killed parent cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
