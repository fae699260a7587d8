"""Implements --sample and --shuffle. Both go by a row's number, whatever its content.

Copies of a row are so treated independently, and only a few counts are exchanged.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_fmt.core.batch import Batch
from beam_fmt.core.numbering import Numbering
from beam_fmt.core.problems import Problem
from beam_fmt.core.selection import Entries, dropped, packed, placed
from beam_fmt.select.hashing import fractions, mixed

_KEY = np.dtype([("pool", "u4")])


class NotSampled(Problem):
    """The row is not among those that --sample drew from its input.

    Fix: nothing is wrong with the row. A larger --sample keeps the same rows, and more.
    """

    outcome = "filtered"


class Sample(Numbering):
    """Keeps exactly a count (an int) or a share (a float) of each input's rows, in their order."""

    key = "sample"
    fast_path = True

    def __init__(self, amount: int | float) -> None:
        self.amount = amount

    def keys(self, batch: Batch) -> Entries:
        return packed(_KEY, [origin.input for origin in batch.origins])

    def decide(self, rows: Entries, numbers: NDArray[Any], total: int) -> Entries:
        amount = self.amount
        wanted = amount if isinstance(amount, int) else max(1, int(round(amount * total, 6) + 0.5))
        return dropped(rows["id"][_permuted(numbers, total) >= min(wanted, total)])

    def problem(self, reason: int) -> Problem:
        return NotSampled("was not drawn by --sample")


class Shuffle(Numbering):
    """Puts all rows in a random order that the seed fixes."""

    key = "shuffle"
    fast_path = reorders = True

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def keys(self, batch: Batch) -> Entries:
        return np.zeros(len(batch.items), _KEY)

    def decide(self, rows: Entries, numbers: NDArray[Any], total: int) -> Entries:
        return placed(rows["id"], fractions(mixed(mixed(numbers), self.seed)))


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
