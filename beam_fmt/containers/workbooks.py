"""Reads the sheets of an Excel workbook, under the rules for CSV."""

import contextlib
import datetime
import warnings
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any
from zipfile import BadZipFile

import openpyxl
from openpyxl.utils.escape import unescape

from beam_fmt.containers.buffer import Derived, chunk_of
from beam_fmt.containers.chunk import Chunk, DamagedInput, UnsupportedInput
from beam_fmt.containers.csv_columns import Cells, CsvColumns
from beam_fmt.containers.csv_dialect import SAMPLED_ROWS, as_names, find_header
from beam_fmt.core.wording import listed

_CHUNK_ROWS = 500
_FAULTS = (BadZipFile, zlib.error, EOFError, SyntaxError, LookupError, TypeError, ValueError)

Record = tuple[int, Cells]
"""A row's number in its sheet, and its cells up to the last that is filled."""


def read_workbook(file: IO[bytes], wanted: Sequence[str]) -> Iterator[Chunk]:
    """Reads the wanted sheets, or else the only one that is visible and not empty."""
    warnings.filterwarnings("ignore", module="openpyxl")  # They tell of styles that it skips.
    try:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with contextlib.closing(book):
            sheets = _chosen(book.worksheets, wanted)
            for sheet in sheets:
                for chunk in _chunks(_records(sheet)):
                    chunk.file = f"!{sheet.title}" if sheets[1:] else ""
                    yield chunk
    except _FAULTS:
        raise DamagedInput("the workbook is cut short or damaged. Save it again.") from None


def _chosen(sheets: list[Any], wanted: Sequence[str]) -> list[Any]:
    titles = [sheet.title for sheet in sheets]
    if missing := [name for name in wanted if name not in titles]:
        raise UnsupportedInput(
            f"it has no sheet {listed(missing)}, only {listed(titles)}. Change --sheet."
        )
    if wanted:
        return [sheet for sheet in sheets if sheet.title in wanted]
    filled = [each for each in sheets if each.sheet_state == "visible" and any(_records(each))]
    if filled[1:]:
        names = listed(sheet.title for sheet in filled)
        raise UnsupportedInput(f"it has several sheets: {names}. Pick with --sheet NAME.")
    return filled


def _records(sheet: Any) -> Iterator[Record]:
    sheet.reset_dimensions()  # Some programs state a size that leaves rows out.
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = list(map(_text, values))
        while cells and not cells[-1]:
            cells.pop()
        if any(map(str.strip, cells)):
            yield number, cells


def _text(value: Any) -> str:
    if isinstance(value, str):
        # An emoji may be escaped as two halves.
        text = unescape(value)
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # As many digits as Excel shows.
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return "" if value is None else str(value)


def _chunks(records: Iterator[Record]) -> Iterator[Chunk]:
    if not (first := list(islice(records, SAMPLED_ROWS))):
        return
    width = max(len(cells) for _, cells in first)
    header_line = find_header([(number, _padded(cells, width)) for number, cells in first])
    header = as_names(dict(first)[header_line])
    rows = (
        (number, cells)
        for number, cells in chain(first, records)
        if number > header_line and as_names(cells) != header
    )
    while some := list(islice(rows, _CHUNK_ROWS)):
        width = max(len(header), *(len(cells) for _, cells in some))
        columns = CsvColumns(_padded(header, width))
        table = [_padded(cells, width) for _, cells in some]
        lines = [number for number, _ in some]
        yield chunk_of(columns.rows(table), lines, lines[-1], Derived(columns.original, table))


def _padded(cells: Cells, width: int) -> Cells:
    return cells + [""] * (width - len(cells))
