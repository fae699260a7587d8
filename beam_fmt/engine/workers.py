"""The processes of a local run: how they start, report back and end."""

import contextlib
import gc
import glob
import os
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from beam_fmt.core.problems import UsageError
from beam_fmt.core.progress import Progress, task

if TYPE_CHECKING:
    from concurrent.futures import Future

_REPORT_EVERY = 0.2
_DIED = (
    "A worker process was killed, perhaps for lack of memory. Run the same command again to resume,"
    " with fewer --workers if it happens again."
)
_ENVIRONMENT = {
    # Each process is one core's worth of work, so libraries should start no threads of their own.
    "OPENBLAS_NUM_THREADS": "1",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
    # Its own allocator would keep freed memory apart from that of Python and NumPy.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    # A tokenizer or a large group is no leak, and loky would warn and replace the worker.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
}
_is_dedicated = False


def dedicate_process() -> None:
    """Tunes a process that does nothing but our work. Only such a one is ever forked."""
    global _is_dedicated
    _is_dedicated = True
    os.environ.update(_ENVIRONMENT)
    # Rows hold no cycles, so frequent collection would only walk each batch for nothing.
    gc.set_threshold(200_000, 20, 20)
    # Once glibc has freed a piece this large, it keeps smaller ones for reuse (see mallopt(3)).
    # Handing batches back to the system would cost a page fault for every 4 KB.
    bytes(8 * 2**20)


class Workers:
    """Keeps a pool of processes. `report` gets their progress, and `fail` errors outside tasks."""

    def __init__(self, report: Progress, fail: Callable[[BaseException], None]) -> None:
        self._report, self._fail = report, fail
        self._cleanup = contextlib.ExitStack()

    def start(self, count: int) -> None:
        """Starts the processes, and the threads that listen to them and watch them."""
        import multiprocessing

        import loky

        with _interrupt_deferred():
            # Messages this short are written whole, so a killed worker leaves no lock held.
            receiver, sender = multiprocessing.Pipe(duplex=False)
            others = set(multiprocessing.active_children())
            self._executor = executor = loky.ProcessPoolExecutor(
                count,
                context=multiprocessing.get_context("fork") if _can_fork() else _spawning(),
                initializer=_become_worker,
                initargs=(sender, os.getpid()),
                env=_ENVIRONMENT,
            )
            self._cleanup.enter_context(sender)
            self._cleanup.callback(executor.shutdown, kill_workers=True)
            # The first task starts them. They inherit the blocked signal, and leave it to us.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            try:
                executor.submit(int)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            _in_background(self._relay, receiver)
            processes = set(multiprocessing.active_children()) - others
            # loky has no public way to this pipe. test_pool.py fails if this one stops working.
            _in_background(self._watch, processes, executor._result_queue._writer)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> "Future[Any]":
        """Queues a call for the next free process."""
        with _interrupt_deferred():
            future: Future[Any] = self._executor.submit(_work, function, *arguments)
        return future

    def stop(self) -> None:
        """Kills the processes, without waiting for their tasks."""
        with _interrupt_deferred():
            self._cleanup.close()

    def _relay(self, receiver: Any) -> None:
        with receiver, contextlib.suppress(EOFError):
            while True:
                message = receiver.recv()
                try:
                    self._report(*message)
                except Exception as error:  # Workers would wait for ever on a pipe that is full.
                    self._fail(error)

    def _watch(self, processes: set[Any], results: Any) -> None:
        """Ends the run if a worker dies while it sends a result, for which loky waits for ever."""
        from multiprocessing.connection import wait

        wait([process.sentinel for process in processes])
        time.sleep(1)  # In every other case, loky has closed the queue by then.
        if not results.closed:
            self._fail(UsageError(_DIED))
            for process in processes:
                process.terminate()
            results.close()


def explained(error: BaseException) -> BaseException:
    """Turns a lack of memory or a killed worker into an error that says what to do."""
    from loky.process_executor import TerminatedWorkerError

    if isinstance(error, MemoryError):
        return UsageError("Out of memory. Run again with fewer --workers to resume.")
    return UsageError(_DIED) if isinstance(error, TerminatedWorkerError) else error


def _can_fork() -> bool:
    """Tells whether forking, which saves the imports, is safe: on Linux, with only one thread."""
    return _is_dedicated and len(glob.glob("/proc/self/task/*")) == 1


def _spawning() -> Any:
    """Returns a context that starts new interpreters, which do not run the caller's main module.

    Two trackers free their semaphores after a kill, and would warn of doing their job. Starting the
    standard one also unblocks Ctrl-C, so it must not happen among the workers' starts.
    """
    from multiprocessing import resource_tracker

    import loky.backend.resource_tracker

    sys.warnoptions.append("ignore")
    try:
        resource_tracker.ensure_running()
        loky.backend.resource_tracker.ensure_running()
    finally:
        sys.warnoptions.pop()
    return loky.backend.get_context("loky")


@contextlib.contextmanager
def _interrupt_deferred() -> Iterator[None]:
    """Holds back Ctrl-C, which would leave processes behind while they start or stop."""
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


def _in_background(function: Callable[..., None], *arguments: Any) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


def _become_worker(sender: Any, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    dedicate_process()
    gc.freeze()  # A collection would copy every page that a fork shares.
    task.report = _Reporter(sender)
    _in_background(_exit_with, parent)


def _exit_with(parent: int) -> None:
    """Ends this worker when its parent is gone, since a killed parent cannot stop it."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


def _work(function: Callable[..., Any], *arguments: Any) -> Any:
    result = function(*arguments)
    task.report.flush()
    return result


class _Reporter:
    """Saves up progress, since each message wakes the parent."""

    def __init__(self, sender: Any) -> None:
        self._sender = sender
        self._unsent: Counter[str] = Counter()
        self._due = 0.0

    def __call__(self, phase: str, done: int, more: int) -> None:
        self._unsent[phase] += done
        if more:
            self._sender.send((phase, 0, more))
        if time.monotonic() > self._due:
            self.flush()

    def flush(self) -> None:
        for phase, done in self._unsent.items():
            self._sender.send((phase, done, 0))
        self._unsent.clear()
        self._due = time.monotonic() + _REPORT_EVERY
