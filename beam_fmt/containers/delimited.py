"""Reads CSV and TSV, as spreadsheets and data frames save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

from beam_fmt.containers import buffer as buffers
from beam_fmt.containers.brackets import match_end
from beam_fmt.containers.buffer import Buffer, Derived, chunk_of
from beam_fmt.containers.chunk import Chunk, DamagedInput, Undecoded
from beam_fmt.containers.csv_columns import Cells, CsvColumns
from beam_fmt.containers.csv_dialect import FENCE, Dialect, as_names, read_dialect
from beam_fmt.containers.settings import EXCERPT_SIZE, RowTooLarge
from beam_fmt.core.jsontext import InvalidEncoding
from beam_fmt.core.problems import Problem

if TYPE_CHECKING:
    from beam_fmt.containers.csv_json import Records

_UNDECODED = re.compile("[\udc80-\udcff]")
_QUOTE_OR_LINE_END = re.compile(rb'"|\r\n?|\n')
_QUOTED_TEXT = re.compile(rb'(?:[^"]++|"")*+')
_CONVINCING_ROWS = 8
"""This many lines that read as whole rows are rows, and not the lines of one cell."""
_MANY_LINES = 2048
"""Before more lines of one row are parsed, its closing quote is looked for."""
_MAX_LINES = 1_000_000


class InvalidCsv(Problem):
    """A CSV row has a stray quote, or more or fewer cells than the header.

    Usually a cell with a separator, a quote or a line break was not put in quotes.

    Fix: quote the cell and double the quotes inside it, or save the table again as CSV.
    """


def read_delimited(buffer: Buffer, limit: int, *, large: bool) -> Iterator[Chunk | Undecoded]:
    """Reads a table, and rejects a row of over `limit` bytes. `large` leaves rows undecoded."""
    csv.field_size_limit(2**31 - 1)
    dialect = read_dialect(buffer)
    if _UNDECODED.search("".join(dialect.header)):
        raise DamagedInput("the header is not UTF-8. Name the file's code page with --encoding.")
    return _Reader(dialect, limit).read(buffer, large=large)


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


class _Reader:
    def __init__(self, dialect: Dialect, limit: int) -> None:
        self._dialect, self._limit = dialect, limit
        self._columns, self._width = CsvColumns(dialect.header), len(dialect.header)
        self._line = 0
        self._damage: DamagedInput | None = None

    def read(self, buffer: Buffer, *, large: bool = False) -> Iterator[Chunk | Undecoded]:
        """Parses a window of lines at a time. The window grows while it holds no whole row."""
        size, is_stray = buffers.CHUNK_SIZE, False
        while buffer.peek(1):
            if large and size == buffers.CHUNK_SIZE and (regular := self._take_regular(buffer)):
                yield regular
                continue
            data = buffer.peek(size)
            at_end = buffer.ended and len(buffer.data) <= size
            final = at_end and not buffer.damage
            end = len(data) if final else max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
            lines = data[:end].splitlines(keepends=True)
            before = self._line
            yield self._parse(lines, final, is_stray=is_stray, may_exceed=end > self._limit)
            buffer.drop(taken := sum(map(len, lines[: self._line - before])))
            if self._damage:
                raise self._damage
            if taken:
                size, is_stray = buffers.CHUNK_SIZE, False
            elif len(lines) > _MANY_LINES and not is_stray and self._is_never_closed(buffer, end):
                is_stray = True
            elif len(data) > self._limit or len(lines) > _MAX_LINES:
                yield self._refuse(buffer, lines, is_large=len(data) > self._limit)
                size = buffers.CHUNK_SIZE
            elif at_end:
                break
            else:
                size = min(2 * size, self._limit + buffers.CHUNK_SIZE)
        buffer.raise_damage()

    def _take_regular(self, buffer: Buffer) -> Undecoded | None:
        """Takes the regular records that come next, if there are enough of them."""
        from beam_fmt.containers.csv_json import regular_records  # It loads the compiler.

        dialect, names = self._dialect, self._columns.plain_names
        is_simple = names and dialect.separator.isascii() and not dialect.spaced
        if not is_simple or self._line < dialect.header_end:
            return None
        data = buffer.peek(min(buffers.LARGE_CHUNK_SIZE, self._limit))
        found = regular_records(data, dialect.separator, names, has_index=self._columns.has_index)
        if found.cuts[-1] < min(len(data), buffers.CHUNK_SIZE // 4):
            return None
        headless = _Reader(dialect._replace(header_end=0), self._limit)
        rows = _RegularRows(data, found, self._line, headless)
        buffer.drop(int(found.cuts[-1]))
        self._line = rows.last_line
        return rows

    def _is_never_closed(self, buffer: Buffer, position: int) -> bool:
        """Looks for the end of the quoted cell that is open at `position`, without parsing."""
        while True:
            position = match_end(_QUOTED_TEXT, buffer.data, position)
            if position + 4 < len(buffer.data) or (buffer.ended and not buffer.damage):
                after = _text(bytes(buffer.data[position + 1 : position + 5]))[:1]
                is_closing = after in ("", "\r", "\n", "\x1a", self._dialect.separator)
                return position == len(buffer.data) or not is_closing
            if buffer.ended or position > self._limit:
                return False
            buffer.grow()

    def _parse(
        self, raw_lines: list[bytes], final: bool, *, is_stray: bool, may_exceed: bool
    ) -> Chunk:
        """Parses the rows that end in these lines. `is_stray`: the first has an unclosed quote."""
        try:
            lines, suspect = list(map(bytes.decode, raw_lines)), may_exceed
        except UnicodeDecodeError:
            lines, suspect = list(map(_text, raw_lines)), True
        if final and lines:
            lines[-1] = lines[-1].removesuffix("\x1a")
        width, first_line = self._width, self._line + 1
        ends_of_no_row = ("", self._dialect.header[-1], FENCE)
        table: list[Cells] = []
        starts: list[int] = []
        faults: dict[int, tuple[Problem, bytes]] = {}
        first = end = min(len(lines), max(0, self._dialect.header_end - self._line))
        for start, end, cells in self._records(lines, first, final, is_stray):
            if cells and cells[-1].strip() in ends_of_no_row and self._is_no_row(cells):
                continue
            fault = None
            if suspect or cells is None or len(cells) != width:
                fault = self._fault(cells, b"".join(raw_lines[start:end]).rstrip(b"\r\n"))
            if fault:
                faults[len(starts)] = fault
            elif cells:
                table.append(cells)
            starts.append(first_line + start)
        self._line += end
        rows = self._columns.rows(table)
        sources: list[Cells | bytes] = list(table)
        for at, (problem, raw) in faults.items():
            rows.insert(at, problem)
            sources.insert(at, raw)
        return chunk_of(rows, starts, self._line, Derived(self._columns.original, sources))

    def _records(
        self, lines: list[str], start: int, final: bool, is_stray: bool
    ) -> Iterator[tuple[int, int, Cells | None]]:
        """Gives each record's first line, the one after its last, and its cells if it parses."""
        while start < len(lines):
            first = start
            reader = self._dialect.reader(map(lines.__getitem__, range(first, len(lines))))
            try:
                for cells in reader:
                    end = first + reader.line_num
                    is_misshapen = len(cells) != self._width and end > start + _CONVINCING_ROWS
                    if is_misshapen and self._has_rows(lines[start + 1 : end]):
                        self._damage = self._unclosed(start)
                        return
                    yield start, end, cells or [""]
                    start = end
            except csv.Error:
                end = first + reader.line_num
                is_unfinished = end == len(lines) and not final
                if is_unfinished and not (is_stray and start == 0):
                    return
                if end > start + 1:
                    end = self._end_of_broken(lines, start, end)
                if not end or (is_unfinished and end > 1):
                    self._damage = self._unclosed(start)
                    return
                yield start, end, self._unquoted(lines[start]) if end == start + 1 else None
                start = end

    def _end_of_broken(self, lines: list[str], start: int, end: int) -> int:
        """Gives the line after a row whose stray quote the parser followed to `end`, or 0.

        0 means that rows were probably swallowed, but that it is unclear where they begin.
        """
        *inside, last = lines[start + 1 : end]
        is_plain = not any('"' in line.replace('""', "") for line in inside)
        swallowed = inside if '"' in last else [*inside, last]
        if is_plain and self._are_rows(swallowed, 1):
            return start + 1
        if self._has_rows(swallowed):
            return 0
        opens_cell = not self._cells(last) and self._cells(last + '"')
        is_row = len(self._cells(last)) == self._width and last.count('"') % 2 == 0
        is_next_row = is_row and (not any(map(str.strip, inside)) or self._is_quoted(last))
        return end - 1 if is_plain and (opens_cell or is_next_row) else end

    def _is_quoted(self, line: str) -> bool:
        """Tells whether a line has quotes, and only around its cells."""
        return '"' in line and not any('"' in cell for cell in self._cells(line))

    def _are_rows(self, lines: list[str], least: int) -> bool:
        """Tells whether the first few lines, and at least `least`, are all whole rows."""
        some = list(islice(filter(str.strip, lines), _CONVINCING_ROWS))
        return len(some) >= least and all(len(self._cells(line)) == self._width for line in some)

    def _has_rows(self, lines: list[str]) -> bool:
        """Tells whether lines that were taken for one cell are likely to include whole rows."""
        filled = list(islice(filter(str.strip, reversed(lines)), _MANY_LINES))
        whole = sum(len(self._cells(line)) == self._width for line in filled)
        return 2 * whole > len(filled) or self._are_rows(filled, _CONVINCING_ROWS)

    def _unclosed(self, start: int) -> DamagedInput:
        return DamagedInput(
            f"a quote on line {self._line + start + 1:,} is never closed, so the rows after it "
            "cannot be told apart. Repair that line."
        )

    def _cells(self, line: str) -> Cells:
        """Parses one line alone. Gives nothing if it has a stray or an open quote."""
        try:
            return next(self._dialect.reader([line]))
        except csv.Error:
            return []

    def _unquoted(self, line: str) -> Cells | None:
        """Splits a line at its tabs, since TSV is often written with no quoting at all."""
        cells = line.rstrip("\r\n").split("\t")
        return cells if self._dialect.separator == "\t" and len(cells) == self._width else None

    def _is_no_row(self, cells: Cells) -> bool:
        """Tells whether this is an empty row, a repeat of the header, or the closing fence."""
        names = as_names(cells)
        is_fence = self._dialect.fenced and names == [FENCE]
        return not any(names) or names == self._dialect.header or is_fence

    def _fault(self, cells: Cells | None, raw: bytes) -> tuple[Problem, bytes] | None:
        """Gives the reason why a record is no valid row, and what to show of it."""
        if len(raw) > self._limit:
            return RowTooLarge.over(self._limit), raw[: min(EXCERPT_SIZE, self._limit)]
        if _UNDECODED.search(_text(raw)):
            return InvalidEncoding("not UTF-8; name the file's code page with --encoding"), raw
        if cells is None:
            return InvalidCsv("a quote is not closed, or not doubled in its cell"), raw
        if any(cells[self._width :]) or len(cells) < self._columns.named:
            return InvalidCsv(f"{len(cells)} cells, but the header has {self._width}"), raw
        return None

    def _refuse(self, buffer: Buffer, first_lines: list[bytes], *, is_large: bool) -> Chunk:
        """Passes over a row that is too large to hold."""
        beginning, start = buffer.peek(min(EXCERPT_SIZE, self._limit)), self._line + 1
        inside = list(map(_text, first_lines[1:][-_MANY_LINES:]))
        if self._has_rows(inside) or (lines := _skip_record(buffer)) is None:
            raise self._unclosed(0)
        self._line += lines
        too_long = RowTooLarge(f"more than {_MAX_LINES:,} lines; save the table as JSONL")
        problem = RowTooLarge.over(self._limit) if is_large else too_long
        return chunk_of([problem], [start], self._line, [beginning])


