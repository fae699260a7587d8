"""CSV and TSV, as spreadsheets and data frames save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from beam_fmt import jsontext
from beam_fmt.containers.buffer import Buffer, Derived, chunk_of
from beam_fmt.containers.chunk import Chunk, DamagedInput
from beam_fmt.containers.settings import EXCERPT_SIZE, RowTooLarge
from beam_fmt.jsontext import InvalidEncoding, Row
from beam_fmt.problems import Problem

if TYPE_CHECKING:
    from _csv import Reader

_USUAL_NAME = re.compile(
    "answer|chosen|completion|conversations?|history|id|images|input|instruction|label|messages"
    "|output|prompt|query|question|rejected|response|system|text|tools",
    re.IGNORECASE,
)
"""Only a hint for telling the header from a title."""

_VERDICT_COLUMNS = ("label", "kto_tag")
"""Left as text, a KTO row's `False` would go unnoticed, and the bad answer would be trained on."""
_VERDICTS = {"true": True, "false": False}

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\r?\n', re.IGNORECASE)
_NAME = re.compile(r"[^\W\d][\w./-]*(?: \w+){0,2}")
_UNDECODED = re.compile("[\udc80-\udcff]")
_QUOTE_OR_LINE_END = re.compile(rb'"|\r\n?|\n')


class InvalidCsv(Problem):
    """A CSV row has a stray quote, or more or fewer cells than the header.

    Usually a cell with a separator, a quote or a line break was not put in quotes.

    Fix: quote the cell and double the quotes inside it, or save the table again as CSV.
    """


class _Table(NamedTuple):
    fit: tuple[int, bool, float, int]
    """How well the separator explains the file; the greatest wins."""
    separator: str
    header: list[str]
    header_end: int
    """The number of the header's last line."""
    spaced: bool = False
    """A space follows the separator, in the header too, so it is no part of the next cell."""

    def reader(self, lines: Iterable[str]) -> "Reader":
        return csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.spaced, strict=True
        )


def read_delimited(buffer: Buffer, head: bytes, limit: int) -> Iterator[Chunk]:
    csv.field_size_limit(2**31 - 1)
    return _Reader(_find_table(_text(head)), limit).read(buffer)


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _names(cells: list[str]) -> list[str]:
    return [cell.lstrip("\ufeff").strip() for cell in cells]


def _usual(cells: list[str]) -> int:
    return len(set(filter(_USUAL_NAME.fullmatch, cells)))


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _find_table(head: str) -> _Table:
    declared = _SEPARATOR_LINE.match(head)
    separators = declared[1] if declared and declared[1] not in '"\r' else ",\t;|"
    tables = [_try_separator(head, separator, bool(declared)) for separator in separators]
    table = max(filter(None, tables), key=lambda table: table.fit, default=None)
    if table is None or _is_prose(table.header, head):
        raise DamagedInput(
            "this is text, but neither JSON nor a table with a header. "
            "Leave it out, or save it as JSONL or CSV."
        )
    if _UNDECODED.search("".join(table.header)):
        raise DamagedInput("the header is not UTF-8. Name the file's code page with --encoding.")
    lines = islice(io.StringIO(head, newline=""), table.header_end - 1, table.header_end + 1)
    gaps = [line.split(table.separator)[1:2] for line in lines]
    return table._replace(spaced=all(gap and gap[0].startswith(" ") for gap in gaps))


def _is_prose(header: list[str], head: str) -> bool:
    """A note, or the one line that a server sent in place of the file."""
    if len(head.strip().splitlines()) == 1:
        return not _usual(header) and (len(header) == 1 or not all(map(_NAME.fullmatch, header)))
    return len(header) == 1 and not _NAME.fullmatch(header[0])


def _try_separator(head: str, separator: str, declared: bool) -> _Table | None:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
    rows = ((_names(cells), reader.line_num) for cells in islice(reader, int(declared), None))
    sample = list(islice((row for row in rows if any(row[0])), 40))
    if not sample:
        return None
    widths = Counter(len(cells) for cells, _ in sample)
    width = max(widths, key=lambda width: (widths[width], width))
    most = max(_filled(cells) for cells, _ in sample if len(cells) == width)
    # A title fills few of the table's columns. The header fills all, but for a data frame's index.
    wide = [row for row in sample if 2 * (_filled(row[0]) + (not row[0][0])) > most]
    named = (row for row in sample[:12] if _usual(row[0]) >= min(2, _filled(row[0])))
    header, end = wide[0]
    if _usual(sample[0][0]) and len(sample[0][0]) >= width and sample[0] in wide:
        header, end = sample[0]
    elif not _usual(header):
        header, end = next((row for row in named if row in wide or row is sample[0]), wide[0])
    share = widths[len(header)] / len(sample)
    return _Table((_usual(header), len(header) > 1, share, len(header)), separator, header, end)


