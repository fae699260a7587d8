"""Reads a JSON array of any size as a stream."""

import re
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from beam_fmt.containers import buffer as buffers
from beam_fmt.containers.brackets import STRING, Brackets, match_end
from beam_fmt.containers.buffer import BOM, Buffer, Collector, chunk_of
from beam_fmt.containers.chunk import Chunk, DamagedInput, Undecoded
from beam_fmt.containers.cuts import REACH
from beam_fmt.containers.json_lines import read_json_lines
from beam_fmt.containers.settings import EXCERPT_SIZE, RowTooLarge
from beam_fmt.containers.sniffing import members_of_only_object, refuse_other_rows, refuse_shared
from beam_fmt.core.decoding import decode_row, decode_rows
from beam_fmt.core.jsontext import MAX_DEPTH, InvalidJson

_split = msgspec.json.Decoder(list[msgspec.Raw]).decode

_FILLER = re.compile(rb"(?:[\s,\x1a]++|%s)*+" % BOM)
_SCALAR = re.compile(rb'(?:"(?:[^"\\]++|\\.)*+(?:"|\\?\Z)|[^",\]{\[]++)*+', re.DOTALL)
_BOUNDARY = re.compile(rb"(\s{0,64}),\s{0,64}(?:\{\s{0,64}%s)?" % STRING)
_AFTER_ITEM = re.compile(rb"\s{0,64}(?:[,\]{]|\Z)|\s{64}")
_INDENT = re.compile(rb"\n[ \t]*\Z")

_MAX_OVERRUN = 1024 * 1024
"""How far past the place where an item went wrong its end is looked for."""
_DECODED_AT_ONCE = 512
_MAX_TRAILER = 1024 * 1024


def find_json_array(
    buffer: Buffer, limit: int, *, large: bool, wrapped: bool = False
) -> Iterator[Chunk | Undecoded]:
    """Finds the items of the array whose `[` starts `buffer`. A `wrapped` one is in an object."""
    return _Reader(buffer, limit, buffers.LARGE_CHUNK_SIZE if large else 0).read(wrapped)


class _Items(Undecoded):
    """Holds items that are known to be valid JSON."""

    def __init__(self, items: list[msgspec.Raw], before: int) -> None:
        self._items, self._before = items, before

    @property
    def lines(self) -> Sequence[int]:
        return range(self._before + 1, self._before + len(self._items) + 1)

    def as_json_lines(self) -> bytes:
        """Puts each item on a line. In valid JSON a line break is white space, and no byte is 0."""
        joined = b"\0".join([*self._items, b""])
        return joined.replace(b"\n", b" ").replace(b"\r", b" ").replace(b"\0", b"\n")

    def decoded(self, skipping: NDArray[np.intp] | None = None) -> Iterator[Chunk]:
        left = range(len(self._items)) if skipping is None else self._others(skipping)
        for start in range(0, len(left), _DECODED_AT_ONCE):
            some = left[start : start + _DECODED_AT_ONCE]
            texts = [bytes(self._items[at]) for at in some]
            yield chunk_of(
                decode_rows(texts), [self.lines[at] for at in some], self.last_line, texts
            )


