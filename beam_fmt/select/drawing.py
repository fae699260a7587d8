"""Draws a mixture's rows from its sources: each source's `limit`, and the shares.

Each row has a ticket, a hash of its source's name and its place in that source. A draw takes the
lowest tickets, so a larger draw holds every smaller one, whatever the other sources are. Workers
exchange a histogram of their tickets, and then only those in the bin where the draw ends.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import xxhash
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
    one_per_partition,
    packed,
    placed,
)
from beam_fmt.core.tally import Tally
from beam_fmt.select.hashing import mixed
from beam_fmt.select.quotas import Proportions
from beam_fmt.tokens.counting import TOKENS

SPLIT = "split"

_BIN_BITS, _SPLIT_BITS = 8, 16
_AVAILABLE = "available-to-draw"
_KEY = np.dtype([("source", "u4")])
_BIN = np.dtype([("id", "u8"), ("pool", "i8"), ("bin", "i8"), ("amount", "i8")])
_PLAN = np.dtype([("id", "u8"), ("pool", "i8"), ("copies", "i8"), ("bin", "i8"), ("room", "i8")])
"""Every row of the pool is taken `copies` times, and then once more up to `room` into `bin`."""
_CANDIDATE = np.dtype([*_PLAN.descr, ("ticket", "u8"), ("amount", "i8")])
_CUT = np.dtype([("id", "u8"), ("pool", "i8"), ("copies", "i8"), ("ticket", "u8"), ("row", "u8")])
"""`ticket` and `row` are those of the first row that is not taken once more."""


class NotDrawn(Problem):
    """The row's source has more rows than its share of the mixture.

    Fix: nothing is wrong with the row. A larger weight or total keeps the same rows, and more.
    """

    outcome = "filtered"


class OverLimit(Problem):
    """The row's source has more rows than its `limit`.

    Fix: nothing is wrong with the row. A larger limit keeps the same rows, and more.
    """

    outcome = "filtered"


class Pool(NamedTuple):
    """A pool is the rows of one source in one split, which are drawn from together."""

    source: int
    split: int


class Draw(Selection):
    """Takes a quota of each pool's rows or tokens, and goes round again if the pool has fewer."""

    fast_path = reads_places = True

    def __init__(self, names: Sequence[str]) -> None:
        self._seeds = [xxhash.xxh3_64_intdigest(f"{self.key} {name}".encode()) for name in names]

    def quotas(self, amounts: dict[Pool, int], tally: Tally) -> dict[Pool, int]:
        """Gives how much to take of each pool, given how much each has."""
        raise NotImplementedError

    def keys(self, batch: Batch) -> Entries:
        return packed(_KEY, [origin.input for origin in batch.origins])

    def opening(self, entries: Entries) -> Entries:
        parts = []
        for pool, ids, tickets, amounts in self._pools(entries):
            sums = np.bincount(_bins(tickets), amounts)
            bins = np.flatnonzero(sums)
            parts.append(packed(_BIN, np.full(len(bins), ids[0]), pool, bins, sums[bins]))
        return np.concatenate(parts)

    def rounds(self) -> Sequence[Round | Visit]:
        return [
            Round(all_together, self._plan),
            Visit(_PLAN, self._candidates),
            Round(lambda entries, groups: mixed(entries["pool"]) % np.uint64(groups), _cuts),
            Visit(_CUT, self._verdicts),
        ]

    def _pools(self, entries: Entries) -> Iterator[tuple[int, Any, Any, Any]]:
        """Gives the number of each pool, with the ids, tickets and amounts of its rows."""
        pools = entries["source"].astype(np.int64) << _SPLIT_BITS
        if SPLIT in self.consults:
            pools += entries[SPLIT]
        amounts = entries[TOKENS].clip(1) if TOKENS in self.consults else np.ones(len(pools), int)
        places = mixed(entries["place"])
        for pool, at in grouped(pools):
            tickets = mixed(places[at], self._seeds[pool >> _SPLIT_BITS])
            yield pool, entries["id"][at], tickets, amounts[at]

    def _plan(self, bins: Entries, tally: Tally) -> Entries:
        pools = {Pool(*divmod(n, 1 << _SPLIT_BITS)): bins[at] for n, at in grouped(bins["pool"])}
        quotas = self.quotas({pool: int(own["amount"].sum()) for pool, own in pools.items()}, tally)
        plans = []
        for pool, own in pools.items():
            before = np.r_[0, np.bincount(own["bin"], own["amount"]).astype(np.int64).cumsum()]
            copies, rest = divmod(quotas[pool], int(before[-1]))
            last = np.searchsorted(before, rest, "right") - 1
            ids = one_per_partition(own["id"])
            plans.append(packed(_PLAN, ids, own["pool"][0], copies, last, rest - before[last]))
        return np.concatenate(plans)

    def _candidates(self, entries: Entries, plans: Entries) -> Entries:
        """Gives the rows in each pool's last bin, after an empty one that asks for the answer."""
        parts = []
        for pool, ids, tickets, amounts in self._pools(entries):
            ((first, *plan),) = plans[plans["pool"] == pool].tolist()
            near = _bins(tickets) == plan[2]
            parts.append(packed(_CANDIDATE, np.array([first], np.uint64), *plan, 0, 0))
            parts.append(packed(_CANDIDATE, ids[near], *plan, tickets[near], amounts[near]))
        return np.concatenate(parts)

    def _verdicts(self, entries: Entries, cuts: Entries) -> Entries:
        verdicts = []
        for pool, ids, tickets, _ in self._pools(entries):
            (cut,) = cuts[cuts["pool"] == pool]
            is_before = (tickets < cut["ticket"]) | (tickets == cut["ticket"]) & (ids < cut["row"])
            copies = cut["copies"] + is_before
            verdicts += [dropped(ids[copies == 0]), placed(np.repeat(ids, (copies - 1).clip(0)))]
        return np.concatenate(verdicts)


