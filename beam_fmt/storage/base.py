"""What the product needs from a place that keeps files."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import BinaryIO

import msgspec

from beam_fmt.problems import UsageError


class FileInfo(msgspec.Struct, frozen=True, array_like=True):
    path: str
    size: int
    version: str
    """Changes whenever the content does."""


class InputChanged(UsageError):
    @classmethod
    def at(cls, path: str) -> "InputChanged":
        return cls(f"{path} changed during the run. Run again when nothing is writing to it.")


class Store(ABC):
    """Paths are literal, never patterns. Failures are `OSError`s."""

    @abstractmethod
    def stat(self, path: str) -> FileInfo | None:
        """None unless `path` is a file."""

    @abstractmethod
    def walk(self, folder: str) -> Iterator[FileInfo]:
        """Every file under `folder`, at any depth and in any order."""

    @abstractmethod
    def glob(self, pattern: str) -> Iterator[FileInfo]:
        """The files that match, or that are under a folder that does."""

    @abstractmethod
    def open(self, path: str, version: str | None = None) -> AbstractContextManager[BinaryIO]:
        """A seekable reader. Raises `InputChanged` unless the file stays at `version`."""

    @abstractmethod
    def create(self, path: str) -> AbstractContextManager[BinaryIO]:
        """A writer. The file appears whole when the block ends well, or not at all."""

    @abstractmethod
    def copy(self, source: str, target: str) -> None:
        """Copy a file that will never change, without moving its bytes where that is possible."""

    @abstractmethod
    def move(self, source: str, target: str) -> None:
        """Replace `target`."""

    @abstractmethod
    def delete(self, paths: Iterable[str]) -> None:
        """Files that are already gone are no error."""

    @abstractmethod
    def delete_folder(self, folder: str) -> None: ...

    @abstractmethod
    def prune(self, folder: str) -> None:
        """Remove `folder` and the folders in it, as far as they hold no file."""

    @abstractmethod
    def lock(self, path: str) -> AbstractContextManager[None]:
        """Wait for an exclusive lock, which a dead holder does not keep."""

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            return file.read()

    def read_ranges(self, path: str, ranges: Iterable[tuple[int, int]]) -> Iterator[bytes]:
        """The bytes of each `(start, length)`, in turn."""
        with self.open(path) as file:
            for start, length in ranges:
                file.seek(start)
                yield file.read(length)

    def write(self, path: str, data: bytes) -> None:
        with self.create(path) as file:
            file.write(data)