class _Reader:
    """Guesses where an item ends and has the parser prove it; failing that, counts brackets."""

    def __init__(self, buffer: Buffer, limit: int, large_size: int) -> None:
        self._buffer, self._limit, self._large_size = buffer, limit, large_size
        self._count = 0
        self._found = Collector()
        self._boundary = b""
        """The bytes around the comma between two items, as last seen."""
        self._comma = 0
        self._indent = b""
        """The line break and indent before the next item, if it starts a line."""

    def read(self, wrapped: bool) -> Iterator[Chunk | Undecoded]:
        try:
            while self._skip_filler() == b"[":
                self._buffer.drop(1)
                yield from self._read_items()
                if wrapped:
                    self._skip_trailer()
                    wrapped = False
        except DamagedInput:
            yield self._found.flush(self._count)
            self._buffer.raise_damage()
            raise
        yield self._found.flush(self._count)
        # Lines that were joined to the array are numbered on from its last item.
        for chunk in read_json_lines(self._buffer, self._limit):
            chunk.lines = [self._count + line for line in chunk.lines]
            chunk.last_line += self._count
            yield chunk

    def _read_items(self) -> Iterator[Chunk | Undecoded]:
        buffer, singly = self._buffer, 1
        while (byte := self._skip_filler()) != b"]":
            if not byte:
                raise self._cut_short()
            if singly <= 0:
                buffer.top_up()
                buffer.fill(min(self._large_size, self._limit))
                if texts := self._take_many():
                    if self._found.rows:
                        yield self._found.flush(self._count)
                    yield _Items(texts, self._count)
                    self._count += len(texts)
                    continue
                singly = len(buffer.data) // 2
            singly -= self._take_one()
            if self._found.full:
                yield self._found.flush(self._count)
        buffer.drop(1)

    def _take_many(self) -> list[msgspec.Raw] | None:
        data = self._buffer.data
        start = data.rfind(self._boundary) if self._boundary else -1
        end = start + self._comma
        if start < 0 or end > self._limit:
            return None
        with memoryview(data) as view:
            whole = b"".join((b"[", view[:end], b"]"))
        try:
            texts = _split(whole)
        except (ValueError, RecursionError):
            return None
        self._buffer.drop(end)
        return texts

    def _take_one(self) -> int:
        """Takes one item off the buffer, and returns its size."""
        buffer = self._buffer
        nested = buffer.data[0] in b"{["
        brackets = Brackets(MAX_DEPTH + 2) if self._indent else Brackets()
        end = self._follow(brackets) if nested else self._scalar_end()
        buffer.fill(end + REACH)
        whole = end <= self._limit and (not nested or brackets.closed)
        text = buffer.peek(end).rstrip() if whole else b""
        row = decode_row(text)
        if nested and isinstance(row, InvalidJson):
            # The brackets may have misled us, but the next item's indent will not.
            if resumed := self._next_by_indent(min(end + _MAX_OVERRUN, self._limit)):
                end, text = resumed, buffer.peek(resumed)
                row = decode_row(text)
            elif end > self._limit:
                return self._refuse(brackets, end)
            elif not (whole and _AFTER_ITEM.match(buffer.data, end)):
                if buffer.ended and end + 1 >= len(buffer.data) and not brackets.torn:
                    raise self._cut_short()
                raise self._broken()
        elif not nested and end > self._limit:
            raise self._broken()
        elif not nested and end == len(buffer.data):
            raise self._cut_short()
        self._count += 1
        self._found.add(row, self._count, text)
        if boundary := _BOUNDARY.match(buffer.data, end, end + REACH):
            # With the item's last bytes, it is unlike the boundaries in the item's own lists.
            start = max(0, end - 2)
            self._boundary = bytes(buffer.data[start : boundary.end()])
            self._comma = boundary.end(1) - start
        buffer.drop(end)
        return end

    def _follow(self, brackets: Brackets) -> int:
        """Gives the place where the item ends or tears, or one past the limit."""
        buffer, position = self._buffer, 0
        while True:
            stop = min(len(buffer.data), self._limit + 2)
            position = brackets.follow(buffer.data, position, stop)
            if brackets.closed or position > self._limit or (brackets.torn and self._indent):
                return position
            if not brackets.torn:
                if buffer.ended:
                    return position
                buffer.grow()

    def _scalar_end(self) -> int:
        buffer = self._buffer
        while True:
            end = match_end(_SCALAR, buffer.data)
            if end < len(buffer.data) or buffer.ended or end > self._limit:
                return end
            buffer.grow(self._limit)

    def _next_by_indent(self, most: int) -> int | None:
        """Finds the end of an item that starts a line: before the next such, or the last `]`."""
        if not self._indent:
            return None
        self._buffer.fill(most + 2 * REACH)
        ending = re.compile(rb"\}(?= ?, ?\r?%s\{|\r?\n\]\s{0,64}\Z)" % self._indent)
        found = ending.search(self._buffer.data, 0, most + REACH)
        return found.end() if found and found.end() <= most else None

    def _refuse(self, brackets: Brackets, position: int) -> int:
        buffer = self._buffer
        beginning = buffer.peek(min(EXCERPT_SIZE, self._limit))
        while not brackets.closed:
            buffer.drop(position)
            if buffer.ended and buffer.peek(2) in (b"", b"\\"):
                raise self._cut_short()
            buffer.top_up()
            position = brackets.follow(buffer.data, 0, len(buffer.data))
            if not position:
                buffer.grow()
        buffer.drop(position)
        self._count += 1
        self._found.add(RowTooLarge.over(self._limit), self._count, beginning)
        return self._limit

    def _skip_filler(self) -> bytes:
        """Goes to the next byte that matters, and returns it."""
        buffer, passed = self._buffer, b""
        while True:
            buffer.fill(REACH)
            size = match_end(_FILLER, buffer.data)
            passed = (passed + buffer.take(size))[-64:]
            if not size:
                indent = _INDENT.search(passed)
                self._indent = indent[0] if indent else b""
                return buffer.peek(1)

    def _skip_trailer(self) -> None:
        """Skips the wrapping object's last members, unless they hold more rows."""
        trailer = b"{" + self._buffer.peek(_MAX_TRAILER)
        brackets = Brackets()
        end = brackets.follow(trailer, 0, len(trailer))
        refuse_other_rows(trailer, end)
        if not brackets.closed:
            raise self._cut_short()
        refuse_shared(members_of_only_object(trailer[:end]))
        self._buffer.drop(end - 1)

    def _cut_short(self) -> DamagedInput:
        return DamagedInput(
            f"the JSON array is never closed after row {self._count:,}: the file is cut short, or "
            "the next row lacks a quote or a bracket. Copy the file again, or repair that row."
        )

    def _broken(self) -> DamagedInput:
        return DamagedInput(
            f"the end of row {self._count + 1:,} of the JSON array cannot be found. "
            "Look in that row for a quote or a bracket that has no partner."
        )
