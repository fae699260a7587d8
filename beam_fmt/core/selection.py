"""Selections are the steps that need the whole data set, such as de-duplicating and shuffling.

Each stores a small key for every row. Workers then exchange arrays of keys in a few rounds, which
end in verdicts on the rows. `scatter` and `decide` run those rounds, wherever the rows are kept.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from beam_fmt.core.batch import Batch, Drop
from beam_fmt.core.problems import Problem
from beam_fmt.core.step import Keying
from beam_fmt.core.tally import Tally

Entries = NDArray[np.void]
"""A structured array. Its `id` rises with the rows' current order, and depends on the blocks."""

ROW_BITS = 28
"""An id is the number of a partition (some consecutive rows), then this many bits for the row."""
REFERENCE = np.uint64(2**64 - 1)
"""The id of each row of a selection's `references`."""

TEXTS = "texts"
"""The name in `batch.keys` of each row's bytes, for a selection that reads texts again."""

VERDICT = np.dtype(
    [("id", "u8"), ("place", "f8"), ("reason", "u1"), ("of", "i8"), ("similarity", "f4")]
)


class Round(NamedTuple):
    """A round shuffles related entries into groups, and calls a function on each group."""

    route: Callable[[Entries, int], NDArray[Any]]
    """A group number for each entry, given a good number of groups for this much data."""
    decide: Callable[[Entries, Tally], Entries]
    """Takes one whole group, sorted by id. Gives the next round's entries, or at last verdicts."""


class Visit(NamedTuple):
    """A visit is a round whose groups are the partitions, so it can read the keys stored there."""

    receives: np.dtype[np.void]
    """The type of the entries that it takes. Each goes to the partition that holds its id."""
    decide: Callable[..., Entries]
    """Takes the entries of all the partition's rows, and those received (perhaps none) by id."""
    reads_texts: bool = False
    """If so, `decide` also takes the partition's `StoredKeys.texts`."""


class StoredKeys(Protocol):
    """Gives what a selection stored for the rows of one partition, in files or in memory."""

    def entries(self) -> Entries:
        """Gives an entry for each row."""

    def texts(self, rows: NDArray[np.intp]) -> Sequence[bytes]:
        """Gives what is stored under `TEXTS` for these rows, which must be in rising order."""


class Selection(Keying):
    """Stores `keys` for each row. Once all are in, its `rounds` give the verdicts.

    The first round's entries have `id`, `position` and the fields of the keys. The result must not
    depend on the number of groups.
    """

    reorders: bool = False
    """If so, the output is the rows that `placed` verdicts name, and the rest go with reason 0.
    If not, rows stay where they are, less those that `dropped` verdicts name."""
    repeats: bool = False
    """For one that does not reorder: each of its `placed` verdicts writes a row once more."""
    consults: tuple[str, ...] = ()
    """Keys that other steps of its pass store, which become fields of its entries."""
    reads_places: bool = False
    """If so, its entries have `place`: the row's line, counted through all its input's files."""
    references: tuple[str, ...] = ()
    """Other data sets, whose rows join the first round but are neither counted nor written."""

    def rounds(self) -> Sequence[Round | Visit]:
        """Lists the rounds in order. The last one gives verdicts."""
        raise NotImplementedError

    def opening(self, entries: Entries) -> Entries:
        """Gives what one partition sends to the first round: by default, all its entries."""
        return entries

    def reference_keys(self, rows: Batch) -> tuple[Entries, Sequence[int]]:
        """Gives keys and positions for a batch of `references`. Unreadable rows become drops."""
        raise NotImplementedError

    def problem(self, reason: int) -> Problem:
        """Gives the problem of a row that is dropped for this reason."""
        raise NotImplementedError

    def entries(self, keys: Entries, ids: NDArray[Any], positions: NDArray[Any]) -> Entries:
        """Joins each row's id, position and keys into one entry."""
        entries = np.empty(len(keys), [("id", "u8"), ("position", "i8"), *keys.dtype.descr])
        entries["id"], entries["position"] = ids, positions
        for name in keys.dtype.names or ():
            entries[name] = keys[name]
        return entries

    def drops(self, verdicts: Entries, positions: NDArray[Any]) -> list[Drop]:
        """Turns the verdicts that leave rows out into drops, given those rows' positions."""
        problems = {reason: self.problem(reason) for reason in set(verdicts["reason"].tolist())}
        facts = {reason: (p.outcome, p.code, str(p), b"") for reason, p in problems.items()}
        columns = (verdicts[name].tolist() for name in ("reason", "of", "similarity"))
        return [
            Drop(position, *facts[reason], of, similarity)
            for position, reason, of, similarity in zip(positions.tolist(), *columns, strict=True)
        ]