class _Reader:
    def __init__(self, table: _Table, limit: int) -> None:
        self._table, self._limit = table, limit
        self._line = 0
        self._columns: list[str] = []
        for place, name in enumerate(table.header, 1):
            name = name or f"column_{place}"
            while name.lower() in map(str.lower, self._columns):
                name = f"{name}_{place}"
            self._columns.append(name)
        self._unnamed = [c for c, name in zip(self._columns, table.header, strict=True) if not name]
        self._verdicts = [name for name in self._columns if name.lower() in _VERDICT_COLUMNS]

    def read(self, buffer: Buffer) -> Iterator[Chunk]:
        while not buffer.ended or buffer.data:
            buffer.grow(self._limit)
            data = buffer.data
            final = buffer.ended and not buffer.damage
            end = len(data) if final else max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
            lines = buffer.peek(end).splitlines(keepends=True)
            before = self._line
            yield self._parse(lines, final)
            used = self._line - before
            buffer.drop(end - sum(map(len, lines[used:])))
            if not used and len(data) > self._limit:
                yield self._refuse(buffer)
            else:
                buffer.raise_damage()
        buffer.raise_damage()

    def _parse(self, raw_lines: list[bytes], final: bool) -> Chunk:
        """The rows that end within these lines."""
        try:
            lines, suspect = list(map(bytes.decode, raw_lines)), False
        except UnicodeDecodeError:
            lines, suspect = list(map(_text, raw_lines)), True
        suspect = suspect or sum(map(len, raw_lines)) > self._limit
        if final and lines:
            lines[-1] = lines[-1].removesuffix("\x1a")
        rows: list[Row | Problem] = []
        starts: list[int] = []
        originals: list[Row | bytes] = []
        first = min(len(lines), max(0, self._table.header_end - self._line))
        end = first
        for start, end, cells in self._records(lines, first, final):
            row = cells if isinstance(cells, Problem) else self._row(cells)
            if row is None:
                continue
            original: Row | bytes
            if suspect or isinstance(row, Problem):
                original = b"".join(raw_lines[start:end]).rstrip(b"\r\n")
                if len(original) > self._limit:
                    row = RowTooLarge.over(self._limit)
                    original = original[: min(EXCERPT_SIZE, self._limit)]
                elif _UNDECODED.search(_text(original)):
                    row = InvalidEncoding("not UTF-8; name the file's code page with --encoding")
            rows.append(row)
            starts.append(self._line + start + 1)
            originals.append(original if isinstance(row, Problem) else row.copy())
        self._line += end
        return chunk_of(rows, starts, self._line, Derived(_original, originals))

    def _records(
        self, lines: list[str], start: int, final: bool
    ) -> Iterator[tuple[int, int, list[str] | Problem]]:
        """Each record's first line, the line after its last, and its cells."""
        separator = self._table.separator
        while start < len(lines):
            first = start
            rest = map(lines.__getitem__, range(first, len(lines)))
            reader = self._table.reader(rest)
            try:
                for cells in reader:
                    end = first + reader.line_num
                    yield start, end, cells
                    start = end
            except csv.Error:
                end = first + reader.line_num
                if end == len(lines) and not final:
                    return
                # Tab-separated files are often written with no quoting at all.
                cells = lines[start].rstrip("\r\n").split(separator)
                if end > start + 1 and self._is_whole_row(lines[start + 1]):
                    end = start + 1
                if separator == "\t" and end == start + 1 and len(cells) == len(self._columns):
                    yield start, end, cells
                else:
                    yield (
                        start,
                        end,
                        InvalidCsv("a quote is not closed, or not doubled in its cell"),
                    )
                start = end

    def _is_whole_row(self, line: str) -> bool:
        try:
            cells = next(self._table.reader([line]))
        except csv.Error:
            return False
        return len(cells) == len(self._columns)

    def _row(self, cells: list[str]) -> Row | Problem | None:
        """None for an empty row, and for the header of a file that was joined to this one."""
        columns, header = self._columns, self._table.header
        if not any(map(str.strip, cells)):
            return None
        if cells[-1].strip() == header[-1] and _names(cells) == header:
            return None
        if len(cells) != len(columns) and (any(cells[len(columns) :]) or any(header[len(cells) :])):
            return InvalidCsv(f"{len(cells)} cells, but the header has {len(columns)}")
        row: Row = dict(zip(columns, cells, strict=False))
        if "" in cells:
            row = {name: cell or None for name, cell in row.items()}
        for name in self._unnamed:
            cell = row.get(name)
            if cell is None or (name == columns[0] and cell.isdecimal()):
                row.pop(name, None)
        for name in self._verdicts:
            row[name] = row[name] and _VERDICTS.get(row[name].strip().lower(), row[name])
        return row

    def _refuse(self, buffer: Buffer) -> Chunk:
        """Skip to the first line end outside quotes."""
        beginning, start = buffer.peek(min(EXCERPT_SIZE, self._limit)), self._line + 1
        quoted = False
        while buffer.data:
            buffer.grow()
            end = len(buffer.data) - (buffer.data.endswith(b"\r") and not buffer.ended)
            done = False
            plain = not any(byte in buffer.data for byte in b'"\r\n')
            for found in () if plain else _QUOTE_OR_LINE_END.finditer(buffer.data, 0, end):
                quoted ^= found[0] == b'"'
                self._line += found[0] != b'"'
                if done := not quoted and found[0] != b'"':
                    end = found.end()
                    break
            buffer.drop(end)
            if done:
                break
            buffer.top_up()
        else:
            if quoted:
                raise DamagedInput(f"a quote on line {start:,} is never closed. Repair that line.")
            self._line += 1
        return chunk_of([RowTooLarge.over(self._limit)], [start], self._line, [beginning])


def _original(row: Row | bytes) -> bytes:
    return row if isinstance(row, bytes) else jsontext.encode(row)
