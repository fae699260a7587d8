"""Files on this machine, or on a mount that all workers share."""

import contextlib
import errno
import fcntl
import glob
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, TypeVar

from beam_fmt.storage.base import Busy, FileInfo, Store, in_threads

T = TypeVar("T")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FLUSHES_AT_ONCE = 16
"""Small files then share their trips to the disk."""


def _making_folder(path: str, make: Callable[[], T]) -> T:
    """Another run's clean-up can remove the folder again for as long as it is empty."""
    for _ in range(8):
        with contextlib.suppress(FileNotFoundError, FileExistsError):
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            return make()
    return make()


@contextlib.contextmanager
def _attempt(path: str, beside: str) -> Iterator[str]:
    """A name of this attempt's own, which becomes `path` if all goes well."""
    temporary = os.path.join(os.path.dirname(beside), f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        _making_folder(path, lambda: os.replace(temporary, path))
    except OSError as error:
        if error.errno in _NO_ROOM or error.filename == temporary:
            raise OSError(error.errno, error.strerror, path) from None
        raise
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)


class LocalStore(Store):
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
        return self._walk(folder, frozenset())

    def _walk(self, folder: str, ancestors: frozenset[str]) -> Iterator[FileInfo]:
        try:
            entries = [entry for entry in os.scandir(folder) if not entry.name.startswith(".")]
        except (FileNotFoundError, NotADirectoryError):
            return
        real = os.path.realpath(folder)
        for entry in entries if real not in ancestors else ():
            if entry.is_dir():
                yield from self._walk(entry.path, ancestors | {real})
            elif info := self.stat(entry.path):
                yield info
            elif entry.is_symlink():
                yield _broken_link(entry.path)

    def glob(self, pattern: str) -> Iterator[FileInfo]:
        for path in glob.iglob(pattern, recursive=True):
            if info := self.stat(path):
                yield info
            elif os.path.islink(path) and not os.path.exists(path):
                yield _broken_link(path)
            else:
                yield from self.walk(path)

    @contextlib.contextmanager
    def open(self, path: str, version: str | None = None) -> Iterator[BinaryIO]:
        with self._watching(path, version), open(path, "rb") as file:
            yield file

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
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some mounts have no such thing.
            raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(descriptor)


def _is_at(file: BinaryIO, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), os.stat(path))
    except FileNotFoundError:
        return False


def _broken_link(path: str) -> FileInfo:
    """It must fail when it is opened, not vanish from the input."""
    return FileInfo(path, 0, "")
