"""A row's position is one integer. Its file and line follow once every block is counted."""

import bisect
import functools
from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from beam_fmt.core.batch import Origin

LINE_BITS = 40


class Span(msgspec.Struct, array_like=True):
    """A span is the lines of one file that one block read."""

    file: str
    input: int
    start: int
    """The position just before its first line."""
    continues: bool
    """Whether it follows on from the span before it, in the same file."""
    lines: int = 0
    rows: int = 0
    ignores_encoding: bool = False
    """True if the file was read as UTF-8, although --encoding names a code page."""
    split: str = ""
    counts_rows: bool = False
    """True if its "lines" are the items of an array or the rows of a table."""
    is_converted: bool = False

    @property
    def origin(self) -> Origin:
        return Origin(self.file, self.input, split=self.split, is_converted=self.is_converted)


class Locator:
    """Turns positions into files and lines, given the spans of all blocks."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self.spans = sorted(spans, key=lambda span: span.start)
        self.starts = [span.start for span in self.spans]
        self._lines_before = []
        lines = 0
        for span in self.spans:
            self._lines_before.append(lines if span.continues else 0)
            lines = self._lines_before[-1] + span.lines

    def span_at(self, position: int) -> Span:
        """Gives the span that a position is in."""
        return self.spans[bisect.bisect_left(self.starts, position) - 1]

    def places(self, positions: NDArray[Any]) -> NDArray[np.int64]:
        """Gives rows' lines, counted on from file to file within each input."""
        return np.asarray(positions + self._shifts[np.searchsorted(self.starts, positions) - 1])

    @functools.cached_property
    def _shifts(self) -> NDArray[np.int64]:
        lines: Counter[int] = Counter()
        shifts = []
        for span in self.spans:
            shifts.append(lines[span.input] - span.start)
            lines[span.input] += span.lines
        return np.array(shifts, np.int64)

    def locate(self, position: int) -> tuple[str, int]:
        """Gives a position's file, and its line counted from the start of that file."""
        at = bisect.bisect_left(self.starts, position) - 1
        return self.spans[at].file, self._lines_before[at] + position - self.starts[at]
