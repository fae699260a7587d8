"""Finds a table's separator and header from the start of its file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from beam_fmt.containers.buffer import Buffer
from beam_fmt.containers.chunk import DamagedInput

if TYPE_CHECKING:
    from _csv import Reader

FENCE = "```"

_USUAL_NAME = re.compile(
    "answer|chosen|completion|conversations?|history|id|images|input|instruction|label|messages"
    "|output|prompt|query|question|rejected|response|system|text|tools",
    re.IGNORECASE,
)
"""Only a hint for telling the header from a title."""

_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\r?\n', re.IGNORECASE)
_NAME = re.compile(r"[^\W\d][\w./-]*(?: \w+){0,2}")
SAMPLED_ROWS = 40
_HEADER_WITHIN = 12
_SAMPLE_SIZES = (256 * 1024, 2**20, 4 * 2**20)


class Dialect(NamedTuple):
    """A dialect is how one table is written: its separator, its header and where its rows start."""

    separator: str
    header: list[str]
    header_end: int
    """The number of the header's last line."""
    spaced: bool
    """A space follows the separator, in the header too, so it is no part of the next cell."""
    fenced: bool
    """The table was copied from a chat, with the Markdown fence around it."""

    def reader(self, lines: Iterable[str]) -> "Reader":
        """Makes a strict parser of these lines."""
        return csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.spaced, strict=True
        )


class _Line(NamedTuple):
    names: list[str]
    end: int

    @property
    def usual(self) -> int:
        """Counts the cells that are usual column names."""
        return len(set(filter(_USUAL_NAME.fullmatch, self.names)))

    @property
    def filled(self) -> int:
        """Counts the cells that are not empty."""
        return sum(map(bool, self.names))


def as_names(cells: list[str]) -> list[str]:
    """Strips cells as a header's names are stripped."""
    return [cell.lstrip("\ufeff").strip() for cell in cells]


def read_dialect(buffer: Buffer) -> Dialect:
    """Finds the dialect from the start of a table, and looks further if the header goes on."""
    for size in _SAMPLE_SIZES:
        head = buffer.peek(size)
        lines, is_all = len(head.splitlines()), len(head) < size
        if is_all or lines > 1:
            dialect = _find_dialect(head.decode(errors="surrogateescape"))
            if is_all or lines > dialect.header_end:
                return dialect
    raise DamagedInput(
        "the header does not end within 4 MB. Close its quotes, or save the table as JSONL."
    )


def _find_dialect(head: str) -> Dialect:
    declared = _SEPARATOR_LINE.match(head)
    separators = declared[1] if declared else ",\t;|"
    samples = {each: _sample(head, each, skipped=int(bool(declared))) for each in separators}
    headers = {each: _header_among(sample) for each, sample in samples.items() if sample}
    separator = max(headers, key=lambda each: _fit(headers[each], samples[each]), default="")
    if not separator or _is_prose(header := headers[separator], head):
        raise DamagedInput(
            "this is text, but neither JSON nor a table with a header. "
            "Leave it out, or save it as JSONL or CSV."
        )
    lines = list(islice(io.StringIO(head, newline=""), header.end + 1))
    spaced = all(line.partition(separator)[2].startswith(" ") for line in lines[header.end - 1 :])
    fenced = any(line.startswith(FENCE) for line in lines[: header.end - 1])
    dialect = Dialect(separator, header.names, header.end, spaced, fenced)
    if any("\n" in name or "\r" in name for name in header.names):
        try:
            list(dialect.reader(lines[: header.end]))
        except csv.Error:
            raise DamagedInput("a quote in the header is never closed. Repair it.") from None
    return dialect


def _sample(head: str, separator: str, skipped: int) -> list[_Line]:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
    lines = (_Line(as_names(cells), reader.line_num) for cells in islice(reader, skipped, None))
    return list(islice((line for line in lines if line.filled), SAMPLED_ROWS))


def find_header(records: Iterable[tuple[int, list[str]]]) -> int:
    """Gives the number of the header, among the first filled records of a table."""
    return _header_among([_Line(as_names(cells), number) for number, cells in records]).end


def _header_among(sample: list[_Line]) -> _Line:
    widths = Counter(len(line.names) for line in sample)
    width = max(widths, key=lambda width: (widths[width], width))
    most = max(line.filled for line in sample if len(line.names) == width)
    # A title fills few of the table's columns. The header fills all, but for a data frame's index.
    wide = [line for line in sample if 2 * (line.filled + (not line.names[0])) > most]
    if wide[0].usual:
        return wide[0]
    named = (line for line in sample[:_HEADER_WITHIN] if line.usual >= min(2, line.filled))
    return next((line for line in named if line in wide or line is sample[0]), wide[0])


def _fit(header: _Line, sample: list[_Line]) -> tuple[int, bool, float, int]:
    """Scores how well a separator explains the file; the greatest wins."""
    width = len(header.names)
    share = sum(len(line.names) == width for line in sample) / len(sample)
    return header.usual, width > 1, share, width


def _is_prose(header: _Line, head: str) -> bool:
    """Tells whether this is a note, or the one line that a server sent in place of the file."""
    names = header.names
    if len(head.strip().splitlines()) == 1:
        return not header.usual and (len(names) == 1 or not all(map(_NAME.fullmatch, names)))
    return len(names) == 1 and not _NAME.fullmatch(names[0])
