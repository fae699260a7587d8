"""Splits files into parts, and reads the rows of a part."""

import contextlib
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import IO, BinaryIO

from beam_fmt.containers import buffer as buffers
from beam_fmt.containers.archives import Member, is_workbook, tar_members, zip_members
from beam_fmt.containers.buffer import BOM, Buffer
from beam_fmt.containers.chunk import Chunk, DamagedInput, FilePart, Undecoded
from beam_fmt.containers.compression import compression_of, decompress
from beam_fmt.containers.cuts import first_cut
from beam_fmt.containers.delimited import read_delimited
from beam_fmt.containers.encoding import detecting, encoding_of, marked_encoding, to_utf8
from beam_fmt.containers.json_array import find_json_array
from beam_fmt.containers.json_lines import find_json_lines, read_json_lines
from beam_fmt.containers.settings import ReadOptions
from beam_fmt.containers.sniffing import head_for_syntax, packaging_of, syntax_of
from beam_fmt.storage import FileInfo, is_remote, store_for

_MAX_LAYERS = 6
_SAMPLE_SIZE = 128 * 1024
_REMOTE_READ_SIZE = 8 * 1024 * 1024


def split_file(file: FileInfo, block_size: int, options: ReadOptions) -> list[FilePart]:
    """Splits a file into parts of about `block_size` bytes, as far as its container allows."""
    if file.size > block_size:
        with _open(file) as stream, contextlib.suppress(DamagedInput):
            head = head_for_syntax(partial(_first_bytes, stream), options.row_limit)
            if packaging_of(head) == "parquet":
                from beam_fmt.containers.parquet_reading import split_parquet

                return split_parquet(file, stream, block_size)
            if _is_utf8_lines(head, stream, options.code_page):
                count = -(-file.size // block_size)
                edges = [file.size * index // count for index in range(count + 1)]
                return [FilePart(file, end - start, start, end) for start, end in pairwise(edges)]
    return [FilePart(file, file.size)]


def sample_parts(file: FileInfo, options: ReadOptions, count: int) -> list[FilePart]:
    """Picks up to `count` small parts from all through a file, or all if it cannot be cut."""
    parts = split_file(file, max(_SAMPLE_SIZE, file.size // (count * 64)), options)
    if len(parts) <= count:
        return parts
    picked = [parts[len(parts) * index // count] for index in range(count)]
    if parts[-1].end != file.size:  # Row groups cannot be made smaller.
        return picked
    sizes = [min(part.size, _SAMPLE_SIZE) for part in picked]
    return [FilePart(file, n, p.start, p.start + n) for p, n in zip(picked, sizes, strict=True)]


def read_part(part: FilePart, options: ReadOptions) -> Iterator[Chunk]:
    """Decodes the part's rows. Raises `DamagedInput` after the last whole row before any damage."""
    for found in find_rows(part, options, large=False):
        consumed = found.consumed
        for chunk in found.decoded():
            chunk.file, chunk.consumed, consumed = found.file, consumed, 0
            yield chunk


def find_rows(part: FilePart, options: ReadOptions, *, large: bool) -> Iterator[Chunk | Undecoded]:
    """Reads like `read_part`, but leaves rows undecoded where it can. `large` sizes the chunks."""
    with _open(part.file) as stream:
        reader = _PartReader(part, stream, options, large)
        name, last_line, reported = part.file.name, 0, 0
        chunks = reader.chunks()
        if columns := part.file.columns:
            chunks = (each for chunk in chunks for each in chunk.with_columns(columns))
        for chunk in chunks:
            chunk.file = name = part.file.name + chunk.file
            chunk.ignores_encoding = reader.ignores_encoding
            chunk.counts_rows = reader.counts_rows
            chunk.consumed = max(0, min(reader.progress(), part.size) - reported)
            yield chunk
            last_line, reported = chunk.last_line, reported + chunk.consumed
        if reported < part.size or not reported:
            yield Chunk(name, [], (), last_line, (), part.size - reported)


def _open(file: FileInfo) -> contextlib.AbstractContextManager[BinaryIO]:
    return store_for(file.path).open(file.path, file.version)


def _first_bytes(file: IO[bytes], size: int) -> bytes:
    file.seek(0)
    return file.read(size)


def _is_utf8_lines(head: bytes, file: IO[bytes], code_page: str | None) -> bool:
    if packaging_of(head) != "text" or syntax_of(head)[0] != "lines":
        return False
    encoding = marked_encoding(head) or (code_page and encoding_of(file, code_page))
    return encoding in ("utf-8", None)


class _PartReader:
    """Peels off compression, archives and encodings until it comes to rows."""

    def __init__(self, part: FilePart, stream: BinaryIO, options: ReadOptions, large: bool) -> None:
        self._part, self._stream, self._options, self._large = part, stream, options, large
        self._limit = options.row_limit
        self._origin = 0
        self.ignores_encoding = False
        """True while the text being read is UTF-8, although --encoding names a code page."""
        self.counts_rows = False
        """True while the rows being read are not lines of text."""
        self._share: float | None = None

    def progress(self) -> int:
        """Gives the number of the part's bytes that have been used."""
        if self._share is not None:
            return int(self._share * self._part.size)
        return self._stream.tell() - self._origin

    def chunks(self) -> Iterator[Chunk | Undecoded]:
        """Gives the part's rows, with each archive member's name as their `file`."""
        part, stream = self._part, self._stream
        if part.end is None:
            return self._unpack(Buffer(self._blocks(part.file.size)), 0, stream)
        if packaging_of(stream.read(8)) == "parquet":
            return self._parquet(stream, part.start, part.end)
        start = self._origin = first_cut(stream, part.start, part.end)
        end = first_cut(stream, part.end, part.file.size) if start < part.end else start
        stream.seek(start)
        self.ignores_encoding = bool(self._options.code_page)  # Only UTF-8 is split.
        return self._json_lines(Buffer(self._blocks(end - start)))

    def _blocks(self, left: int) -> Iterator[bytes]:
        ahead = size = buffers.CHUNK_SIZE
        while left and (data := self._stream.read(min(left, ahead))):
            left -= len(data)
            yield from (data[start : start + size] for start in range(0, len(data), size))
            if is_remote(self._part.file.path):  # Each read is a request.
                ahead = min(4 * ahead, _REMOTE_READ_SIZE)

    def _unpack(
        self, source: Buffer, layers: int, file: IO[bytes] | None
    ) -> Iterator[Chunk | Undecoded]:
        """Reads one layer. `file` has the same bytes as `source`, if they can be sought."""
        if layers > _MAX_LAYERS:
            raise DamagedInput(f"it is packed more than {_MAX_LAYERS} times over. Unpack it first.")
        head, self.ignores_encoding = source.peek(512), False
        packaging = packaging_of(head)
        self.counts_rows = packaging != "text"
        if codec := compression_of(head):
            yield from self._unpack(Buffer(decompress(source, codec)), layers + 1, None)
        elif packaging == "tar":
            yield from self._members(tar_members(source), layers)
        elif packaging == "text":
            yield from self._text(source, file)
        else:
            with contextlib.ExitStack() as stack:
                if file is None:
                    file = stack.enter_context(tempfile.TemporaryFile())
                    file.writelines(source.rest())
                if packaging == "parquet":
                    yield from self._parquet(file, 0, None)
                elif packaging == "arrow":
                    from beam_fmt.containers.arrow_reading import read_arrow

                    yield from read_arrow(file, self._limit, large=self._large)
                elif is_workbook(file):
                    from beam_fmt.containers.workbooks import read_workbook

                    yield from read_workbook(file, self._options.sheet)
                else:
                    yield from self._members(zip_members(file), layers)

    def _members(self, members: Iterator[Member], layers: int) -> Iterator[Chunk | Undecoded]:
        """Reads an archive's members. A damaged one does not cost the others."""
        faults, empty = [], True
        try:
            for name, blocks in members:
                empty = False
                try:
                    for chunk in self._unpack(Buffer(blocks), layers + 1, None):
                        chunk.file = f"!{name}{chunk.file}"
                        yield chunk
                except DamagedInput as damage:
                    faults.append(f"member {name!r}: {damage}")
        except DamagedInput as damage:
            if not (faults and faults[-1].endswith(str(damage))):
                faults.append(str(damage))
        if faults:
            more = f" And {len(faults) - 3:,} more." if len(faults) > 3 else ""
            raise DamagedInput(" Also, ".join(faults[:3]) + more)
        if empty:
            raise DamagedInput("the archive holds no data file. Leave it out.")

    def _parquet(self, file: IO[bytes], start: int, end: int | None) -> Iterator[Chunk | Undecoded]:
        from beam_fmt.containers.parquet_reading import read_parquet

        self.counts_rows = True
        for chunk, share in read_parquet(file, start, end, self._limit, large=self._large):
            if file is self._stream:
                self._share = share
            yield chunk

    def _json_lines(self, source: Buffer) -> Iterator[Chunk | Undecoded]:
        return (find_json_lines if self._large else read_json_lines)(source, self._limit)

    def _text(self, source: Buffer, file: IO[bytes] | None) -> Iterator[Chunk | Undecoded]:
        code_page, encoding = self._options.code_page, marked_encoding(source.peek(4))
        with contextlib.ExitStack() as stack:
            if code_page and not encoding:
                if file:
                    encoding = encoding_of(file, code_page)
                else:
                    encoding, source = stack.enter_context(detecting(source, code_page))
            if encoding and encoding != "utf-8":
                source = Buffer(to_utf8(source.rest(), encoding))
            self.ignores_encoding = encoding == "utf-8" and bool(code_page)
            yield from self._utf8_text(source)

    def _utf8_text(self, source: Buffer) -> Iterator[Chunk | Undecoded]:
        head = head_for_syntax(source.peek, self._limit)
        try:
            syntax, start = syntax_of(head)
            if syntax == "table":
                source.drop(len(BOM) if head.startswith(BOM) else 0)
                return read_delimited(source, self._limit, large=self._large)
        except DamagedInput:
            source.raise_damage()
            raise
        if syntax == "lines":
            return self._json_lines(source)
        source.drop(start)
        self.counts_rows = True
        return find_json_array(source, self._limit, large=self._large, wrapped=syntax == "wrapped")
