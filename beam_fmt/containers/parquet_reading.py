"""Reads Parquet files by row group, in bounded memory."""

from collections.abc import Iterator
from itertools import accumulate
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from beam_fmt.containers.arrow_rows import ArrowRows, batch_size, reporting_damage, unreadable_type
from beam_fmt.containers.buffer import chunk_of
from beam_fmt.containers.chunk import Chunk, DamagedInput, FilePart, Undecoded
from beam_fmt.containers.features import notes_of
from beam_fmt.storage import FileInfo

_FIRST_BATCH_ROWS = 4
_MAX_BATCH_ROWS = 16_384


def _open(file: IO[bytes]) -> Any:
    return pq.ParquetFile(
        file,
        buffer_size=1024 * 1024,
        pre_buffer=False,
        page_checksum_verification=True,
        # Spark's timestamps. As nanoseconds, those after 2262 would wrap round to another century.
        coerce_int96_timestamp_unit="us",
    )


def split_parquet(info: FileInfo, file: IO[bytes], block_size: int) -> list[FilePart]:
    """Splits a file between row groups, into parts of about `block_size` unpacked bytes."""
    with reporting_damage("Parquet"):
        metadata = _open(file).metadata
        weights = [metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)]
    total, parts = max(1, sum(weights)), []
    even_size = total / -(-total // block_size)
    start = held = 0
    for end, weight in enumerate(weights, 1):
        held += weight
        if end == len(weights) or held >= even_size:
            parts.append(FilePart(info, info.size * held // total, start, end))
            start, held = end, 0
    return parts or [FilePart(info, info.size)]


def count_rows(file: IO[bytes], start: int, end: int) -> int:
    """Counts the rows in some row groups, from the file's metadata."""
    with reporting_damage("Parquet"):
        metadata = _open(file).metadata
        return sum(metadata.row_group(index).num_rows for index in range(start, end))


def read_parquet(
    file: IO[bytes], start: int, end: int | None, limit: int, *, large: bool = False
) -> Iterator[tuple[Chunk | Undecoded, float]]:
    """Reads some row groups, and gives each chunk with the share of their rows now read."""
    with reporting_damage("Parquet"):
        parquet = _open(file)
        _refuse_unreadable_types(parquet.schema)
        notes = notes_of(parquet.schema_arrow)
        groups = range(start, parquet.num_row_groups if end is None else end)
        counts = [parquet.metadata.row_group(index).num_rows for index in groups]
    total, done, damage = max(1, sum(counts)), 0, None
    batches = _Batches(parquet, batch_size(large=large))
    for index, last in zip(groups, accumulate(counts), strict=True):
        # Going on after a damaged group keeps the same rows however the file was split.
        try:
            with reporting_damage("Parquet"):
                for batch in batches.of_group(index):
                    rows = ArrowRows(batch, done, notes, limit)
                    done += len(batch)
                    yield rows, done / total
                if done != last:
                    raise pa.ArrowInvalid("rows are missing")
        except DamagedInput as found:
            done, damage = last, damage or found
            yield chunk_of([], (), done, ()), done / total
    if damage:
        raise damage


class _Batches:
    """Reads batches sized by the rows just read, since a repeated value is stored only once."""

    def __init__(self, parquet: Any, size: int) -> None:
        self._parquet, self._size, self._rows = parquet, size, _FIRST_BATCH_ROWS

    def of_group(self, group: int) -> Iterator[Any]:
        stored = self._parquet.metadata.row_group(group)
        self._rows = max(
            1, min(self._rows, self._size * stored.num_rows // (stored.total_byte_size + 1))
        )
        for batch in self._parquet.iter_batches(self._rows, [group], use_threads=False):
            fitting = self._size * len(batch) // max(1, batch.get_total_buffer_size())
            self._rows = max(1, min(fitting, 32 * self._rows, _MAX_BATCH_ROWS))
            self._parquet.reader.set_batch_size(self._rows)
            yield batch


def _refuse_unreadable_types(schema: Any) -> None:
    """Refuses the types that Arrow gives as their raw bytes."""
    columns = [schema.column(index) for index in range(len(schema))]
    raw = {each.path for each in columns if each.physical_type == "BYTE_ARRAY"}
    raw -= {each.path for each in columns if each.logical_type.type != "NONE"}
    for column in columns:
        parent, _, name = column.path.rpartition(".")
        if column.converted_type == "INTERVAL":
            raise unreadable_type(f"the column {column.path!r}", "INTERVAL")
        if name == "metadata" and {column.path, f"{parent}.value"} <= raw:
            raise unreadable_type(f"the column {parent!r}", "VARIANT")
