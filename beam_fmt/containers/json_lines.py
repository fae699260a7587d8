"""JSON objects in sequence: one to a line, indented, or touching."""

import re
from collections.abc import Iterator
from io import BytesIO
from itertools import accumulate, pairwise
from operator import itemgetter

from beam_fmt import jsontext
from beam_fmt.containers.brackets import Brackets
from beam_fmt.containers.buffer import BOM, Buffer, Collector, Derived, chunk_of
from beam_fmt.containers.chunk import Chunk
from beam_fmt.containers.cuts import REACH, continues, cuts_in, last_cut
from beam_fmt.containers.settings import EXCERPT_SIZE, RowTooLarge
from beam_fmt.decoding import NotAnObject, decode_row, decode_rows
from beam_fmt.jsontext import InvalidJson, Row
from beam_fmt.problems import Problem

_PATIENCE = 32 * 1024 * 1024
"""How much is read in search of a cut, before values are picked off one by one."""

# Besides white space: the marks of joined files, DOS's end of file, JSON-seq's separator.
_FILLER = re.compile(rb"(?:[\s,\x1a\x1e]++|%s)*+" % BOM)
_AFTER_VALUE = re.compile(rb"[ \t\r,\x1a]{0,64}(?:[\n{\[]|%s|\Z)|[ \t\r]{64}" % BOM)
_INDENTED = re.compile(rb'\{[ \t\r]*+\n|[{\[][^\n]*(?:[{\[]\r?\n[ \t]|,[ \r]{0,2}\n[ \t]{0,64}")')
_LINE_END = re.compile(rb"\n")
_INDENTED_END = re.compile(rb"\n(?=(?:%s)?\{)|\}(?=[ \t\r]{0,64}\n\s{0,64}\{)" % BOM)
LIST_OF_TURNS = re.compile(rb'\[\s*\{\s*"(?:role|from|content|value)"')


def read_json_lines(buffer: Buffer, limit: int, *, lazy: bool) -> Iterator[Chunk]:
    return _Reader(limit, lazy).read(buffer)


