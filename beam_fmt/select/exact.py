"""Finds rows with equal fingerprints, for --dedupe exact, --dedupe normalized and --exclude.

A partition sends each fingerprint once, and passes the answer on to all its rows that have it.
However many copies a row has, no group therefore gets more of them than there are partitions.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_fmt.core.batch import Batch
from beam_fmt.core.problems import Problem
from beam_fmt.core.selection import (
    REFERENCE,
    Entries,
    Round,
    Selection,
    Visit,
    dropped,
    packed,
    row_of,
)
from beam_fmt.core.step import Step, run_steps
from beam_fmt.core.tally import Tally
from beam_fmt.inputs.references import UnreadableReference
from beam_fmt.model.record import Record
from beam_fmt.select.columns import column_values
from beam_fmt.select.comparing import PROMPT, Comparison, fingerprints_of
from beam_fmt.select.hashing import earliest, is_first

_MATCH = np.dtype([("id", "u8"), ("of", "i8")])


class Duplicate(Problem):
    """The row has the same conversation as an earlier row.

    Format, key order, escapes, call ids and carried columns play no part.

    Fix: nothing is wrong with the row. To keep repeats, leave out --dedupe.
    """

    outcome = "duplicates"


class Excluded(Problem):
    """The row is already in a data set that --exclude names.

    Fix: nothing is wrong with the row. To keep it, leave out --exclude.
    """

    outcome = "filtered"


class _ByFingerprint(Selection):
    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.fast_path = comparison.on in (None, PROMPT) and not comparison.normalizes

    def keys(self, batch: Batch) -> Entries:
        return self.comparison.fingerprints(batch)

    def excerpt(self, record: Record) -> bytes:
        return self.comparison.describe(record)

    def from_excerpts(self, excerpts: Iterable[bytes]) -> Entries:
        return fingerprints_of(excerpts)

    def opening(self, entries: Entries) -> Entries:
        return entries.compress(is_first(entries["high"], entries["low"]) & _has_key(entries))

    def notes(self, tally: Tally) -> Iterable[str]:
        return self.comparison.notes(tally)


class ExactDuplicates(_ByFingerprint):
    """Keeps the first of the rows that have the same fingerprint."""

    key = "fingerprint"

    def rounds(self) -> Sequence[Round | Visit]:
        return [Round(_by_fingerprint, _later_copies), Visit(_MATCH, _drop_copies)]

    def problem(self, reason: int) -> Problem:
        on = self.comparison.on
        return Duplicate(f"has the same {on} as" if on else "is the same as")


class Exclude(_ByFingerprint):
    """Leaves out the rows whose fingerprint occurs in other data sets."""

    key = "excluded"

    def __init__(
        self,
        comparison: Comparison,
        paths: tuple[str, ...],
        reading: list[Step],
        changes: list[list[Step]],
    ) -> None:
        """Takes the steps that read the other sets, and those that change this run's own rows."""
        super().__init__(comparison)
        self.references, self.reading, self.changes = paths, reading, changes

    def reference_keys(self, rows: Batch) -> tuple[Entries, Sequence[int]]:
        """Keys each row as it is and after each change, since it may be a source or a result."""
        records = run_steps(self.reading, rows)
        keys, positions = [self.keys(records)], list(records.positions)
        # A row that a change refuses was still readable, so it must not join the batch's drops.
        records = dataclasses.replace(records, drops=[])
        for steps in self.changes:
            records = run_steps(steps, records)
            keys.append(self.keys(records))
            positions += records.positions
        every, places = np.concatenate(keys), np.array(positions, np.int64)
        order = np.argsort(places, kind="stable")
        order = order[is_first(every["high"][order], every["low"][order])]
        return every.take(order), places[order].tolist()

    def rounds(self) -> Sequence[Round | Visit]:
        return [Round(_by_fingerprint, _known_elsewhere), Visit(_MATCH, _drop_known)]

    def problem(self, reason: int) -> Problem:
        return Excluded("is already in")


class OnlyColumn(Step):
    """Reads rows of which only one column is compared, so that a bare list of ids will do."""

    def __init__(self, column: str) -> None:
        self.column = column

    def __call__(self, batch: Batch) -> Batch:
        records = batch.map(lambda row: Record([], row))
        values = column_values(records, self.column)
        missing = UnreadableReference(f"it has no `{self.column}`")
        return records.drop({at: missing for at, value in enumerate(values) if value is None})


def _has_key(entries: Entries) -> NDArray[np.bool_]:
    return np.asarray((entries["high"] | entries["low"]) != 0)


def _by_fingerprint(entries: Entries, groups: int) -> NDArray[Any]:
    return np.asarray(entries["low"] % np.uint64(groups), np.uint16)


def _later_copies(entries: Entries, tally: Tally) -> Entries:
    first = earliest(entries["high"], entries["low"])
    later = np.flatnonzero(first != np.arange(len(entries)))
    return packed(_MATCH, entries["id"][later], entries["position"][first[later]])


def _known_elsewhere(entries: Entries, tally: Tally) -> Entries:
    is_reference = entries["id"] == REFERENCE
    references = entries.compress(is_reference)
    references = references.take(np.argsort(references["position"]))
    entries = np.concatenate([references, entries.compress(~is_reference)])
    first = earliest(entries["high"], entries["low"])
    known = np.flatnonzero((first < len(references)) & (entries["id"] != REFERENCE))
    return packed(_MATCH, entries["id"][known], entries["position"][first[known]])


def _answers(own: Entries, matches: Entries) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """Gives each row's first copy in this partition, and what that matched elsewhere, or -1."""
    first = earliest(own["high"], own["low"])
    of = np.full(len(own), -1, np.int64)
    of[row_of(matches["id"])] = matches["of"]
    return first, of[first]


def _drop_copies(own: Entries, matches: Entries) -> Entries:
    first, of = _answers(own, matches)
    going = np.flatnonzero(((of >= 0) | (first != np.arange(len(own)))) & _has_key(own))
    return dropped(own["id"][going], of=np.where(of >= 0, of, own["position"][first])[going])


def _drop_known(own: Entries, matches: Entries) -> Entries:
    _, of = _answers(own, matches)
    return dropped(own["id"][of >= 0], of=of[of >= 0])
