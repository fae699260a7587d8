"""Keeps files on this machine, or on a mount that all workers share."""

import contextlib
import errno
import fcntl
import fnmatch
import functools
import operator
import os
import re
import shutil
import stat
import sys
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, TypeVar

from beam_fmt.storage.base import Busy, FileInfo, InputChanged, Store, in_threads

T = TypeVar("T")
_Search = tuple[str, tuple[str, ...]]
"""A path, and the parts of a pattern that remain to be matched under it."""
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
WILDCARD = re.compile(r"[*?\[]")
_FLUSHES_AT_ONCE = 16
"""Flushing in parallel lets small files share their trips to the disk."""


def _making_folder(path: str, make: Callable[[], T]) -> T:
    """Makes the folder of `path`, then calls `make`. Another run may prune it meanwhile."""
    for _ in range(8):
        with contextlib.suppress(FileNotFoundError, FileExistsError):
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            return make()
    return make()


@contextlib.contextmanager
def _attempt(path: str, beside: str) -> Iterator[str]:
    """Gives a temporary path, which is renamed to `path` if the block ends without an error."""
    temporary = os.path.join(os.path.dirname(beside), f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        _making_folder(path, lambda: os.replace(temporary, path))
    except OSError as error:
        if error.errno in NO_ROOM or error.filename == temporary:
            raise OSError(error.errno, error.strerror, path) from None
        raise
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)


class LocalStore(Store):
    """Keeps files in the local file system."""

    def stat(self, path: str) -> FileInfo | None:
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        # Copying tools put the modification time back, which they cannot do with the change time.
        version = f"{status.st_size:x}-{status.st_mtime_ns:x}-{status.st_ctime_ns:x}"
        return FileInfo(path, status.st_size, version)

    def walk(self, folder: str) -> Iterator[FileInfo]:
        return self._search(folder, ()) if os.path.isdir(folder) else iter(())

    def glob(self, pattern: str) -> Iterator[FileInfo]:
        start = "/" if pattern.startswith("/") else ""
        parts = tuple(filter(None, pattern.split("/")))
        return self._search(start, (*parts, ".") if pattern.endswith("/") else parts)

    def _search(self, start: str, pattern: tuple[str, ...]) -> Iterator[FileInfo]:
        """Yields the files that the parts of `pattern` lead to, and those under such folders.

        Each real folder is searched once, so loops end. Links wait until last, so a folder that
        has several paths is found under its own.
        """
        waiting, searched = deque([(start, pattern)]), set()
        while waiting:
            path, parts = waiting.popleft()
            if not parts and (info := self.stat(path)):
                yield info
            elif not _is_folder(path):
                # A broken link must fail when it is opened. One without a suffix may be a folder.
                is_wanted = not (parts and os.path.splitext(path)[1])
                if is_wanted and os.path.islink(path) and not os.path.exists(path):
                    yield FileInfo(path, 0, "")
            elif (visit := (os.path.realpath(path), parts)) not in searched:
                searched.add(visit)
                steps = _steps_from(path, parts)
                waiting.extendleft(reversed([step for step, is_link in steps if not is_link]))
                waiting.extend(step for step, is_link in steps if is_link)

    @contextlib.contextmanager
    def open(self, path: str, version: str | None = None) -> Iterator[BinaryIO]:
        def check() -> None:
            if version and getattr(self.stat(path), "version", "") != version:
                raise InputChanged.at(path) from None

        try:
            with open(path, "rb") as file:
                yield file
        except Exception:
            check()  # A change explains any error on the way.
            raise
        check()

    @contextlib.contextmanager
    def create(self, path: str) -> Iterator[BinaryIO]:
        with (
            _attempt(path, beside=path) as temporary,
            _making_folder(path, lambda: open(temporary, "wb")) as file,
        ):
            yield file

    def copy(self, source: str, target: str) -> None:
        try:
            # Made beside the source, so that a kill leaves nothing stray among the output.
            with _attempt(target, beside=source) as temporary:
                os.link(source, temporary)
        except OSError:  # Another file system, or one without hard links.
            with open(source, "rb") as original, self.create(target) as file:
                shutil.copyfileobj(original, file, 2**20)

    def flush(self, paths: Iterable[str]) -> None:
        files = list(paths)
        folders = {os.path.dirname(path) or "." for path in files}
        in_threads(_FLUSHES_AT_ONCE, _flush, [*files, *folders])

    def delete(self, paths: Iterable[str]) -> None:
        for path in paths:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)

    def delete_folder(self, folder: str) -> None:
        shutil.rmtree(folder, ignore_errors=True)

    def prune(self, folder: str) -> None:
        for path, _, _ in os.walk(folder, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(path)

    @contextlib.contextmanager
    def lock(self, path: str, *, wait: bool = True) -> Iterator[Callable[[], None]]:
        while True:
            with _making_folder(path, lambda: open(path, "ab")) as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise Busy from None
                # Each holder removes the file, so whoever waited for that one starts again.
                if _is_at(file, path):
                    try:
                        yield lambda: None
                    finally:
                        with contextlib.suppress(OSError):
                            os.unlink(path)
                    return


def _flush(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        _sync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOTTY):  # Some mounts cannot.
            raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(descriptor)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # There, fsync leaves the bytes in the drive's own cache.
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _is_at(file: BinaryIO, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), os.stat(path))
    except FileNotFoundError:
        return False


def _is_folder(path: str) -> bool:
    """Acts as `os.path.isdir`, but raises an error for a path that may not be looked at."""
    try:
        return stat.S_ISDIR(os.stat(path or ".").st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return False


def _steps_from(folder: str, parts: tuple[str, ...]) -> list[tuple[_Search, bool]]:
    """Returns where a search goes on from `folder`, and for each path whether it is a link."""
    part, rest = (parts[0], parts[1:]) if parts else ("*", ())
    if not WILDCARD.search(part):
        path = folder if part == "." and folder else os.path.join(folder, part)
        return [((path, rest), os.path.islink(path))]
    with os.scandir(folder or ".") as listing:
        entries = {entry.name: entry for entry in listing}
    steps: list[tuple[_Search, bool]] = []
    if part == "**":
        steps, rest = [((folder, rest), False)], parts
        entries = {name: e for name, e in entries.items() if not e.is_file(follow_symlinks=False)}
    return steps + [
        ((os.path.join(folder, name), rest), entries[name].is_symlink())
        for name in sorted(fnmatch.filter(entries, part))
        if part.startswith(".") or not name.startswith(".")
    ]


def inherit_permissions(path: str, replaced: Iterable[os.stat_result]) -> None:
    """Gives a file the group and the strictest permissions of the files that it replaces."""
    if statuses := list(replaced):
        mode = functools.reduce(operator.and_, (status.st_mode for status in statuses), 0o777)
        with contextlib.suppress(OSError):  # The user may not be in that group.
            os.chown(path, -1, statuses[0].st_gid)
        if stat.S_IMODE(os.stat(path).st_mode) != mode:
            os.chmod(path, mode)
