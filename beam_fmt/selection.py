"""Steps that need the whole data set. They decide on packed keys, and never see the text again."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_fmt.batch import Batch, Drop, Step
from beam_fmt.problems import Problem
from beam_fmt.tally import Tally

Entries = NDArray[np.void]
"""A structured array. Its `id` rises with the rows' current order, and has no other meaning."""

VERDICT = np.dtype(
    [("id", "u8"), ("place", "f8"), ("reason", "u1"), ("of", "i8"), ("similarity", "f4")]
)


class Round(NamedTuple):
    """One exchange between workers."""

    route: Callable[[Entries, int], NDArray[Any]]
    """A group number for each entry, given a good number of groups for this much data."""
    decide: Callable[[Entries, Tally], Entries]
    """Takes one whole group, sorted by id. Gives the next round's entries, or at last verdicts."""


class Selection(Step):
    """In the pass over the rows it stores `keys`. Once all are in, its `rounds` give verdicts.

    The first round's entries have `id`, `position` and the fields of the keys. The result must not
    depend on the number of groups.
    """

    key: str
    """A name of its own for the stored keys."""
    reorders: bool = False
    """If so, the output is the rows that `placed` verdicts name, and the rest go with reason 0.
    If not, rows stay where they are, less those that `dropped` verdicts name."""

    def __call__(self, batch: Batch) -> Batch:
        return batch.with_key(self.key, self.keys(batch))

    def keys(self, batch: Batch) -> Entries:
        raise NotImplementedError

    def rounds(self) -> Sequence[Round]:
        raise NotImplementedError

    def problem(self, reason: int) -> Problem:
        raise NotImplementedError

    def entries(self, keys: Entries, ids: NDArray[Any], positions: NDArray[Any]) -> Entries:
        entries = np.empty(len(keys), [("id", "u8"), ("position", "i8"), *keys.dtype.descr])
        entries["id"], entries["position"] = ids, positions
        for name in keys.dtype.names or ():
            entries[name] = keys[name]
        return entries

    def drops(self, verdicts: Entries, positions: NDArray[Any]) -> list[Drop]:
        problems = {reason: self.problem(reason) for reason in set(verdicts["reason"].tolist())}
        facts = {reason: (p.outcome, p.code, str(p), b"") for reason, p in problems.items()}
        columns = (verdicts[name].tolist() for name in ("reason", "of", "similarity"))
        return [
            Drop(position, *facts[reason], of, similarity)
            for position, reason, of, similarity in zip(positions.tolist(), *columns, strict=True)
        ]


def all_together(entries: Entries, groups: int) -> NDArray[Any]:
    return np.zeros(len(entries), np.int64)


def dropped(ids: NDArray[Any], reason: Any = 0, of: Any = -1, similarity: Any = 1.0) -> Entries:
    """Verdicts that leave rows out. `of` is the position of the row that each one matched."""
    verdicts = np.empty(len(ids), VERDICT)
    verdicts["id"], verdicts["place"] = ids, np.nan
    verdicts["reason"], verdicts["of"], verdicts["similarity"] = reason, of, similarity
    return verdicts


def placed(ids: NDArray[Any], places: NDArray[Any] | None = None) -> Entries:
    """Verdicts that order rows by `places`, spread evenly over [0, 1), or else as they are given.

    An id that is given twice is written twice.
    """
    verdicts = dropped(ids)
    verdicts["place"] = np.arange(len(ids)) / max(len(ids), 1) if places is None else places
    return verdicts
