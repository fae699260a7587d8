"""Where tasks run. On a cluster: in the calling thread. In a local run: in a pool of processes."""

import contextlib
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import BrokenExecutor, Future
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from beam_fmt.problems import UsageError

if TYPE_CHECKING:
    from beam_fmt.work.job import Job

T = TypeVar("T")
Progress = Callable[[str, int, int], None]
"""Takes a phase, more bytes done, and more bytes to do."""

_SESSIONS: dict[str, "Session"] = {}
_task = threading.local()
_REPORT_EVERY = 2 * 2**20
_TIME_TO_STOP = 2.0
"""Seconds for a task in this process to notice that the run is over."""
_WORKER_DIED = (
    "A worker process was killed, perhaps for lack of memory. Run the same command again to resume,"
    " with fewer --workers if it happens again."
)
_WORKER_ENVIRONMENT = {
    # Each worker is one core's worth of work, so libraries should start no threads of their own.
    "OPENBLAS_NUM_THREADS": "1",
    # Keeps freed batches in the heap. Handing them back costs a page fault for every 4 KB reused.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
    # A tokenizer or a large group is no leak, and loky would warn and replace the worker.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
}


class Cancelled(Exception):
    """The run was interrupted, or another task failed."""


def call(function: Callable[..., T], job: "Job", *arguments: Any, key: Hashable = None) -> T:
    """Run one task of a job. `key` names a task that `Session.start_early` may have started."""
    if session := _SESSIONS.get(job.run_id):
        return session.run(function, (job, *arguments), key)
    return _attempt(function, job, arguments)


def call_here(function: Callable[..., T], job: "Job", *arguments: Any) -> T:
    """The same, for a task too small to be worth sending to another process."""
    if session := _SESSIONS.get(job.run_id):
        return session.run(function, (job, *arguments), here=True)
    return _attempt(function, job, arguments)