class _RegularRows(Undecoded):
    """Holds whole records that come after `before` lines. `reader` decodes any of them."""

    def __init__(self, data: bytes, found: "Records", before: int, reader: _Reader) -> None:
        self._data, self._found, self._reader = data, found, reader
        self._lines = before + 1 + found.lines_before

    @property
    def lines(self) -> Sequence[int]:
        return cast(Sequence[int], self._lines[:-1])

    @property
    def last_line(self) -> int:
        return int(self._lines[-1]) - 1

    def as_json_lines(self) -> memoryview:
        return self._found.json_lines

    def decoded(self, skipping: NDArray[np.intp] | None = None) -> Iterator[Chunk]:
        left = self._others(np.empty(0, np.intp) if skipping is None else skipping)
        cuts = self._found.cuts
        text = b"".join(map(self._data.__getitem__, map(slice, cuts[left], cuts[1:][left])))
        heights = np.diff(self._lines)[left]
        starts = heights.cumsum() - heights + 1
        line_of = dict(zip(starts.tolist(), self._lines[left].tolist(), strict=True))
        for found in self._reader.read(Buffer.holding(text)):
            for chunk in found.decoded():
                chunk.lines = [line_of[line] for line in chunk.lines]
                yield chunk


def _skip_record(buffer: Buffer) -> int | None:
    """Drops all up to a line end outside quotes. Counts the lines, unless a quote stays open."""
    lines, quoted = 0, False
    while buffer.data:
        buffer.grow()
        data = buffer.data
        end = len(data) - (data.endswith(b"\r") and not buffer.ended)
        has_marks = any(byte in data for byte in b'"\r\n')  # Far quicker than the pattern.
        for found in _QUOTE_OR_LINE_END.finditer(buffer.peek(end)) if has_marks else ():
            if found[0] == b'"':
                quoted = not quoted
                continue
            lines += 1
            if not quoted:
                buffer.drop(found.end())
                return lines
        buffer.drop(end)
        buffer.top_up()
    return None if quoted else lines + 1
