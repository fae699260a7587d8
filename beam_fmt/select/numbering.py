"""Implements --sample and --shuffle. Both go by a row's number, whatever its content.

Copies of a row are so treated independently, and only a few counts are exchanged.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_fmt.core.batch import Batch
from beam_fmt.core.problems import Problem
from beam_fmt.core.selection import (
    Entries,
    Round,
    Selection,
    Visit,
    all_together,
    dropped,
    grouped,
    packed,
    placed,
)
from beam_fmt.core.tally import Tally
from beam_fmt.select.hashing import fractions, mixed

_KEY = np.dtype([("pool", "u4")])
_COUNT = np.dtype([("id", "u8"), ("pool", "u4"), ("rows", "i8")])
_RANGE = np.dtype([("id", "u8"), ("pool", "u4"), ("before", "i8"), ("total", "i8")])


class NotSampled(Problem):
    """The row is not among those that --sample drew from its input.

    Fix: nothing is wrong with the row. A larger --sample keeps the same rows, and more.
    """

    outcome = "filtered"


class _Numbering(Selection):
    """Numbers the rows of each pool from 0, across all partitions."""

    fast_path = True

    def opening(self, entries: Entries) -> Entries:
        pools, firsts, rows = np.unique(entries["pool"], return_index=True, return_counts=True)
        return packed(_COUNT, entries["id"][firsts], pools, rows)

    def rounds(self) -> Sequence[Round | Visit]:
        return [Round(all_together, _add_up), Visit(_RANGE, self._visit)]

    def verdicts(self, ids: NDArray[Any], numbers: NDArray[Any], total: int) -> Entries:
        raise NotImplementedError

    def _visit(self, own: Entries, ranges: Entries) -> Entries:
        known = {pool: (before, total) for _, pool, before, total in ranges.tolist()}
        verdicts = []
        for pool, members in grouped(own["pool"]):
            before, total = known[pool]
            verdicts.append(
                self.verdicts(own["id"][members], before + np.arange(len(members)), total)
            )
        return np.concatenate(verdicts)


def _add_up(counts: Entries, tally: Tally) -> Entries:
    ranges = packed(_RANGE, counts["id"], counts["pool"], 0, 0)
    for _, members in grouped(counts["pool"]):
        rows = counts["rows"][members]
        ranges["before"][members], ranges["total"][members] = np.cumsum(rows) - rows, rows.sum()
    return ranges


class Sample(_Numbering):
    """Keeps exactly a count (an int) or a share (a float) of each input's rows, in their order."""

    key = "sample"

    def __init__(self, amount: int | float) -> None:
        self.amount = amount

    def keys(self, batch: Batch) -> Entries:
        return packed(_KEY, [origin.input for origin in batch.origins])

    def verdicts(self, ids: NDArray[Any], numbers: NDArray[Any], total: int) -> Entries:
        amount = self.amount
        wanted = amount if isinstance(amount, int) else max(1, int(round(amount * total, 6) + 0.5))
        return dropped(ids[_permuted(numbers, total) >= min(wanted, total)])

    def problem(self, reason: int) -> Problem:
        return NotSampled("was not drawn by --sample")


class Shuffle(_Numbering):
    """Puts all rows in a random order that the seed fixes."""

    key = "shuffle"
    reorders = True

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def keys(self, batch: Batch) -> Entries:
        return np.zeros(len(batch.items), _KEY)

    def verdicts(self, ids: NDArray[Any], numbers: NDArray[Any], total: int) -> Entries:
        return placed(ids, fractions(mixed(mixed(numbers), self.seed)))


def _permuted(numbers: NDArray[Any], total: int) -> NDArray[np.uint64]:
    """Gives where a fixed shuffle of `range(total)` puts these numbers, without making it all.

    A Feistel network shuffles a power of four. What lands beyond `total` goes through it again.
    """
    half = np.uint64((total.bit_length() + 1) // 2)
    mask = np.uint64((1 << int(half)) - 1)
    places = numbers.astype(np.uint64)
    pending = np.arange(len(places))
    while len(pending):
        left, right = places[pending] >> half, places[pending] & mask
        for turn in range(6):
            left, right = right, left ^ (mixed(mixed(right), turn) & mask)
        places[pending] = left << half | right
        pending = pending[places[pending] >= total]
    return places
