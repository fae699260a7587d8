"""Numbers rows across the whole data set, by exchanging only each partition's counts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_fmt.core.selection import Entries, Round, Selection, Visit, all_together, grouped, packed
from beam_fmt.core.tally import Tally

_COUNT = np.dtype([("id", "u8"), ("pool", "u4"), ("rows", "i8")])
_RANGE = np.dtype([("id", "u8"), ("pool", "u4"), ("before", "i8"), ("total", "i8")])


class Numbering(Selection):
    """Numbers from 0 the rows of each pool, which are those with the same `pool` in their keys."""

    def opening(self, entries: Entries) -> Entries:
        pools, firsts, rows = np.unique(entries["pool"], return_index=True, return_counts=True)
        return packed(_COUNT, entries["id"][firsts], pools, rows)

    def rounds(self) -> Sequence[Round | Visit]:
        return [Round(all_together, _add_up), Visit(_RANGE, self._visit)]

    def decide(self, rows: Entries, numbers: NDArray[Any], total: int) -> Entries:
        """Gives verdicts, or a further round's entries, for one partition's rows of a pool."""
        raise NotImplementedError

    def _visit(self, own: Entries, ranges: Entries) -> Entries:
        known = {pool: (before, total) for _, pool, before, total in ranges.tolist()}
        results = []
        for pool, members in grouped(own["pool"]):
            before, total = known[pool]
            results.append(self.decide(own[members], before + np.arange(len(members)), total))
        return np.concatenate(results)


def _add_up(counts: Entries, tally: Tally) -> Entries:
    ranges = packed(_RANGE, counts["id"], counts["pool"], 0, 0)
    for _, members in grouped(counts["pool"]):
        rows = counts["rows"][members]
        ranges["before"][members], ranges["total"][members] = np.cumsum(rows) - rows, rows.sum()
    return ranges
