"""What every container's reader takes and gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from beam_fmt.jsontext import Row
from beam_fmt.problems import Problem
from beam_fmt.storage import FileInfo


class Part(msgspec.Struct, frozen=True, array_like=True):
    """A stretch of one file that can be read alone."""

    file: FileInfo
    size: int
    """Roughly how many of the file's bytes it covers, for packing and progress."""
    start: int = 0
    end: int | None = None
    """Bytes for JSON lines, row groups for Parquet. None: the whole file."""


@dataclass(slots=True)
class Chunk:
    """A few hundred KB of rows from one file."""

    file: str
    """The part's path, or `archive.zip!member.jsonl`."""
    rows: list[Row | Problem]
    lines: Sequence[int]
    """Where each row starts, counted from 1 within the part (or archive member)."""
    last_line: int
    """How many lines of the part are now behind, blank ones included."""
    originals: Sequence[bytes]
    """Each row's text: JSON for a sound row, and as much as is useful for any other."""
    consumed: int
    """Bytes of the stored file that this chunk used up."""
    sifted: Any = None
    """The rows among these lines that a `Sift` took out, undecoded."""


class Sifted(NamedTuple):
    taken: Any
    rest: bytes
    rest_lines: list[int]
    last_line: int


Sift = Callable[[bytes, int], Sifted | None]
"""Is shown whole lines of JSON and the number of the first, and may take some that are rows."""


class DamagedInput(Exception):
    """The rest of a file cannot be read, so its lost rows cannot be counted."""
