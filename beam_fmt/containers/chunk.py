"""What every container's reader takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass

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


class DamagedInput(Exception):
    """The rest of a file cannot be read, so its lost rows cannot be counted."""
