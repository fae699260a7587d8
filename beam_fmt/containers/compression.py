"""Compresses and decompresses streams. One that is cut short never passes for a whole one."""

import bz2
import lzma
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from beam_fmt.containers.buffer import CHUNK_SIZE, Buffer
from beam_fmt.containers.chunk import DamagedInput

Compression = Literal["gzip", "zstd"]

_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
    rb"|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\x00)"
)


def compression_of(head: bytes) -> str | None:
    """Names the codec that these first bytes belong to, if any."""
    found = _MAGIC.match(head)
    return found.lastgroup if found else None


class _Zstd:
    """Decompresses one frame, with the interface of the standard library's decompressors."""

    needs_input = True
    # Its output cannot be capped, and a byte may expand 32,000 times, so it is fed small reads.
    READ_SIZE = 2048

    def __init__(self) -> None:
        import zstandard

        self._frame = zstandard.ZstdDecompressor(max_window_size=2**31).decompressobj()
        self.eof, self.unused_data = False, b""

    def decompress(self, data: bytes, max_length: int) -> bytes:
        plain = self._frame.decompress(data)
        self.eof, self.unused_data = self._frame.eof, self._frame.unused_data
        return plain


def decompress(source: Buffer, codec: str) -> Iterator[bytes]:
    """Decompresses every member or frame in turn, in blocks of bounded size."""
    import zstandard
    from isal import igzip_lib

    members: dict[str, Callable[[], Any]] = {
        "gzip": lambda: igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP),
        "zstd": _Zstd,
        "bzip2": bz2.BZ2Decompressor,
        "xz": lzma.LZMADecompressor,
    }
    read_size = _Zstd.READ_SIZE if codec == "zstd" else 32 * 1024
    faults: Any = igzip_lib.IsalError, zstandard.ZstdError, lzma.LZMAError, OSError
    advice = "Download or copy the file again."
    while source.peek(1):
        member = members[codec]()
        while not member.eof:
            data = source.read(read_size) if member.needs_input else b""
            starved = member.needs_input and not data
            try:
                plain = member.decompress(data, CHUNK_SIZE)
            except faults:
                raise DamagedInput(f"the {codec} data is damaged. {advice}") from None
            if starved and not plain and not member.eof:
                raise DamagedInput(f"the {codec} data is cut short. {advice}")
            yield plain
        source.data[:0] = member.unused_data
        while source.peek(1) == b"\0":  # Tapes and block devices pad with zeros.
            source.data[:0] = source.take(read_size).lstrip(b"\0")
    source.raise_damage()


def compress(blocks: Iterable[bytes], codec: Compression) -> Iterator[bytes]:
    """Compresses a stream. The output depends on where `blocks` are cut, so cut them evenly."""
    compressor: Any
    if codec == "gzip":
        from isal import isal_zlib

        compressor = isal_zlib.compressobj(2, wbits=31)
    else:
        import zstandard

        compressor = zstandard.ZstdCompressor(level=3, write_checksum=True).compressobj()
    yield from map(compressor.compress, blocks)
    yield compressor.flush()
