"""Parting one block's lines into those that a stencil covers and the rest."""

import re
from collections.abc import Sequence
from io import BytesIO

import numpy as np
from numpy.typing import NDArray

from beam_fmt import jsontext
from beam_fmt.batch import Step
from beam_fmt.containers.chunk import Sifted
from beam_fmt.decoding import decode_rows
from beam_fmt.stencils.alike import Alike
from beam_fmt.stencils.frames import Frames
from beam_fmt.stencils.kinds import Kinds
from beam_fmt.stencils.lines import Lines
from beam_fmt.stencils.slices import Numbers
from beam_fmt.stencils.trial import Treatment, treatment_of

SIFTED_SIZE = 4 * 2**20
"""Sifting has a fixed cost, and makes no objects that would crowd the cache."""
WORTH_A_TRIAL = 24
"""A trial costs about as much as sending this many rows through the steps."""
_BEFORE_A_RETRIAL = 40
"""Times as many rows. A trial can fail for the values of the row that it was held on."""
_PATIENCE, _LONGEST_REST = 6, 64
"""After some chunks with few rows alike, ever more go unexamined before the next look."""
_WORTH_RESPELLING = 0.1
"""The share of lines with escapes from which it pays to look for them first."""
_UNUSUAL_ESCAPE = re.compile(rb"\\[u/]").search
_MOST_HELD = 8 * 2**20
"""Bytes of frames."""


class Sieve:
    """A `Sifter`. It remembers the frames that it has met, on which no row's result depends."""

    def __init__(self, steps: Sequence[Step], longest: int, *, writes: bool) -> None:
        """`longest` is the limit on a row's size."""
        self._steps, self._longest, self._writes = steps, longest, writes
        self._kinds = Kinds()
        self._known: dict[bytes, Treatment | int] = {}
        """A number counts a frame's rows towards its next trial."""
        self._held = self._poor = self._resting = self._start = self._end = 0
        self._respells = False

    def follow(self, start: int, end: int) -> None:
        """The positions before the present file's first line, and of the last line read."""
        self._start, self._end = start, end

    def wanted(self) -> int:
        self._resting -= 1
        return 0 if self._resting >= 0 else 1 if self._poor else SIFTED_SIZE

    def sift(self, text: bytes, lines: int | Sequence[int]) -> Sifted | None:
        if not (text.endswith(b"\n") and 8 <= len(text) <= self._longest):
            return None
        usual, originals = self._lines(text)
        frames, count = Frames(usual, self._kinds), len(usual)
        numbers = np.arange(lines, lines + count) if isinstance(lines, int) else np.array(lines)
        alike = self._covered(frames, numbers)
        self._poor = 0 if 4 * len(alike.lines) > count else self._poor + 1
        self._resting = min(self._poor - _PATIENCE, _LONGEST_REST)
        if not len(alike.lines):
            return None
        is_left = np.ones(count, bool)
        is_left[alike.lines] = False
        left = is_left.nonzero()[0].tolist()
        return Sifted(alike, left, b"".join([originals[line] for line in left]), count)

    def _lines(self, text: bytes) -> tuple[Lines, Lines | list[bytes]]:
        """The lines to work on, and the same as they were spelled."""
        if not self._respells:
            lines = Lines(text)
            if lines.escaped <= _WORTH_RESPELLING * len(lines):
                return lines, lines
        originals = BytesIO(text).readlines()
        return Lines(self._respelled(originals)), originals

    def _respelled(self, lines: list[bytes]) -> bytes:
        """Lines with escapes such as `\\u00e9`, as we would write them. The others as they are."""
        usual, escaped = lines.copy(), 0
        for at, line in enumerate(lines):
            if _UNUSUAL_ESCAPE(line) and line.startswith(b"{"):
                escaped += 1
                if type(row := decode_rows([line])[0]) is dict:
                    usual[at] = jsontext.encode(row) + b"\n"
        self._respells = escaped > _WORTH_RESPELLING * len(lines)
        return b"".join(usual)

    def _covered(self, frames: Frames, numbers: Numbers) -> Alike:
        is_open = ~frames.lines.is_odd
        # An archive's member is known to have begun only by its first line.
        positions = numbers + (self._end if numbers[0] <= 2 else self._start)
        for step in self._steps:
            is_open[step.singles_out(positions)] = False
        counts = np.bincount(frames.frame_of[is_open], minlength=len(frames.distinct))
        treatments: list[Treatment] = []
        choices = np.full(len(counts), -1)
        for number, count in enumerate(counts.tolist()):
            known = self._known.get(frames.distinct[number], 0) if count else None
            if isinstance(known, int):
                known = self._learn(frames, number, known + count, is_open)
            if isinstance(known, Treatment):
                choices[number] = len(treatments)
                treatments.append(known)
                for first, second in known.unequal:
                    lines = (is_open & (frames.frame_of == number)).nonzero()[0]
                    is_open[lines] = frames.lengths(lines, first) != frames.lengths(lines, second)
        chosen = choices[frames.frame_of]
        lines = (is_open & (chosen >= 0)).nonzero()[0]
        return Alike(frames, lines, numbers[lines], treatments, chosen[lines])

    def _learn(
        self, frames: Frames, number: int, met: int, is_open: NDArray[np.bool_]
    ) -> Treatment | int:
        frame = frames.distinct[number]
        self._held += len(frame) * (frame not in self._known)
        if self._held > _MOST_HELD:
            self._known, self._held = {}, 0
        known: Treatment | int = met
        if met >= WORTH_A_TRIAL:
            line = int((is_open & (frames.frame_of == number)).argmax())
            is_open[line] = False  # So that the report can show a row of every frame.
            treatment = treatment_of(self._steps, frames, line, self._kinds, writes=self._writes)
            known = treatment or -_BEFORE_A_RETRIAL * WORTH_A_TRIAL
        self._known[frame] = known
        return known
