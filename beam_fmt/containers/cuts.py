"""Finds the places where JSON lines can be cut without knowing what came before.

A cut is the start of a line that opens with `{`, unless `,`, `[` or `:` comes before it: nothing
else can precede an object inside another value. No row reaches across a cut, so the rows are the
same whichever cuts divide a file into parts and chunks.
"""

import re
from collections.abc import Iterator
from typing import BinaryIO

from beam_fmt.containers.buffer import BOM

REACH = 256
"""No decision about a place looks further than this to either side."""

_LINE_OF_OBJECT = re.compile(rb"\n(?=(?:%s)?\{)" % BOM)


def continues(text: bytes | bytearray, end: int) -> bool:
    """Tells whether the text before `end` asks for another value."""
    return text[max(0, end - REACH) : end].rstrip().endswith((b",", b"[", b":"))


def cuts_in(data: bytes | bytearray, start: int = 0) -> Iterator[int]:
    """Gives every cut after `start`."""
    for found in _LINE_OF_OBJECT.finditer(data, start):
        if not continues(data, found.end()):
            yield found.end()


def last_cut(data: bytes | bytearray) -> int:
    """Gives a cut near the end, or 0 if there is none at all."""
    end = len(data)
    while (end := data.rfind(b"\n", 0, end)) >= 0:
        if _LINE_OF_OBJECT.match(data, end) and not continues(data, end + 1):
            return end + 1
        if len(data) - end > 16 * REACH and data.count(b"\n", max(0, end - REACH), end):
            return max(cuts_in(data), default=0)  # Short lines: not one at a time.
    return 0


def first_cut(file: BinaryIO, start: int, stop: int) -> int:
    """Gives the first cut in a file from `start` on, or `stop` if none comes before that."""
    size = 64 * 1024
    while 0 < start < stop:
        offset = max(0, start - REACH)
        file.seek(offset)
        data = file.read(start - offset + size + REACH)
        cut = next(cuts_in(data, start - offset - 1), None)
        if cut is not None:
            return min(offset + cut, stop)
        start, size = start + size, min(4 * size, 4 * 1024 * 1024)
    return min(start, stop)
