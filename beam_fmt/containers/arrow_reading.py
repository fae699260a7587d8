"""Reads Arrow files and streams, as `save_to_disk`, Feather and Polars write them."""

import os
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
from pyarrow import types

from beam_fmt.containers.arrow_rows import ArrowRows, batch_size, reporting_damage
from beam_fmt.containers.features import notes_of

_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def read_arrow(file: IO[bytes], limit: int, *, large: bool) -> Iterator[ArrowRows]:
    """Reads one stored batch at a time, and gives it in chunks."""
    size, done = batch_size(large=large), 0
    with reporting_damage("Arrow"):
        for batch in _batches(file):
            batch.validate()
            notes = notes_of(batch.schema)
            rows = max(1, size * len(batch) // max(1, batch.get_total_buffer_size()))
            batch = batch.cast(pa.schema(map(_without_views, batch.schema)))
            for start in range(0, len(batch), rows):
                # A copy, since a slice would count as large as the whole.
                some = pa.concat_batches([batch[start : start + rows]])
                some.validate(full=True)
                yield ArrowRows(some, done, notes, limit)
                done += len(some)


def _batches(file: IO[bytes]) -> Iterator[Any]:
    file.seek(0)
    is_stream = file.read(6) != b"ARROW1"
    file.seek(0)
    if not is_stream:
        reader = pa.ipc.open_file(file)
        yield from map(reader.get_batch, range(reader.num_record_batches))
        return
    yield from pa.ipc.open_stream(file)
    file.seek(-len(_END_OF_STREAM), os.SEEK_CUR)
    if file.read(len(_END_OF_STREAM) + 1) != _END_OF_STREAM:
        raise pa.ArrowInvalid("it does not end with its end mark")


def _without_views(field: Any) -> Any:
    """Gives a field with plain strings in place of Polars' views, which few kernels take."""
    kind = field.type
    if types.is_string_view(kind):
        kind = pa.large_string()
    elif types.is_binary_view(kind):
        kind = pa.large_binary()
    elif types.is_struct(kind):
        kind = pa.struct(map(_without_views, kind))
    elif types.is_list(kind) or types.is_large_list(kind):
        kind = pa.large_list(_without_views(kind.value_field))
    elif types.is_dictionary(kind) and types.is_string_view(kind.value_type):
        kind = pa.dictionary(kind.index_type, pa.large_string())
    return field.with_type(kind)
