"""Implements `dedup_key`, which keeps the first row with each value."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xxhash

from beam_fmt.core import jsontext
from beam_fmt.core.batch import Batch
from beam_fmt.core.problems import Problem
from beam_fmt.core.selection import Entries
from beam_fmt.core.tally import Tally
from beam_fmt.select.comparing import FINGERPRINT
from beam_fmt.select.exact import Duplicate, ExactDuplicates

_NONE = bytes(FINGERPRINT.itemsize)


class FirstOfEach(ExactDuplicates):
    """Keeps the first row with each value of the named keys."""

    key = "dedup-key"

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names

    def mark(self, batch: Batch, values: Iterable[list[Any]]) -> Batch:
        """Keys each row by the values that the stage before gives. One with only nulls stays."""
        digests = [
            xxhash.xxh3_128_digest(jsontext.encode_sorted(each))
            if each.count(None) < len(each)
            else _NONE
            for each in values
        ]
        return batch.with_key(self.key, np.frombuffer(b"".join(digests), FINGERPRINT))

    def keys(self, batch: Batch) -> Entries:
        return batch.keys[self.key]

    def problem(self, reason: int) -> Problem:
        return Duplicate(f"has the same {' and '.join(self.names)} as")

    def notes(self, tally: Tally) -> Iterable[str]:
        return ()
