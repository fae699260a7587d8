"""Defines what every container's reader takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from beam_fmt.core import jsontext
from beam_fmt.core.jsontext import Row
from beam_fmt.core.problems import Problem
from beam_fmt.storage import FileInfo
from beam_fmt.storage.base import Columns


class FilePart(msgspec.Struct, frozen=True, array_like=True):
    """A part is a range of one file that can be read alone."""

    file: FileInfo
    size: int
    """Roughly how many of the file's bytes it covers, for packing and progress."""
    start: int = 0
    end: int | None = None
    """Bytes for JSON lines, row groups for Parquet. None: the whole file."""


@dataclass(slots=True)
class Chunk:
    """A chunk holds a few hundred KB of rows from one file."""

    file: str
    """The part's path, or `archive.zip!member.jsonl`."""
    rows: list[Row | Problem]
    lines: Sequence[int]
    """Where each row starts, counted from 1 within the part (or archive member)."""
    last_line: int
    """How many lines of the part are now behind, blank ones included."""
    originals: Sequence[bytes]
    """Each row's text: JSON for a valid row, and as much as is useful for any other."""
    consumed: int
    """Bytes of the stored file that this chunk used up."""
    ignores_encoding: bool = False
    """True if the file was read as UTF-8, although --encoding names a code page."""
    counts_rows: bool = False
    """True if `lines` number the items of an array or the rows of a table."""

    def decoded(self, skipping: NDArray[np.intp] | None = None) -> Iterator["Chunk"]:
        """Gives the chunk itself, as `Undecoded.decoded` gives those of its rows."""
        yield self

    def with_columns(self, columns: Columns) -> Iterator["Chunk"]:
        """Gives the chunk with these columns in each row that lacks them."""
        originals = list(self.originals)
        for at, row in enumerate(self.rows):
            if isinstance(row, dict):
                row.update(pair for pair in columns if pair[0] not in row)
                originals[at] = jsontext.encode(row)
        self.originals = originals
        yield self


class Undecoded(ABC):
    """Holds rows that were found but not decoded, so that a caller may skip decoding some."""

    file: str = ""
    consumed: int = 0
    ignores_encoding: bool = False
    counts_rows: bool = False

    @property
    @abstractmethod
    def lines(self) -> Sequence[int]:
        """Gives the line in the file of each line of `as_json_lines`."""

    @property
    def last_line(self) -> int:
        return self.lines[-1]

    @abstractmethod
    def as_json_lines(self) -> bytes | memoryview:
        """Gives the rows as unchecked JSON text, with a line for each valid row; or nothing."""

    def note_line_cuts(self, cuts: NDArray[np.int64]) -> None:  # noqa: B027
        """Takes the cuts between the lines of `as_json_lines`, to save looking for them again."""

    @abstractmethod
    def decoded(self, skipping: NDArray[np.intp] | None = None) -> Iterator[Chunk]:
        """Decodes the rows, less those on the lines whose indexes are in `skipping`."""

    def with_columns(self, columns: Columns) -> Iterator["Chunk | Undecoded"]:
        """Gives the rows with these columns in each that lacks them."""
        for chunk in self.decoded():
            chunk.file = self.file
            yield from chunk.with_columns(columns)

    def _others(self, skipping: NDArray[np.intp]) -> list[int]:
        is_left = np.ones(len(self.lines), bool)
        is_left[skipping] = False
        left: list[int] = is_left.nonzero()[0].tolist()
        return left


class UnreadFile(NamedTuple):
    """Names a file that could not be read to its end, and says why."""

    file: str
    message: str
    is_intact: bool
    """True if the reason is `UnsupportedInput`, and no damage."""


class DamagedInput(Exception):
    """Says that the rest of a file cannot be read, so that its lost rows cannot be counted."""


class UnsupportedInput(DamagedInput):
    """Says that a file cannot be read as it is, although nothing is wrong with it."""
