"""Defines `Store`, the interface of every place that keeps files."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from itertools import islice
from typing import Any, BinaryIO, TypeVar

import msgspec

from beam_fmt.core.problems import UsageError

T = TypeVar("T")
R = TypeVar("R")
Columns = tuple[tuple[str, str | int | bool | None], ...]

STANDARD = "-"
"""The name of standard input or output."""
SAVED_INPUT = ".beam-fmt-stdin"
"""How the name of the temporary file that holds standard input ends."""
SAVED_TABLE = ".beam-fmt-table"
"""The same, for a table that was given from Python."""


def shown_name(path: str) -> str:
    """Gives a path as the user knows it, which for the copy of standard input is `-`."""
    if path.endswith(SAVED_TABLE):
        return "<table>"
    return STANDARD if path.endswith(SAVED_INPUT) else path


def expanded(path: str) -> str:
    """Replaces a leading `~/` by the home folder, marked so that `as_typed` can undo it."""
    return _home() + path[2:] if path.startswith("~/") else os.path.expanduser(path)


def as_typed(value: Any) -> Any:
    """Gives a text or a JSON value with `~/` wherever `expanded` has replaced it."""
    if isinstance(value, dict):
        return {as_typed(key): as_typed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_typed, value))
    return value.replace(_home(), "~/") if isinstance(value, str) and "/./" in value else value


def _home() -> str:
    return os.path.join(os.path.expanduser("~"), "./")


class FileInfo(msgspec.Struct, frozen=True, array_like=True):
    """Describes a file: its path, size and version, and what its folder says of its rows."""

    path: str
    size: int
    version: str
    """Changes whenever the content does."""
    split: str = ""
    """The split of the data set that the file is part of, if that is known."""
    columns: Columns = ()
    """What all its rows have besides, because it lies in a folder such as `lang=en/`."""
    is_converted: bool = False
    """True for a shard that an earlier conversion wrote."""

    @property
    def name(self) -> str:
        """Gives the name that reports use for the file."""
        return shown_name(self.path)


class InputChanged(UsageError):
    """Says that an input file changed between being listed and being read to its end."""

    @classmethod
    def at(cls, path: str) -> "InputChanged":
        return cls(f"{path} changed during the run. Run again when nothing is writing to it.")


class Busy(Exception):
    """Says that another run holds the lock."""


class Store(ABC):
    """Keeps files on a disk or in a bucket. Paths are literal, and failures are `OSError`s.

    Paths are literal, and failures are `OSError`s.
    """

    calls_at_once = 1

    @abstractmethod
    def stat(self, path: str) -> FileInfo | None:
        """Describes the file at `path`, or gives None if no file is there."""

    @abstractmethod
    def walk(self, folder: str) -> Iterator[FileInfo]:
        """Lists every file under `folder`, in any order, without hidden files and folders."""

    @abstractmethod
    def glob(self, pattern: str) -> Iterator[FileInfo]:
        """Lists the files that match, or that are under a folder that does."""

    @abstractmethod
    def open(self, path: str, version: str | None = None) -> AbstractContextManager[BinaryIO]:
        """Opens a seekable reader. It raises `InputChanged` unless the file stays at `version`."""

    @abstractmethod
    def create(self, path: str) -> AbstractContextManager[BinaryIO]:
        """Opens a writer. The file appears whole when the block ends well, or not at all."""

    @abstractmethod
    def copy(self, source: str, target: str) -> None:
        """Copies a file that will never change, without moving its bytes where that is possible."""

    @abstractmethod
    def flush(self, paths: Iterable[str]) -> None:
        """Waits until these files, and their names, would survive a power cut."""

    @abstractmethod
    def delete(self, paths: Iterable[str]) -> None:
        """Deletes files. One that is already gone is no error."""

    @abstractmethod
    def delete_folder(self, folder: str) -> None: ...

    @abstractmethod
    def prune(self, folder: str) -> None:
        """Removes `folder` and the folders in it, as far as they hold no file."""

    @abstractmethod
    def lock(self, path: str, *, wait: bool = True) -> AbstractContextManager[Callable[[], None]]:
        """Takes an exclusive lock, which a dead holder loses. Raises `Busy` if it may not wait.

        Gives a function that raises if the lock may have passed to someone else.
        """

    def pinned(self, path: str) -> tuple[str, str | None]:
        """Gives a path whose files cannot change and its commit, if the store keeps commits."""
        return path, None

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            return file.read()

    def read_ranges(self, path: str, ranges: Iterable[tuple[int, int]]) -> Iterator[bytes]:
        """Reads the bytes of each `(start, length)`, in turn."""
        with self.open(path) as file:
            for start, length in ranges:
                file.seek(start)
                yield file.read(length)

    def write(self, path: str, data: bytes) -> None:
        with self.create(path) as file:
            file.write(data)

    def map(self, call: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Calls `call` on each item, in as many threads as this store gains from."""
        return in_threads(self.calls_at_once, call, items)


def in_threads(count: int, call: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Maps over `count` threads, a few items at a time: millions of futures would fill memory."""
    if count == 1:
        return [call(item) for item in items]
    results: list[R] = []
    waiting = iter(items)
    with ThreadPoolExecutor(count) as threads:
        while some := list(islice(waiting, 64 * count)):
            results += threads.map(call, some)
    return results