def scatter(selection: Selection, entries: Entries, groups: int) -> list[tuple[int, Entries]]:
    """Gives what one partition sends to the first round, keyed by group."""
    return _routed(selection.rounds()[0], selection.opening(entries), groups)


def decide(
    selection: Selection,
    round_number: int,
    received: Sequence[Entries],
    stored: StoredKeys | None,
    groups: int,
    tally: Tally,
) -> list[tuple[int, Entries]]:
    """Runs one group of one round, and keys the results for the next.

    `stored` is needed for a `Visit`, and is None there if the partition has no rows.
    """
    this, following = selection.rounds()[round_number], round_after(selection, round_number)
    if isinstance(this, Round):
        return _routed(following, this.decide(joined(received), tally), groups) if received else []
    if stored is None:
        return []
    texts = [stored.texts] if this.reads_texts else []
    results = this.decide(stored.entries(), joined(received, this.receives), *texts)
    return _routed(following, results, groups)


def round_after(selection: Selection, round_number: int) -> Round | Visit | None:
    """Gives the next round, or None after the last."""
    return next(iter(selection.rounds()[round_number + 1 :]), None)


def partition_of(ids: NDArray[Any]) -> NDArray[Any]:
    """Gives the number of each row's partition."""
    return np.asarray(ids >> np.uint64(ROW_BITS))


def one_per_partition(ids: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Gives the first id of each partition, to which a message for that partition can be sent."""
    return ids[np.unique(partition_of(ids), return_index=True)[1]]


def row_of(ids: NDArray[Any]) -> NDArray[np.intp]:
    """Gives each row's index within its partition."""
    return np.asarray(ids & np.uint64((1 << ROW_BITS) - 1), np.intp)


def ids_of(partition: int, rows: int) -> NDArray[np.uint64]:
    """Gives the ids of all the rows of a partition."""
    return np.arange(rows, dtype=np.uint64) + np.uint64(partition << ROW_BITS)


def packed(kind: np.dtype[np.void], *columns: Any) -> Entries:
    """Makes entries from a value or an array for each field. The first is an array."""
    entries = np.empty(len(columns[0]), kind)
    for name, column in zip(kind.names or (), columns, strict=True):
        entries[name] = column
    return entries


def grouped(numbers: NDArray[Any]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Yields each distinct number, with the indexes at which it occurs."""
    order = np.argsort(numbers, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
        if len(members):
            yield int(numbers[members[0]]), members


def _routed(to: Round | Visit | None, entries: Entries, groups: int) -> list[tuple[int, Any]]:
    """Keys entries by their group in a round. Verdicts go to no round, and are by partition."""
    if not len(entries):
        return []
    numbers = to.route(entries, groups) if isinstance(to, Round) else partition_of(entries["id"])
    return [(number, entries.take(members)) for number, members in grouped(numbers)]


def joined(parts: Sequence[Entries], kind: np.dtype[np.void] | None = None) -> Entries:
    """Joins what a group received, sorted by id. `kind` is needed if that may be nothing."""
    entries = np.concatenate(parts) if parts else np.empty(0, kind)
    return entries.take(np.argsort(entries["id"], kind="stable"))


def all_together(entries: Entries, groups: int) -> NDArray[Any]:
    """Routes every entry to one group."""
    return np.zeros(len(entries), np.int64)


def dropped(ids: NDArray[Any], reason: Any = 0, of: Any = -1, similarity: Any = 1.0) -> Entries:
    """Makes verdicts that leave rows out. `of` is the position of the row that each matched."""
    return packed(VERDICT, ids, np.nan, reason, of, similarity)


def placed(ids: NDArray[Any], places: NDArray[Any] | None = None) -> Entries:
    """Makes verdicts that order rows by `places`, spread over [0, 1), or else as they are given.

    An id that is given twice is written twice.
    """
    verdicts = dropped(ids)
    verdicts["place"] = np.arange(len(ids)) / max(len(ids), 1) if places is None else places
    return verdicts
