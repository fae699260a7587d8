"""Lines of JSON to a shard, in any container."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO, Literal

from beam_fmt.containers.buffer import Buffer
from beam_fmt.containers.compression import Compression, compress
from beam_fmt.containers.schema import Schema

Container = Literal["jsonl", "json", "parquet"]

_ROW_GROUP_SIZE = 16 * 1024 * 1024
_COMPRESSION_BLOCK = 1024 * 1024


def write_shard(
    sink: BinaryIO,
    chunks: Iterable[bytes],
    container: Container,
    compression: Compression | None,
    schema: Schema,
    *,
    embed_images: bool = False,
) -> None:
    """Write whole lines of compact JSON. The bytes do not depend on how they are chunked."""
    if container == "parquet":
        from beam_fmt.containers.parquet_writing import write_parquet

        write_parquet(sink, _regroup(chunks, _ROW_GROUP_SIZE), compression, schema, embed_images)
        return
    if container == "json":
        chunks = _as_array(chunks)
    if compression:
        source = Buffer(iter(chunks))
        chunks = compress(iter(lambda: source.read(_COMPRESSION_BLOCK), b""), compression)
    for chunk in chunks:
        sink.write(chunk)


def _as_array(chunks: Iterable[bytes]) -> Iterator[bytes]:
    before = b"[\n"
    for chunk in filter(None, chunks):
        yield before
        yield chunk[:-1].replace(b"\n", b",\n")
        before = b",\n"
    yield b"[]\n" if before == b"[\n" else b"\n]\n"


def _regroup(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    """Groups of lines, each ending with the line that brings it to `size`."""
    source = Buffer(iter(chunks))
    while source.peek(1):
        source.fill(size)
        yield source.take(source.data.find(b"\n", size - 1) + 1 or len(source.data))
