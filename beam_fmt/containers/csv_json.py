"""Writes a run of regular CSV records as lines of JSON, with no Python object for a row.

It stops at the first record that is not regular. `delimited` reads those, and says what they mean.
"""

from typing import NamedTuple

import numpy as np

from beam_fmt.core import jsontext
from beam_fmt.core.compiled import (
    QUOTE,
    SPACE,
    STEP,
    Bytes,
    Numbers,
    compiled,
    copy,
    copy_plain,
    write_ascii,
)

_LF, _CR, _ZERO, _NINE, _CLOSE = b"\n\r09}"
_NULL = np.frombuffer(b"null", np.uint8)


class Records(NamedTuple):
    """Holds the whole records at the start of some CSV text, as lines of JSON."""

    json_lines: memoryview
    """A record that may be no row, such as a repeat of the header, is an empty object here."""
    cuts: Numbers
    """Where each record starts in the CSV text, and where the last one ends."""
    lines_before: Numbers
    """How many lines come before each of the cuts."""


def regular_records(data: bytes, separator: str, names: list[str], *, has_index: bool) -> Records:
    """Finds the records that have a cell for each name, after a row number if `has_index`."""
    keys = [
        b"%b%b:" % (b"," if at else b"{", jsontext.encode(name)) for at, name in enumerate(names)
    ]
    key_text = np.frombuffer(bytearray(b"".join(keys)), np.uint8)
    key_cuts = np.cumsum([0, *map(len, keys)])
    text = np.empty(4 * len(data) + STEP, np.uint8)
    found = np.zeros((len(data) // 16 + 2, 3), np.int64)
    given = np.frombuffer(data, np.uint8), ord(separator), has_index
    count = _write_records(*given, key_text, key_cuts, text, found)
    return Records(text[: found[count, 2]].data, found[: count + 1, 0], found[: count + 1, 1])


@compiled
def _write_records(
    data: Bytes,
    separator: int,
    has_index: bool,
    keys: Bytes,
    key_cuts: Numbers,
    text: Bytes,
    found: Numbers,
) -> int:
    """Gives the count. `found` gets the bytes read, lines read and bytes written after each."""
    for count in range(len(found) - 1):
        at, lines, to = found[count, 0], found[count, 1], found[count, 2]
        while has_index and at < len(data) and _ZERO <= data[at] <= _NINE:
            at += 1
        for column in range(len(key_cuts) - 1):
            if column or has_index:
                if at >= len(data) or data[at] != separator:
                    return count
                at += 1
            if to + len(keys) + 2 * STEP > len(text):
                return count
            to = copy(text, to, keys, key_cuts[column], key_cuts[column + 1])
            at, to, breaks = _write_cell(data, at, separator, text, to)
            lines += breaks
        at += at < len(data) and data[at] == _CR
        if at >= len(data) or data[at] != _LF:
            return count
        if not _says_more(data, found[count, 0], at, separator, len(keys)):
            to = found[count, 2] + 1
        text[to], text[to + 1] = _CLOSE, _LF
        found[count + 1, 0], found[count + 1, 1], found[count + 1, 2] = at + 1, lines + 1, to + 2
    return len(found) - 1


@compiled
def _write_cell(data: Bytes, at: int, separator: int, text: Bytes, to: int) -> tuple[int, int, int]:
    """Gives where it ends in both arrays, and its line breaks. A cut-off one ends with `data`."""
    start, breaks = to, 0
    is_quoted = at < len(data) and data[at] == QUOTE
    text[to] = QUOTE
    at, to = at + is_quoted, to + 1
    while at < len(data):
        end = min(len(data), at + len(text) - to - 2 * STEP)
        if end <= at:
            return len(data), start, 0
        end = end if is_quoted else min(end, at + STEP)  # The copy runs on past separators.
        plain = copy_plain(text, to, data, at, end)
        if not is_quoted:
            for length in range(plain):
                if data[at + length] == separator:
                    plain = length
                    break
        at, to = at + plain, to + plain
        if at == end:
            continue
        byte, following = data[at], data[min(at + 1, len(data) - 1)]
        if is_quoted and byte == QUOTE:
            at += 1
            if following != QUOTE or at == len(data):
                break
        elif not is_quoted and (byte == separator or byte in (_LF, _CR)):
            break
        breaks += byte == _LF or (byte == _CR and following != _LF)
        at, to = at + 1, write_ascii(text, to, byte)
    text[to] = QUOTE
    return at, to + 1 if to > start + 1 else copy(text, start, _NULL, 0, len(_NULL)), breaks


@compiled
def _says_more(data: Bytes, at: int, end: int, separator: int, header_size: int) -> bool:
    """Tells whether a record has more visible bytes than a blank row or the header can have."""
    while at < end and header_size >= 0:
        byte = data[at]
        is_visible = SPACE < byte < 0x7F or 0xE4 <= byte < 0xEF
        header_size -= is_visible and byte != QUOTE and byte != separator
        at += 1
    return header_size < 0
