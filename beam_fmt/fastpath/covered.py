"""The rows of one chunk that templates cover, and their way back among the other rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from beam_fmt.core.batch import Batch, Origin
from beam_fmt.core.compiled import Numbers
from beam_fmt.core.encoded import EncodedRows
from beam_fmt.core.step import Keying
from beam_fmt.fastpath.cache import TemplateCache
from beam_fmt.fastpath.skeletons import Skeletons
from beam_fmt.fastpath.slices import sliced
from beam_fmt.fastpath.tracing import ROW

MOST_FILLED = 8 * 2**20
"""About how many bytes are written at once. A long --system prompt is in every row."""


@dataclass
class Covered:
    """Holds rows in input order, each with the number of its template in the cache."""

    cache: TemplateCache
    skeletons: Skeletons
    lines: Numbers
    """Which of the chunk's lines they are, from 0."""
    chosen: Numbers
    positions: Numbers
    origin: Origin
    keying: Sequence[Keying]
    examples: list[tuple[int, object]]
    """A position and an output row for each template that the schema has not met."""

    def __post_init__(self) -> None:
        templates = [(n, t) for n, t in self.cache.templates.items() if isinstance(n, str)]
        self._lengths = {
            n: t.lengths(self.skeletons, self.lines, self.chosen) for n, t in templates
        }
        self._ends = sum(self._lengths.values(), np.zeros_like(self.lines)).cumsum()
        self._done = 0

    def merged(self, others: EncodedRows | None) -> Iterator[EncodedRows]:
        """Gives `others` with the covered rows before their end. None gives all that are left."""
        end = len(self.lines)
        if others is not None:
            end = int(self.positions.searchsorted(others.positions[-1]))
        while (start := self._done) < end:
            fitting = self._ends.searchsorted(self._ends[start] + MOST_FILLED, "right")
            self._done = min(end, int(fitting))
            rows = self._encoded(slice(start, self._done))
            if others is not None:
                count = int(others.positions.searchsorted(rows.positions[-1]))
                among, others = (others, None) if self._done == end else others.split(count)
                rows = rows.merged(among)
            yield rows
        if others is not None:
            yield others

    def _encoded(self, some: slice) -> EncodedRows:
        lines, chosen, positions = self.lines[some], self.chosen[some], self.positions[some]
        lengths = {name: each[some] for name, each in self._lengths.items()}
        texts = {
            name: self.cache.templates[name].fill(self.skeletons, lines, chosen, each.sum())
            for name, each in lengths.items()
        }
        keys = {}
        for step in self.keying:
            if step.key in texts:
                ends = lengths[step.key].cumsum()
                excerpts = sliced(texts[step.key], ends - lengths[step.key], ends)
                keys[step.key] = step.from_excerpts(excerpts)
            else:
                records = [self.cache.traced[number].record for number in chosen.tolist()]
                origins = [self.origin] * len(records)
                keys[step.key] = step.keys(Batch(records, positions.tolist(), origins, ()))
        if ROW not in texts:
            return EncodedRows([], positions, keys)
        shown = [each for each in self.examples if positions[0] <= each[0] <= positions[-1]]
        return EncodedRows([texts[ROW].data], positions, keys, dict(shown), lengths[ROW])
