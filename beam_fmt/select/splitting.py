"""Gives each row its split: the one that its file is of, or with --split by its first prompt."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from beam_fmt.core import jsontext
from beam_fmt.core.batch import Batch
from beam_fmt.core.step import Keying
from beam_fmt.core.tally import Tally
from beam_fmt.inputs.split_names import TRAIN
from beam_fmt.model.equality import plain_turn
from beam_fmt.model.record import USER, Record
from beam_fmt.select.comparing import without_placeholders
from beam_fmt.select.hashing import fractions
from beam_fmt.select.words import normalized


class _Splitting(Keying):
    key = "split"
    fast_path = True
    remedy: str
    """What is said of splits that got no row."""

    def notes(self, tally: Tally) -> Iterable[str]:
        rows = tally.counts.get("splits")
        if rows is None:
            return
        yield "Rows by split: " + ", ".join(f"{s} {rows.get(s, 0):,}" for s in self.splits) + "."
        if empty := [name for name in self.splits if name not in rows]:
            yield self.remedy.format(", ".join(empty))


class KeepSplits(_Splitting):
    """Assigns each row to the split that its file is of."""

    remedy = "No row of {} was kept, so the output lacks that split."

    def __init__(self, splits: tuple[str, ...]) -> None:
        self.splits = splits

    def keys(self, batch: Batch) -> NDArray[Any]:
        numbers = {name: number for number, name in enumerate(self.splits)}
        return np.array([numbers[each.split or TRAIN] for each in batch.origins], np.uint16)


class Split(_Splitting):
    """Assigns each row to a split, by a hash of its first user turn and nothing else."""

    fast_path = True
    remedy = "No prompt fell to {}. Raise its share, or add more prompts."

    def __init__(self, shares: dict[str, float]) -> None:
        self.splits = tuple(shares)
        self.bounds = np.cumsum(list(shares.values()))[:-1].tolist()

    def excerpt(self, record: Record) -> bytes:
        turns = record.all_turns
        first = plain_turn(next((turn for turn in turns if turn.role == USER), turns[-1]))
        return jsontext.encode((without_placeholders(first), first.media))

    def from_excerpts(self, excerpts: Iterable[bytes]) -> NDArray[Any]:
        prompts = ((normalized(text), media) for text, media in map(jsontext.decode_own, excerpts))
        texts = map(jsontext.encode, prompts)
        hashes = np.fromiter(map(xxhash.xxh3_64_intdigest, texts), np.uint64)
        return np.searchsorted(self.bounds, fractions(hashes), "right").astype(np.uint16)
