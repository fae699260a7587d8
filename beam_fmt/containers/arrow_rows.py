"""Gives an Arrow record batch as rows: decoded one by one, or all at once as lines of JSON."""

import contextlib
import traceback
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from beam_fmt.containers import buffer as buffers
from beam_fmt.containers.buffer import Derived, chunk_of
from beam_fmt.containers.chunk import Chunk, DamagedInput, Undecoded, UnsupportedInput
from beam_fmt.containers.parquet_values import Notes, UnreadableCell, objects_of
from beam_fmt.containers.schema import WHOLE_ROW
from beam_fmt.containers.settings import RowTooLarge
from beam_fmt.core import jsontext
from beam_fmt.core.jsontext import InvalidEncoding, Row
from beam_fmt.core.problems import Problem
from beam_fmt.storage.base import Columns

_UNNAMED_INDEXES = ("__index_level_0__", "__null_dask_index__")


def unreadable_type(column: str, kind: str) -> UnsupportedInput:
    """Makes the error for an intact file with a column that cannot be read."""
    return UnsupportedInput(
        f"{column} has the type {kind}, which cannot be read. Cast it to text or JSON, or leave it"
        " out, and save the file again."
    )


@contextlib.contextmanager
def reporting_damage(container: str) -> Iterator[None]:
    """Turns Arrow's errors on a Parquet or an Arrow file into `DamagedInput`."""
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        # Arrow reports damage as an OSError too, but a failure of the storage is no damage.
        origin = traceback.extract_tb(error.__traceback__)[-1].filename
        if isinstance(error, OSError) and (error.errno or "pyarrow" not in origin):
            raise
        reason = ascii(str(error).partition("\n")[0][:120])
        if "more than 64 bits" in reason:
            raise unreadable_type("a column", "Int128") from None
        raise DamagedInput(
            f"the {container} file is cut short or damaged ({reason}). Download or copy it again."
        ) from None


def batch_size(*, large: bool) -> int:
    """Gives a record batch's bytes. A large one is half a chunk, since its JSON is held too."""
    return buffers.LARGE_CHUNK_SIZE // 2 if large else 2 * buffers.CHUNK_SIZE


class ArrowRows(Undecoded):
    """Holds a record batch after `before` rows. A row of over `limit` bytes is rejected."""

    def __init__(self, batch: Any, before: int, notes: Notes, limit: int) -> None:
        for index in _UNNAMED_INDEXES:
            if index in batch.schema.names and pa.types.is_integer(batch[index].type):
                batch = batch.drop_columns(index)
        self._batch, self._before, self._notes, self._limit = batch, before, notes, limit

    @property
    def lines(self) -> Sequence[int]:
        return range(self._before + 1, self._before + len(self._batch) + 1)

    @property
    def last_line(self) -> int:
        return self._before + len(self._batch)

    def with_columns(self, columns: Columns) -> Iterator[Chunk | Undecoded]:
        if self._notes.whole_row:
            yield from super().with_columns(columns)
            return
        for name, value in columns:
            if name not in self._batch.schema.names:
                self._batch = self._batch.append_column(name, pa.repeat(value, len(self._batch)))
                self._notes.members[name] = Notes(null=True)
        yield self

    def as_json_lines(self) -> bytes | memoryview:
        from beam_fmt.containers.arrow_json import json_lines  # It loads the compiler.

        most = min(self._limit, 8 * buffers.LARGE_CHUNK_SIZE)
        if (
            self._notes.whole_row
            or not len(self._batch)
            or self._batch.get_total_buffer_size() > most
        ):
            return b""
        try:
            return json_lines(self._batch, self._notes)
        except (Problem, ValueError, pa.ArrowException):  # Decoding finds the row at fault.
            return b""

    def decoded(self, skipping: NDArray[np.intp] | None = None) -> Iterator[Chunk]:
        batch, lines = self._batch, self.lines
        if skipping is None:
            size = 1 + 2 * buffers.CHUNK_SIZE * len(batch) // (1 + batch.get_total_buffer_size())
            parts = [
                (batch[at : at + size], lines[at : at + size]) for at in range(0, len(batch), size)
            ]
        elif left := self._others(skipping):
            indexes = pa.Array.from_buffers(
                pa.int64(), len(left), [None, pa.py_buffer(np.array(left))]
            )
            parts = [(batch.take(indexes), [lines[at] for at in left])]
        else:
            parts = []
        for some, numbers in parts:
            given = some, self._notes, self._limit
            yield chunk_of(_rows(*given), numbers, self.last_line, _originals(*given))


def _rows(batch: Any, notes: Notes, limit: int) -> list[Row | Problem]:
    problem: Problem = RowTooLarge.over(limit)
    if batch.get_total_buffer_size() <= limit or batch.nbytes <= limit:
        try:
            return _convert(batch, notes)
        except UnicodeDecodeError:
            problem = InvalidEncoding("a text in this row is not UTF-8; write the file again")
        except Problem as found:
            problem = found.with_traceback(None)
        except pa.ArrowException as error:
            problem = UnreadableCell(ascii(str(error).partition("\n")[0][:120]))
    if len(batch) == 1:
        return [problem]
    half = len(batch) // 2
    return _rows(batch[:half], notes, limit) + _rows(batch[half:], notes, limit)


def _convert(batch: Any, notes: Notes) -> list[Any]:
    names = batch.schema.names
    rows = objects_of(names, batch.columns, notes, len(batch))
    return [row[WHOLE_ROW] for row in rows] if notes.whole_row and names == [WHOLE_ROW] else rows


def _originals(batch: Any, notes: Notes, limit: int) -> Sequence[bytes]:
    """Makes each row's text from the batch again, because later steps change rows in place."""
    rows = cache(partial(_rows, batch, notes, limit))

    def original(index: int) -> bytes:
        row = rows()[index]
        return b"" if isinstance(row, Problem) else jsontext.encode(row)

    return Derived(original, range(len(batch)))
