"""Parquet with one declared schema, from which the same rows can be read back."""

import base64
import binascii
from collections.abc import Iterable
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from beam_fmt import jsontext
from beam_fmt.containers.compression import Compression
from beam_fmt.containers.parquet_values import NOTES_KEY, Notes
from beam_fmt.containers.schema import WHOLE_ROW, Schema

_IMAGES = pa.list_(pa.struct([("bytes", pa.binary()), ("path", pa.string())]))
# `datasets` takes the features of the other columns from their types.
_IMAGE_FEATURE = b'{"info":{"features":{"images":[{"_type":"Image"}]}}}'


def write_parquet(
    sink: BinaryIO,
    groups: Iterable[bytes],
    compression: Compression | None,
    schema: Schema,
    embed_images: bool,
) -> None:
    """Each of `groups` is whole lines of JSON, and becomes one row group."""
    parsed = schema.to_arrow()
    notes = _notes_on_members(schema.columns())
    notes.whole_row = schema.columns() is not schema.members
    stored = parsed.with_metadata({NOTES_KEY: jsontext.encode(notes)})
    images = parsed.get_field_index("images") if embed_images else -1
    if images >= 0 and parsed.field(images).type == pa.list_(pa.string()):
        stored = stored.set(images, pa.field("images", _IMAGES))
        stored = stored.with_metadata({**stored.metadata, b"huggingface": _IMAGE_FEATURE})
    parsing = pyarrow.json.ParseOptions(explicit_schema=parsed, unexpected_field_behavior="error")
    with pq.ParquetWriter(
        sink,
        stored,
        compression=compression or "snappy",
        write_statistics=False,
        write_page_checksum=True,
    ) as writer:
        for group in groups:
            if notes.whole_row or notes.has_text():
                group = jsontext.encode_lines(
                    [_prepare(line, notes) for line in group.splitlines()]
                )
            reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(group) + 1)
            table = pyarrow.json.read_json(pa.BufferReader(group), reading, parsing)
            if not stored.equals(parsed):
                cells = [urls and list(map(_image, urls)) for urls in table[images].to_pylist()]
                table = table.set_column(images, "images", pa.array(cells, _IMAGES))
            writer.write_table(table, row_group_size=len(table))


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
    return {WHOLE_ROW: line.decode()} if notes.whole_row else _as_text(jsontext.decode(line), notes)


def _as_text(value: Any, notes: Notes) -> Any:
    """Turn the marked places into JSON text."""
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
        try:
            return {"bytes": base64.b64decode(payload, validate=True), "path": None}
        except (binascii.Error, ValueError):
            pass
    return {"bytes": None, "path": url}
