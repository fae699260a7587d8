"""Keeps apart the types of row in one format that its trainer cannot load together."""

from collections.abc import Sequence

import numpy as np

from beam_fmt.core.batch import Batch
from beam_fmt.core.problems import Problem
from beam_fmt.core.selection import Entries, Round, Selection, Visit, all_together, dropped, packed
from beam_fmt.core.tally import Tally
from beam_fmt.formats import find_target

_FIRST_TYPE = np.dtype([("id", "u8"), ("type", "u1")])


class MixedLayout(Problem):
    """TRL loads one type of row at a time, and other rows are whole conversations.

    This row is only a prompt, or trains only on its last answer.

    Fix: write prompts on their own with `--task prompt`. `--to trl-completion` writes every SFT row
    as a prompt and a completion, and `--allow-loss weights` every one as a conversation.
    """


class OneDatasetType(Selection):
    """Keeps the rows of the first of `Format.dataset_type`'s types, and rejects the others."""

    key = "dataset-type"
    fast_path = True

    def __init__(self, target: str) -> None:
        self.target = target

    def keys(self, batch: Batch) -> Entries:
        type_of = find_target(self.target).dataset_type
        assert type_of
        return np.array([type_of(record.outline) for record in batch.items], [("type", "u1")])

    def opening(self, entries: Entries) -> Entries:
        """Sends only one row of a partition, of the first type that it has."""
        return entries[[np.argmin(entries["type"])]]

    def rounds(self) -> Sequence[Round | Visit]:
        return [Round(all_together, _first_type), Visit(_FIRST_TYPE, _drop_later_types)]

    def problem(self, reason: int) -> Problem:
        kind = "trains only on its last answer" if reason == 1 else "is only a prompt"
        return MixedLayout(f"it {kind}, unlike other rows; see `beam-fmt rules mixed-layout`")


def _first_type(entries: Entries, tally: Tally) -> Entries:
    return packed(_FIRST_TYPE, entries["id"], entries["type"].min())


def _drop_later_types(entries: Entries, first: Entries) -> Entries:
    later = entries[entries["type"] > first["type"][0]]
    return dropped(later["id"], later["type"])
