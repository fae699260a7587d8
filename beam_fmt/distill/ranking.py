"""Finds each row's rank within its group, over the whole data set.

A run is a partition's rows that share a group and a cost. The runs are sorted in four rounds, so
that no worker gets them all, even if no two rows have the same cost:

1. One worker takes a few runs from each partition, and cuts each group into ranges of cost.
2. Each partition sends its runs to their ranges, with a count of its rows in earlier ranges.
3. Each range sorts its runs, and so knows the rank of each run's first row.
4. Each partition ranks the rows of its runs, and keeps those within their group's quota.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_fmt.core.batch import Batch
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

_KEYS = np.dtype([("group", "u8"), ("cost", "f8")])
_GROUP_FIELDS = [(name, "i8") for name in ("size", "quota", "slot", "slots")]
"""A group's rows and places. Its places start at `slot`, among `slots` in all."""
_SAMPLE = np.dtype([("id", "u8"), *_KEYS.descr, ("rows", "i8")])
_RANGE = np.dtype([("id", "u8"), *_KEYS.descr, ("range", "i8"), *_GROUP_FIELDS])
"""`cost` is the lowest in the range, and `range` its number among those of all groups."""
_RUN = np.dtype([*_RANGE.descr, ("rows", "i8"), ("is_run", "?")])
"""A run, or else the count of a partition's rows that are in the group's earlier ranges."""
_STANDING = np.dtype([("id", "u8"), ("rank", "i8"), *_GROUP_FIELDS])

_SAMPLES_OF_A_PARTITION, _SAMPLES_TO_A_RANGE, _MOST_RANGES = 64, 16, 256
"""Each is for one group."""


class Ranking(Selection):
    """Keeps each group's rows of lowest cost. Rows that tie stay in their order."""

    key = "ranking"

    def mark(self, batch: Batch, groups: Any, costs: Any) -> Batch:
        """Stores the rows' groups and costs, each a value or an array, for the stage before it."""
        groups = np.broadcast_to(np.asarray(groups, np.uint64), len(batch.items))
        return batch.with_key(self.key, packed(_KEYS, groups, costs))

    def keys(self, batch: Batch) -> Entries:
        return batch.keys[self.key]

    def quotas(self, sizes: dict[int, int], tally: Tally) -> Sequence[int]:
        """Gives the number of places for each group, given each one's number of rows."""
        raise NotImplementedError

    def verdicts(self, rows: Entries, groups: NDArray[np.uint64]) -> Entries:
        """Decides on rows from their `_STANDING`."""
        is_in = rows["rank"] < rows["quota"]
        if not self.reorders:
            return dropped(rows["id"][~is_in])
        kept = rows[is_in]
        return placed(kept["id"], (kept["slot"] + kept["rank"]) / kept["slots"])

    def opening(self, entries: Entries) -> Entries:
        """Samples each group's runs. A sample counts the rows from it up to the next."""
        ordered, starts, _ = _in_runs(entries, "group", "cost")
        _, firsts, runs = np.unique(ordered["group"][starts], return_index=True, return_counts=True)
        strides = np.repeat(-(-runs // _SAMPLES_OF_A_PARTITION), runs)
        starts = starts[(np.arange(len(starts)) - np.repeat(firsts, runs)) % strides == 0]
        picked, rows = ordered[starts], np.diff(starts, append=len(ordered))
        return packed(_SAMPLE, picked["id"], picked["group"], picked["cost"], rows)

    def rounds(self) -> Sequence[Round | Visit]:
        return [
            Round(all_together, self._choose_ranges),
            Visit(_RANGE, _runs_by_range),
            Round(lambda runs, groups: runs["range"] % groups, _rank_runs),
            Visit(_STANDING, self._rank_rows),
        ]

    def _choose_ranges(self, samples: Entries, tally: Tally) -> Entries:
        """Tells each partition the ranges of each group that it has."""
        samples, starts, _ = _in_runs(samples, "group")
        sizes = np.add.reduceat(samples["rows"], starts)
        by_group = dict(zip(samples["group"][starts].tolist(), sizes.tolist(), strict=True))
        quotas = np.array(self.quotas(by_group, tally), np.int64)
        group_fields = zip(sizes, quotas, _before(quotas), strict=True)
        messages, slots, first = [], quotas.sum(), 0
        for own, fields in zip(np.split(samples, starts[1:]), group_fields, strict=True):
            stride = max(_SAMPLES_TO_A_RANGE, len(own) // _MOST_RANGES)
            bounds = np.unique(own["cost"][::stride])
            ids = one_per_partition(own["id"])
            numbers = np.tile(np.arange(len(bounds)), len(ids))
            ranges = own["group"][0], bounds[numbers], first + numbers
            messages.append(packed(_RANGE, np.repeat(ids, len(bounds)), *ranges, *fields, slots))
            first += len(bounds)
        return np.concatenate(messages)

    def _rank_rows(self, entries: Entries, standings: Entries) -> Entries:
        ordered, starts, lengths = _in_runs(entries, "group", "cost")
        rows = np.repeat(
            standings[np.searchsorted(standings["id"], ordered["id"][starts])], lengths
        )
        rows["id"] = ordered["id"]
        rows["rank"] += np.arange(len(rows)) - np.repeat(starts, lengths)
        return self.verdicts(rows, ordered["group"])


def _runs_by_range(entries: Entries, ranges: Entries) -> Entries:
    """Gives a partition's runs, and for each range the number of its rows that come before."""
    ordered, starts, lengths = _in_runs(entries, "group", "cost")
    firsts, sent = ordered[starts], []
    for (_, members), (_, of_group) in zip(
        grouped(firsts["group"]), grouped(ranges["group"]), strict=True
    ):
        runs, rows, own = firsts[members], lengths[members], ranges[of_group]
        earlier = np.r_[0, np.cumsum(rows)][np.searchsorted(runs["cost"], own["cost"])]
        placed_runs = own[np.searchsorted(own["cost"], runs["cost"], "right") - 1]
        placed_runs["id"], placed_runs["cost"] = runs["id"], runs["cost"]
        for each, counts, is_run in ((own, earlier, False), (placed_runs, rows, True)):
            sent.append(packed(_RUN, *(each[name] for name in _RANGE.names or ()), counts, is_run))
    return np.concatenate(sent)


def _rank_runs(runs: Entries, tally: Tally) -> Entries:
    runs = runs.take(np.lexsort((runs["cost"], runs["is_run"], runs["range"])))
    ranks = _before(runs["rows"])
    ranks -= ranks[np.searchsorted(runs["range"], runs["range"])]
    group_fields = (runs[name] for name, _ in _GROUP_FIELDS)
    return packed(_STANDING, runs["id"], ranks, *group_fields).compress(runs["is_run"])


def _in_runs(entries: Entries, *names: str) -> tuple[Entries, NDArray[Any], NDArray[Any]]:
    """Sorts by group and cost, and gives the start and length of each run of equal `names`."""
    ordered = entries.take(np.lexsort((entries["cost"], entries["group"])))
    is_start = np.zeros(len(ordered), bool)
    is_start[:1] = True
    for name in names:
        is_start[1:] |= ordered[name][1:] != ordered[name][:-1]
    starts = np.flatnonzero(is_start)
    return ordered, starts, np.diff(starts, append=len(ordered))


def _before(amounts: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.cumsum(amounts) - amounts)
