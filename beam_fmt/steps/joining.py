"""The steps that join rows of one turn each into conversations, before anything else is done.

`GatherTurns` moves each conversation's rows together, by exchanging only hashes, which are shared
out among the workers by the conversation's id. `JoinTurns` then reads the rows in the next pass, so
it never holds more than a batch and one conversation.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from beam_fmt.core.batch import Batch, Origin
from beam_fmt.core.jsontext import Row
from beam_fmt.core.numbering import Numbering
from beam_fmt.core.problems import Problem
from beam_fmt.core.selection import Entries, Round, Visit, dropped, packed, placed
from beam_fmt.core.step import Step
from beam_fmt.core.tally import Tally
from beam_fmt.formats.layouts.turn_rows import TurnColumns, turn_columns
from beam_fmt.formats.read.faults import LoneTurn
from beam_fmt.steps.gate import FindFaults
from beam_fmt.steps.parse import Parse

MOST_TURNS = 10_000
_LINK = np.dtype([("scope", "u8"), ("own", "u8"), ("parent", "u8")])
"""A row hangs on the first row of its `scope` whose `own` is its `parent`, unless that is 0."""
_KEYS = np.dtype([("pool", "u4"), *_LINK.descr])
"""All rows are numbered in one pool."""
_PLACED_LINK = np.dtype([("id", "u8"), ("place", "f8"), *_LINK.descr])
_PLACES = 2**32
"""Places are multiples of one over this, so no partition ends between a root and its replies."""


class JoinedTurn(Problem):
    """The row is one turn, and was written as a part of the conversation that another row starts.

    Fix: none is needed.
    """

    outcome = "filtered"


class OtherBranch(Problem):
    """The row is a turn in a tree of replies, but not on the path of the best replies.

    Fix: none is needed.
    """

    outcome = "filtered"


def joining_stages(steps: Sequence[Step], first_row: Callable[[], Row]) -> list[list[Step]]:
    """Gives the stages that must come before `steps`, if the input has one turn to a row."""
    parse = next((step for step in steps if isinstance(step, Parse | FindFaults)), None)
    if not isinstance(parse, Parse) or parse.forced:
        return []
    columns = turn_columns(first_row(), parse.options.group_by, parse.renames)
    return [[GatherTurns(columns)], [JoinTurns(columns)]] if columns else []


class GatherTurns(Numbering):
    """Puts the rows of each conversation next to one another, where its first row was."""

    key = "turn-links"
    reorders = True

    def __init__(self, columns: TurnColumns) -> None:
        self.columns = columns

    def keys(self, batch: Batch) -> Entries:
        pairs = zip(batch.items, batch.origins, strict=True)
        return np.array([(0, *self._link(row, origin)) for row, origin in pairs], _KEYS)

    def _link(self, row: Row, origin: Origin) -> tuple[int, int, int]:
        columns = self.columns
        if not columns.is_turn(row):
            return 0, 0, 0
        scope = _hash(_scope(columns, row, origin))
        if not columns.parent:
            return scope, scope, scope
        own, parent = str(row[columns.own_id or ""]), columns.parent_of(row)
        return scope, _hash((scope, own)), 0 if parent is None else _hash((scope, parent))

    def rounds(self) -> Sequence[Round | Visit]:
        return [*super().rounds(), Round(_by_scope, self._place)]

    def decide(self, rows: Entries, numbers: NDArray[Any], total: int) -> Entries:
        """Gives each row's link, with the place that the row has now among all rows."""
        places = np.floor(numbers / total * _PLACES) / _PLACES
        return packed(_PLACED_LINK, rows["id"], places, *(rows[name] for name in _LINK.names or ()))

    def _place(self, entries: Entries, tally: Tally) -> Entries:
        roots = self._roots(entries)
        is_kept = (roots >= 0) & (np.bincount(roots + 1)[roots + 1] <= MOST_TURNS)
        is_reply = roots != np.arange(len(roots))
        places = entries["place"][roots[is_kept]] + is_reply[is_kept] * 2.0**-53
        lost = dropped(entries["id"][~is_kept], roots[~is_kept] >= 0)
        return np.concatenate([placed(entries["id"][is_kept], places), lost])

    def _roots(self, entries: Entries) -> NDArray[np.intp]:
        """Gives the index of each row's first turn, or -1 if its links lead to none."""
        names, firsts = np.unique(entries["own"], return_index=True)
        found = np.minimum(names.searchsorted(entries["parent"]), len(names) - 1)
        is_linked = (entries["parent"] != 0) & (names[found] == entries["parent"])
        above = np.where(is_linked, firsts[found], np.arange(len(entries)))
        for _ in range(len(entries).bit_length()):
            above = above[above]
        is_root = (entries["parent"][above] == 0) | (self.columns.parent is None)
        return np.where(is_root, above, -1)

    def problem(self, reason: int) -> Problem:
        if reason:
            return LoneTurn(f"its conversation has over {MOST_TURNS:,} rows. Check --group-by")
        return LoneTurn("its links lead to no first turn. Add the rows that it replies to")

    def within(self, batch: Batch) -> Batch:
        """Gathers the rows of one batch alone, as of a sample, and leaves out those it cannot."""
        ids = np.arange(len(batch.items), dtype=np.uint64)
        entries = self.entries(self.keys(batch), ids, ids)
        verdicts = self._place(self.decide(entries, ids, len(ids)), batch.tally)
        kept = verdicts[~np.isnan(verdicts["place"])]
        return batch.take(kept["id"][np.argsort(kept["place"], kind="stable")].tolist())


class JoinTurns(Step):
    """Makes one row of each conversation that `GatherTurns` has brought together."""

    def __init__(self, columns: TurnColumns) -> None:
        self.columns = columns

    def whole_rows(self, batch: Batch) -> int:
        return self._starts(batch)[-1]

    def _starts(self, batch: Batch) -> list[int]:
        columns, starts, last = self.columns, [0], None
        for at, (row, origin) in enumerate(zip(batch.items, batch.origins, strict=True)):
            scope = _scope(columns, row, origin) if columns.is_turn(row) else None
            is_root = columns.parent and columns.parent_of(row) is None
            if at and (scope is None or scope != last or is_root):
                starts.append(at)
            last = scope
        return starts

    def __call__(self, batch: Batch) -> Batch:
        rows = list(batch.items)
        problems: dict[int, Problem] = {}
        joined, other = JoinedTurn("joined to its first turn"), OtherBranch("not a best reply")
        for start, end in pairwise([*self._starts(batch), len(rows)]):
            if not self.columns.is_turn(rows[start]):
                continue
            if end - start == 1:
                problems[start] = LoneTurn("no other row is of its conversation. Remove the row")
                continue
            rows[start], used = self.columns.conversation(rows[start:end])
            problems |= dict.fromkeys(range(start + 1, end), other)
            problems |= {start + at: joined for at in used if at}
            batch.tally.count("layouts", "turn-rows")
        return batch.with_items(rows).drop(problems)


def _by_scope(links: Entries, groups: int) -> NDArray[Any]:
    """A row that is no turn has no scope, and may go to any group."""
    return np.where(links["scope"], links["scope"], links["id"]) % np.uint64(groups)


def _scope(columns: TurnColumns, row: Row, origin: Origin) -> tuple[Any, ...]:
    """Each input or split may number its conversations afresh, so their ids are kept apart."""
    return origin.input, origin.split, str(row.get(columns.group or ""))


def _hash(value: object) -> int:
    return xxhash.xxh3_64_intdigest(ascii(value).encode()) or 1