def _bins(tickets: NDArray[np.uint64]) -> NDArray[np.intp]:
    return (tickets >> np.uint64(64 - _BIN_BITS)).astype(np.intp)


def _cuts(candidates: Entries, tally: Tally) -> Entries:
    """Ends each pool's draw at the row that brings it nearest to its quota."""
    cuts = []
    for pool, members in grouped(candidates["pool"]):
        own = candidates[members]
        asking, rows = own[own["amount"] == 0], own[own["amount"] > 0]
        rows = rows[np.argsort(rows["ticket"], kind="stable")]
        taken = np.searchsorted(rows["amount"].cumsum() - rows["amount"] / 2, own["room"][0])
        last = rows[min(taken, len(rows) - 1)]
        row = last["id"] + np.uint64(taken == len(rows))
        cuts.append(packed(_CUT, asking["id"], pool, asking["copies"], last["ticket"], row))
    return np.concatenate(cuts)


class Limit(Draw):
    """Keeps at most so many rows of each source that has a limit."""

    key = "limit"

    def __init__(self, limits: dict[str, int | None]) -> None:
        super().__init__(list(limits))
        self.limits = list(limits.values())

    def quotas(self, amounts: dict[Pool, int], tally: Tally) -> dict[Pool, int]:
        return {pool: min(has, self.limits[pool.source] or has) for pool, has in amounts.items()}

    def problem(self, reason: int) -> Problem:
        return OverLimit("not drawn: its source has more rows than its limit")


class Shares(Draw):
    """Fills each source's share of the training split, whose number is `train`, if there is one.

    The other splits keep the same fraction of each source as was used for training, once.
    """

    key = "shares"

    def __init__(self, proportions: Proportions, train: int | None) -> None:
        super().__init__(proportions.names)
        self.proportions, self.train = proportions, train or 0
        self.consults = (SPLIT,) * (train is not None) + (TOKENS,) * (proportions.unit == "tokens")
        self.repeats = max(proportions.max_repeats) > 1

    def quotas(self, amounts: dict[Pool, int], tally: Tally) -> dict[Pool, int]:
        names = self.proportions.names
        available = [amounts.get(Pool(source, self.train), 0) for source in range(len(names))]
        tally.count_each(_AVAILABLE, dict(zip(names, available, strict=True)))
        if self.proportions.shortfall(available):
            return amounts
        wanted, quotas = self.proportions.quotas(available), {}
        for pool, has in amounts.items():
            quota = wanted[pool.source]
            in_step = min(has, -(-has * quota // available[pool.source]))
            quotas[pool] = quota if pool.split == self.train else in_step
        return quotas

    def failure(self, tally: Tally) -> str | None:
        available = tally.counts.get(_AVAILABLE, {})
        return self.proportions.shortfall([available.get(n, 0) for n in self.proportions.names])

    def problem(self, reason: int) -> Problem:
        return NotDrawn("not drawn: its source has more rows than its share")
