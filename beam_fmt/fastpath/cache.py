"""Caches what the steps do with each skeleton. The cache affects speed, never results."""

from collections import defaultdict
from functools import partial

import numpy as np

from beam_fmt.core.batch import Origin
from beam_fmt.core.compiled import Bytes, Numbers, compiled
from beam_fmt.fastpath.skeletons import Skeletons
from beam_fmt.fastpath.slices import are_equal
from beam_fmt.fastpath.template import Templates
from beam_fmt.fastpath.tracing import Traced, Tracer
from beam_fmt.fastpath.value_classes import ValueClasses

WORTH_A_TRACE = 8
"""A trace costs about as much as sending this many rows through the steps."""
BEFORE_A_RETRY = 1000
"""Rows. A trace can fail for the values of the row that it was checked against."""
_MOST_BYTES = 24 * 2**20
_OVERHEAD = 100
"""Bytes that Python spends on an entry."""
_WORTHWHILE, _PATIENCE, _LONGEST_REST = 0.2, 4000, 16
"""After this many rows in chunks with a smaller share of bytes covered, ever more are skipped."""


class Backoff:
    """Says which chunks are not worth scanning, while templates keep covering few rows."""

    def __init__(self) -> None:
        self._poor_rows = self._rest = self._to_skip = 0

    def skips_next(self) -> bool:
        """Tells whether the next chunk goes straight to the steps."""
        self._to_skip -= 1
        return self._to_skip >= 0

    def note(self, rows: int, covered: float) -> None:
        """Takes the rows of a scanned chunk, and the share of its bytes that was covered."""
        self._poor_rows = self._poor_rows + rows if covered <= _WORTHWHILE else 0
        self._rest = min(self._rest + 1, _LONGEST_REST) if self._poor_rows > _PATIENCE else 0
        self._to_skip = self._rest


class TemplateCache:
    """Holds the traced skeletons of one job in one worker, numbered from 0."""

    def __init__(self, tracer: Tracer, origin: Origin) -> None:
        self._tracer, self.origin = tracer, origin
        self.classes, self.backoff = ValueClasses(), Backoff()
        self.traced: list[Traced] = []
        self.templates: dict[str | int, Templates] = defaultdict(Templates)
        self._numbers: dict[bytes, int] = {}
        self._rows_to_trace: dict[bytes, int] = {}
        self._comparing: list[int] = []
        """The numbers of those that hold only for rows that meet conditions."""
        self.warning: list[int] = []
        """The numbers of those whose rows get a warning."""
        self._size = 0

    @property
    def is_full(self) -> bool:
        return self._size > _MOST_BYTES

    def choose(self, skeletons: Skeletons) -> Numbers:
        """Gives each line's number in `traced`, or -1. It first traces skeletons that are due."""
        is_open, skeleton_of = skeletons.is_open, skeletons.skeleton_of
        numbers = np.array([self._numbers.get(each, -1) for each in skeletons.distinct])
        new = (is_open & (numbers[skeleton_of] < 0)).nonzero()[0]
        found, firsts, counts = np.unique(skeleton_of[new], return_index=True, return_counts=True)
        for at, line, rows in zip(
            found.tolist(), new[firsts].tolist(), counts.tolist(), strict=True
        ):
            numbers[at] = self._trace_if_due(skeletons.distinct[at], rows, skeletons, line)
        chosen = np.where(is_open, numbers[skeleton_of], -1)
        for number in np.intersect1d(numbers, self._comparing).tolist() if self._comparing else ():
            pairs, lines = np.array(self.traced[number].conditions), (chosen == number).nonzero()[0]
            _check_conditions(
                pairs, lines, skeletons.first_slot, skeletons.cuts, skeletons.values, chosen
            )
        return chosen

    def _trace_if_due(self, skeleton: bytes, rows: int, skeletons: Skeletons, line: int) -> int:
        self._size += (len(skeleton) + _OVERHEAD) * (skeleton not in self._rows_to_trace)
        self._rows_to_trace[skeleton] = self._rows_to_trace.get(skeleton, WORTH_A_TRACE) - rows
        if self._rows_to_trace[skeleton] > 0 or self.is_full:
            return -1
        self._rows_to_trace[skeleton] = BEFORE_A_RETRY
        opaque_row = partial(self.classes.row_of, skeleton)
        text, values = skeletons.line(line), skeletons.values_of(line)
        if not (traced := self._tracer.trace(opaque_row, text, values, self.origin)):
            return -1
        number = self._numbers[skeleton] = len(self.traced)
        self.traced.append(traced)
        self._comparing += [number] * bool(traced.conditions)
        self.warning += [number] * traced.warns
        self._size += len(text)
        for name, template in traced.templates.items():
            self.templates[name].add(template)
            self._size += sum(map(len, template.fixed))
        return number


@compiled
def _check_conditions(
    pairs: Numbers,
    lines: Numbers,
    first_slot: Numbers,
    cuts: Numbers,
    values: Bytes,
    chosen: Numbers,
) -> None:
    """Takes their template from the lines that fail one of its conditions."""
    for line in lines:
        for pair in range(len(pairs)):
            first, second = first_slot[line] + pairs[pair, 0], first_slot[line] + pairs[pair, 1]
            one = values[cuts[first] : cuts[first + 1]]
            if are_equal(one, values[cuts[second] : cuts[second + 1]]) != pairs[pair, 2]:
                chosen[line] = -1
