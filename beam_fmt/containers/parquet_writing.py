"""Writes Parquet with one declared schema, from which the same rows can be read back."""

import base64
import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from beam_fmt.containers.compression import Compression
from beam_fmt.containers.parquet_values import NOTES_KEY, Notes
from beam_fmt.containers.schema import WHOLE_ROW, Schema
from beam_fmt.core import jsontext

_ROW_GROUP_SIZE = 8 * 1024 * 1024
_GZIP_LEVEL = 4
"""Arrow's own choice, 9, takes three times as long to save a tenth."""

_IMAGES = pa.list_(pa.struct([("bytes", pa.binary()), ("path", pa.string())]))
# `datasets` takes the features of the other columns from their types.
_IMAGE_FEATURE = b'{"info":{"features":{"images":[{"_type":"Image"}]}}}'


def write_parquet(
    sink: BinaryIO,
    blocks: Iterable[bytes],
    compression: Compression | None,
    schema: Schema,
    embed_images: bool,
) -> None:
    """Writes one Parquet file from `blocks`, which are whole lines of JSON."""
    parsed = schema.to_arrow()
    notes = _notes_on_members(schema.columns())
    notes.whole_row = schema.columns() is not schema.members
    stored = parsed.with_metadata({NOTES_KEY: jsontext.encode(notes)})
    images = parsed.get_field_index("images") if embed_images else -1
    if images >= 0 and parsed.field(images).type == pa.list_(pa.string()):
        stored = stored.set(images, pa.field("images", _IMAGES))
        stored = stored.with_metadata({**stored.metadata, b"huggingface": _IMAGE_FEATURE})
    with pq.ParquetWriter(
        sink,
        stored,
        compression=compression or "snappy",
        compression_level=_GZIP_LEVEL if compression == "gzip" else None,
        use_dictionary=False,
        write_statistics=False,
        write_page_checksum=True,
    ) as writer:
        for tables in _row_groups(blocks, parsed, notes):
            if not stored.equals(parsed):
                tables[:] = [_with_image_bytes(table, images) for table in tables]
            writer.write_table(pa.concat_tables(tables), row_group_size=sum(map(len, tables)))
            tables.clear()  # Or they would be held while the next group is read.


def _row_groups(blocks: Iterable[bytes], schema: Any, notes: Notes) -> Iterator[list[Any]]:
    parsing = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
    tables, size = [], 0
    for block in blocks:
        if notes.whole_row or notes.has_text():
            block = jsontext.encode_lines([_prepare(line, notes) for line in block.splitlines()])
        reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
        tables.append(pyarrow.json.read_json(pa.BufferReader(block), reading, parsing))
        # Padding takes room too, where rows have few of many columns.
        size += max(len(block), tables[-1].nbytes)
        if size >= _ROW_GROUP_SIZE:
            yield tables
            tables, size = [], 0
    if tables:
        yield tables


def _with_image_bytes(table: Any, column: int) -> Any:
    cells = [urls and list(map(_image, urls)) for urls in table[column].to_pylist()]
    return table.set_column(column, "images", pa.array(cells, _IMAGES))


def _notes_on_members(members: dict[str, Schema]) -> Notes:
    notes = {name: _notes_on(member) for name, member in members.items()}
    return Notes(members={name: note for name, note in notes.items() if note != Notes()})


def _notes_on(schema: Schema) -> Notes:
    kind = schema.stored_as()
    notes = _notes_on_members(schema.members) if kind == "object" else Notes(json=kind == "json")
    if kind == "list" and schema.items and (items := _notes_on(schema.items)) != Notes():
        notes.items = items
    notes.null = schema.keeps_null
    return notes


def _prepare(line: bytes, notes: Notes) -> Any:
    if notes.whole_row:
        return {WHOLE_ROW: line.decode()}
    return _as_text(jsontext.decode_own(line), notes)


def _as_text(value: Any, notes: Notes) -> Any:
    """Turns the marked fields into JSON text."""
    if value is None and (notes.null or not notes.json):
        return None
    if notes.json:
        return jsontext.encode(value).decode()
    if notes.items:
        return [_as_text(item, notes.items) for item in value]
    for name, member in notes.members.items():
        if name in value:
            value[name] = _as_text(value[name], member)
    return value


def _image(url: str | None) -> dict[str, Any] | None:
    if url is None:
        return None
    kind, _, payload = url.partition(",")
    if kind.startswith("data:") and kind.endswith(";base64"):
        with contextlib.suppress(ValueError):
            return {"bytes": base64.b64decode(payload, validate=True), "path": None}
    return {"bytes": None, "path": url}