def _attempt(function: Callable[..., T], job: "Job", arguments: tuple[Any, ...]) -> T:
    """A task that a cluster repeats after the commit finds its files gone, and gives nothing."""
    from beam_fmt.work.staging import clear_if_over

    try:
        result = function(job, *arguments)
    except Exception:
        if not clear_if_over(job):
            raise
        return cast(T, [])
    clear_if_over(job)
    return result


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
        self._running_here = 0
        self._idle = threading.Condition()
        self.error: BaseException | None = None

    def __enter__(self) -> Self:
        _SESSIONS[self._run_id] = self
        try:
            if self._workers > 1:
                with _interrupt_deferred():
                    self._start_pool()
        except BaseException as error:
            self.__exit__(type(error))
            raise
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # After a failure the session stays listed, so that Beam's other threads do no more work.
        if kind is None:
            del _SESSIONS[self._run_id]
        self.error = self.error or Cancelled()
        with _interrupt_deferred():
            if self._executor:
                self._executor.shutdown(kill_workers=True)
                self._sender.close()
            self._early.clear()
            with self._idle:
                self._idle.wait_for(lambda: not self._running_here, _TIME_TO_STOP)

    def _start_pool(self) -> None:
        from multiprocessing import Pipe

        import loky

        _start_trackers()
        # Messages this short are written whole, so a killed worker leaves no lock held.
        receiver, self._sender = Pipe(duplex=False)
        threading.Thread(target=self._relay_progress, args=(receiver,), daemon=True).start()
        self._executor = loky.ProcessPoolExecutor(
            self._workers,
            initializer=_start_worker,
            initargs=(self._sender, os.getpid()),
            env=_WORKER_ENVIRONMENT,
        )
        # The first task starts the workers. They inherit the blocked signal, and leave it to us.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            self._executor.submit(int)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        workers, results = list(self._executor._processes.values()), self._executor._result_queue
        threading.Thread(target=self._watch, args=(workers, results), daemon=True).start()

    def _watch(self, workers: list[Any], results: Any) -> None:
        """If a worker dies halfway through sending a result, loky waits for the rest for ever."""
        from multiprocessing.connection import wait

        wait([worker.sentinel for worker in workers])
        time.sleep(1)  # In every other case, loky has closed the queue by then.
        if not results._writer.closed:
            self._fail(UsageError(_WORKER_DIED))
            for worker in workers:
                worker.terminate()
            results._writer.close()

    def start_early(self, key: Hashable, function: Callable[..., Any], *arguments: Any) -> None:
        """Lets the pool work while this process is still importing Beam."""
        if self._executor and not self.error:
            try:
                with _interrupt_deferred():
                    self._early[key] = future = self._executor.submit(function, *arguments)
                    future.add_done_callback(lambda done: self._fail(done.exception()))
            except BrokenExecutor as error:
                self._fail(error)

    def run(
        self,
        function: Callable[..., T],
        arguments: Any,
        key: Hashable = None,
        *,
        here: bool = False,
    ) -> T:
        try:
            if here or not self._executor:
                with self._working_here():
                    return function(*arguments)
            self._report("", 0, 0)
            future = self._early.pop(key, None) or self._executor.submit(function, *arguments)
            result: T = future.result()
            return result
        except BaseException as error:
            self._fail(error)
            raise Cancelled from None

    @contextlib.contextmanager
    def _working_here(self) -> Iterator[None]:
        with self._idle:
            self._report("", 0, 0)
            self._running_here += 1
        _task.report = self._report
        try:
            yield
        finally:
            _task.report = None
            with self._idle:
                self._running_here -= 1
                self._idle.notify_all()

    def _fail(self, error: BaseException | None) -> None:
        from loky.process_executor import TerminatedWorkerError

        if isinstance(error, TerminatedWorkerError):
            error = UsageError(_WORKER_DIED)
        elif isinstance(error, MemoryError):
            error = UsageError("Out of memory. Run again with fewer --workers to resume.")
        self.error = self.error or error

    def _report(self, phase: str, done: int, more: int) -> None:
        if self.error:
            raise Cancelled
        if done or more:
            self._progress(phase, done, more)

    def _relay_progress(self, receiver: Any) -> None:
        with receiver, contextlib.suppress(EOFError):
            while True:
                message = receiver.recv()
                try:
                    self._report(*message)
                except Exception as error:  # Workers would wait for ever on a pipe that is full.
                    self._fail(error)


@contextlib.contextmanager
def _interrupt_deferred() -> Iterator[None]:
    """Ctrl-C in the middle of starting or stopping processes would leave some behind."""
    is_main = threading.current_thread() is threading.main_thread()
    handler = signal.getsignal(signal.SIGINT)
    if not (is_main and callable(handler)):
        yield
        return
    received: list[Any] = []
    signal.signal(signal.SIGINT, lambda *arguments: received.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if received:
            handler(*received[0])


def _start_trackers() -> None:
    """These processes free the pool's semaphores after a kill, and would warn of doing their job.

    Starting the standard one also unblocks Ctrl-C, so it must not happen among the workers' starts.
    """
    from multiprocessing import resource_tracker

    from loky.backend import resource_tracker as loky_tracker

    sys.warnoptions.append("ignore")
    try:
        resource_tracker.ensure_running()
        loky_tracker.ensure_running()
    finally:
        sys.warnoptions.pop()


def _start_worker(sender: Any, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Rows hold no cycles, so frequent collection would only walk each batch for nothing.
    gc.set_threshold(200_000, 20, 20)
    unsent: dict[str, int] = {}
    due = 0.0

    def report(phase: str, done: int, more: int) -> None:
        nonlocal due
        unsent[phase] = unsent.get(phase, 0) + done
        # By time too, since a whole job of heavy rows can be under a megabyte.
        if more or unsent[phase] >= _REPORT_EVERY or time.monotonic() > due:
            due = time.monotonic() + 0.25
            sender.send((phase, unsent.pop(phase), more))

    _task.report = report
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    """A killed parent cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)
