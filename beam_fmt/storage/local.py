"""Files on this machine, or on a mount that all workers share."""

import contextlib
import glob
import os
import shutil
import stat
import uuid
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import fasteners

from beam_fmt.storage.base import FileInfo, InputChanged, Store


def _version(status: os.stat_result) -> str:
    return f"{status.st_size}-{status.st_mtime_ns}"


@contextlib.contextmanager
def _attempt(path: str) -> Iterator[str]:
    """A name of this attempt's own, which becomes `path` if all goes well."""
    folder = os.path.dirname(path) or "."
    os.makedirs(folder, exist_ok=True)
    temporary = os.path.join(folder, f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        os.replace(temporary, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(temporary)


class LocalStore(Store):
    def stat(self, path: str) -> FileInfo | None:
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        return FileInfo(path, status.st_size, _version(status))

    def walk(self, folder: str) -> Iterator[FileInfo]:
        return self._walk(folder, frozenset()) if os.path.isdir(folder) else iter(())

    def _walk(self, folder: str, ancestors: frozenset[str]) -> Iterator[FileInfo]:
        real = os.path.realpath(folder)
        if real in ancestors:
            return
        for entry in list(os.scandir(folder)):
            if entry.is_dir():
                yield from self._walk(entry.path, ancestors | {real})
            elif info := self.stat(entry.path):
                yield info
            elif entry.is_symlink():
                # A broken link must fail when it is opened, not vanish from the input.
                yield FileInfo(entry.path, 0, "")

    def glob(self, pattern: str) -> Iterator[FileInfo]:
        for path in glob.iglob(pattern, recursive=True):
            info = self.stat(path)
            yield from [info] if info else self.walk(path)

    @contextlib.contextmanager
    def open(self, path: str, version: str | None = None) -> Iterator[BinaryIO]:
        with open(path, "rb") as file:
            try:
                yield file
            finally:
                if version is not None and _version(os.stat(path)) != version:
                    raise InputChanged.at(path)

    @contextlib.contextmanager
    def create(self, path: str) -> Iterator[BinaryIO]:
        with _attempt(path) as temporary, open(temporary, "wb") as file:
            yield file

    def copy(self, source: str, target: str) -> None:
        with _attempt(target) as temporary:
            try:
                os.link(source, temporary)
            except OSError:  # Some file systems have no hard links.
                shutil.copyfile(source, temporary)

    def move(self, source: str, target: str) -> None:
        os.makedirs(os.path.dirname(target) or ".", exist_ok=True)
        os.replace(source, target)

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
    def lock(self, path: str) -> Iterator[None]:
        with fasteners.InterProcessLock(path):
            yield
