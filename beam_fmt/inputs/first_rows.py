"""Looks at the input's first rows, for what must be known before a job is planned."""

import contextlib
from collections.abc import Iterable
from itertools import chain, islice

from beam_fmt.containers import FilePart, ReadOptions, read_part
from beam_fmt.containers.chunk import DamagedInput
from beam_fmt.core.jsontext import Row
from beam_fmt.storage import FileInfo

_MOST_ROWS = 100


def first_rows(files: Iterable[Iterable[FileInfo]], options: ReadOptions) -> list[Row]:
    """Gives the first few rows of the first file. The job itself reports any fault."""
    with contextlib.suppress(DamagedInput):
        for file in islice(chain.from_iterable(files), 1):
            for chunk in islice(read_part(FilePart(file, file.size), options), 1):
                return [row for row in chunk.rows if isinstance(row, dict)][:_MOST_ROWS]
    return []
