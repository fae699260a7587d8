"""The hidden folder of OUT: who may use it, what a rerun finds there, and when it is cleared."""

import contextlib
import glob
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from beam_fmt.core.problems import DataFailed, UsageError
from beam_fmt.engine.job import Job
from beam_fmt.storage import Busy, InputChanged, is_remote
from beam_fmt.storage.destination import FAILED_REPORT, GITIGNORE, REPORT, read_report
from beam_fmt.storage.local import NO_ROOM


def plan_of(job: Job) -> str:
    """Returns the path of the job's list of blocks, which is staged first and cleared first."""
    return f"{job.staging}/blocks.json"


def own_report(job: Job) -> str | None:
    """Returns the path of this very run's report, once it is committed."""
    paths = map(job.destination.path, (FAILED_REPORT, REPORT))
    return next((p for p in paths if (read_report(p) or {}).get("run") == job.run_id), None)


def attempt(task: Callable[..., Iterable[Any]], job: Job, *arguments: Any) -> Iterable[Any]:
    """Runs a task on a cluster, which may repeat it after the commit, when its files are gone."""
    try:
        results = task(job, *arguments)
    except Exception:
        if _clear_if_over(job):
            return []
        raise
    _clear_if_over(job)
    return results


def _clear_if_over(job: Job) -> bool:
    if job.store.stat(plan_of(job)) or not own_report(job):
        return False
    clear(job)
    job.store.prune(job.destination.hidden)
    return True


def clear(job: Job) -> None:
    """Deletes the job's staged work."""
    job.store.delete([plan_of(job)])
    job.store.delete_folder(job.staging)


@contextlib.contextmanager
def attending(job: Job, *, on_cluster: bool = False) -> Iterator[None]:
    """Keeps other runs out of OUT while the job is staged and run, and tidies up after it.

    A job `on_cluster` can outlive this process, so only its own commit clears its work.
    """
    out, store = job.destination, job.store
    with contextlib.ExitStack() as stack:
        stack.callback(_prune, job, _first_missing(out.folder) or out.hidden)
        try:
            stack.enter_context(store.lock(f"{out.hidden}/running", wait=False))
        except Busy:
            raise UsageError(
                f"Another run is writing to {out.shown}. Let it end, or choose another -o."
            ) from None
        except OSError as error:
            raise OSError(error.errno, error.strerror or str(error), out.shown) from None
        out.check(overwrite=job.output.overwrite)
        try:
            if on_cluster:
                store.delete([_note_of(job)])
            else:
                # Both come before any write, since that work may be what fills the disk.
                _clear_abandoned(job, keep=job.name)
                _delete_half_written(job)
                store.write(_note_of(job), b"\n")
                store.write(f"{job.staging}/{GITIGNORE}", b"*\n")  # OUT gets its own at the commit.
            yield
        except BaseException as error:
            if isinstance(error, DataFailed):
                _clear_abandoned(job)
            elif not on_cluster:
                _clear_unless_resumable(job, error)
            raise
        _clear_abandoned(job)


@contextlib.contextmanager
def tidying() -> Iterator[None]:
    """Ignores storage errors in a clean-up, which must not hide an error that matters."""
    with contextlib.suppress(OSError):
        yield


def _note_of(job: Job) -> str:
    """Returns the path of the file that marks staged work as a local run's, safe to clear later."""
    return f"{job.destination.hidden}/local/{job.name}"


@tidying()
def _clear_abandoned(job: Job, keep: str = "") -> None:
    """Deletes the staged work of local runs that have stopped, except the one named `keep`."""
    store, hidden = job.store, job.destination.hidden
    for note in list(store.walk(f"{hidden}/local")):
        if (name := note.path.rpartition("/")[2]) != keep:
            store.delete_folder(f"{hidden}/{name}")
            store.delete([note.path])


@tidying()
def _clear_unless_resumable(job: Job, error: BaseException) -> None:
    finished = (info for info in job.store.walk(job.staging) if info.path.endswith(".done"))
    filled_disk = isinstance(error, OSError) and error.errno in NO_ROOM
    if filled_disk or isinstance(error, InputChanged) or not any(finished):
        clear(job)
        job.store.delete([_note_of(job)])


@tidying()
def _prune(job: Job, folder: str) -> None:
    job.store.prune(folder)


def _delete_half_written(job: Job) -> None:
    """Deletes what killed workers left, which would fill the disk a little more each time."""
    if not is_remote(job.staging):
        job.store.delete(glob.glob(f"{glob.escape(job.staging)}/**/.*.tmp", recursive=True))


def _first_missing(folder: str) -> str | None:
    """Gives the outermost folder that writing to `folder` will make."""
    missing = None
    while folder and not is_remote(folder) and not os.path.lexists(folder):
        missing, folder = folder, os.path.dirname(folder)
    return missing