class _Reader:
    """Decodes the text between two cuts as one row, and looks closer only where that fails."""

    def __init__(self, limit: int, lazy: bool) -> None:
        self._limit, self._lazy = limit, lazy
        self._line = 1
        self._in_line = False
        self._found = Collector()

    def read(self, buffer: Buffer) -> Iterator[Chunk]:
        while not buffer.ended or buffer.data:
            buffer.grow(self._limit)
            cut = last_cut(buffer.data)
            if buffer.ended and not buffer.damage and len(buffer.data) <= self._limit:
                cut = len(buffer.data)
            if cut:
                yield from self._decode(buffer.take(cut))
            elif buffer.ended or len(buffer.data) > min(_PATIENCE, self._limit):
                yield from self._pick_values(buffer)
        yield self._found.flush(self._line - 1 + self._in_line)
        buffer.raise_damage()

    def _decode(self, whole: bytes) -> Iterator[Chunk]:
        texts = BytesIO(whole).readlines()
        end = self._line + len(texts) - (not whole.endswith(b"\n"))
        lines: range | list[int] = range(self._line, self._line + len(texts))
        rows = None
        if set(map(itemgetter(0), texts)) == {ord("{")}:
            rows = self._decode_each(texts, whole)
        failed = _failures(rows or [])
        if rows is None or any(continues(texts[at], len(texts[at])) for at in failed):
            texts = [whole[a:b] for a, b in pairwise([0, *cuts_in(whole), len(whole)])]
            lines = list(accumulate((t.count(b"\n") for t in texts[:-1]), initial=self._line))
            rows = self._decode_each(texts, whole)
            failed = _failures(rows)

        if self._found.rows:
            yield self._found.flush(self._line - 1)
        done = 0
        for at in failed:
            # Sound neighbours stay in bulk; only the rows that replace this one are spliced in.
            self._line = lines[at]
            self._found.extend(rows[done:at], lines[done:at], texts[done:at])
            text, texts[at], done = texts[at], b"", at + 1
            yield from self._pick_values(Buffer.holding(text))
        if failed:
            self._found.extend(rows[done:], lines[done:], texts[done:])
        self._line, self._in_line = end, not whole.endswith(b"\n")
        if failed:
            yield self._found.flush(end - 1)
        else:
            yield chunk_of(rows, lines, end - 1, Derived(bytes.strip, texts))

    def _decode_each(self, texts: list[bytes], whole: bytes) -> list[Row | Problem]:
        if len(whole) > self._limit:
            texts = [text if len(text) <= self._limit else b"" for text in texts]
        return decode_rows(texts, whole, lazy=self._lazy)

    def _pick_values(self, buffer: Buffer) -> Iterator[Chunk]:
        """Take values off a buffer that holds no cut, until one needs more of the stream."""
        data = buffer.data
        while True:
            filler = _FILLER.match(data)
            assert filler
            self._pass(buffer, filler.end())
            if not data or not self._pick_value(buffer):
                return
            if self._found.full:
                yield self._found.flush(self._line - 1)

    def _pick_value(self, buffer: Buffer) -> bool:
        """Returns whether the next value may be picked from the same bytes."""
        data = buffer.data
        # What is decided near the end of the bytes at hand might not hold for the whole stream.
        sure = len(data) if buffer.ended else len(data) - REACH
        if data[0] in b"{[":
            brackets = Brackets(max_depth=jsontext.MAX_DEPTH + 2)
            end = brackets.follow(data, 0, min(len(data), self._limit))
            if end > sure:
                return False
            if brackets.closed and _AFTER_VALUE.match(data, end):
                text = buffer.peek(end)
                if not isinstance(row := decode_row(text), InvalidJson):
                    self._add(row, text)
                    self._pass(buffer, end)
                    return True

        ending = _INDENTED_END if _INDENTED.match(data, 0, self._limit) else _LINE_END
        found = ending.search(data)
        end = found.end() if found else len(data)
        if min(end, sure) > self._limit:
            self._refuse(buffer)
            return self._skip_to(ending, buffer)
        if end > sure:
            return False
        if found or not buffer.damage:  # Otherwise the row is a part of the damage.
            text = buffer.peek(end).rstrip()
            self._found.add(decode_row(text), self._line, text)
        self._pass(buffer, end)
        return True

    def _add(self, row: Row | Problem, text: bytes) -> None:
        """A whole value. A list of objects is a JSON array that was joined to the file."""
        if isinstance(row, NotAnObject) and not LIST_OF_TURNS.match(text):
            items = jsontext.decode(text)
            if items and all(type(item) is dict for item in items):
                for item in items:
                    self._found.add(item, self._line, jsontext.encode(item))
                return
        self._found.add(row, self._line, text)

    def _refuse(self, buffer: Buffer) -> None:
        beginning = buffer.peek(min(EXCERPT_SIZE, self._limit))
        self._found.add(RowTooLarge.over(self._limit), self._line, beginning)

    def _skip_to(self, ending: re.Pattern[bytes], buffer: Buffer) -> bool:
        """Returns whether the bytes at hand were enough."""
        enough = True
        while not (found := ending.search(buffer.data)) and not buffer.ended:
            self._pass(buffer, max(0, len(buffer.data) - REACH))
            buffer.grow()
            enough = False
        self._pass(buffer, found.end() if found else len(buffer.data))
        return enough

    def _pass(self, buffer: Buffer, size: int) -> None:
        if size:
            self._line += buffer.data.count(b"\n", 0, size)
            self._in_line = buffer.data[size - 1] != ord("\n")
            buffer.drop(size)


def _failures(rows: list[Row | Problem]) -> list[int]:
    if set(map(type, rows)) <= {dict}:
        return []
    return [at for at, row in enumerate(rows) if type(row) is not dict]
