"""Scores as numbers, a whole column at a time."""

import contextlib
import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_fmt import jsontext
from beam_fmt.batch import Batch
from beam_fmt.distill.cells import is_from_table, typed
from beam_fmt.distill.faults import UnusableRow
from beam_fmt.distill.shape import shown

Scores = NDArray[np.float64]
"""NaN stands for a score that is absent or null, and infinity for one that is no number."""

_PLAIN = {int, float, bool, type(None), jsontext.SpelledFloat}


def as_number(value: Any) -> float:
    """True is 1, and "7" is 7."""
    if value is None:
        return math.nan
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return math.inf
    return number if math.isfinite(number) else math.inf


def column(batch: Batch, key: str) -> Scores:
    values = [row.get(key) for row in batch.items]
    scores = None
    if set(map(type, values)) <= _PLAIN:
        with contextlib.suppress(OverflowError):
            scores = np.array(values, np.float64)
    if scores is None:
        scores = np.array(list(map(as_number, values)))
        for at in where(np.isinf(scores)):
            if is_from_table(batch, at):
                scores[at] = as_number(typed(values[at]))
    for at in where(np.isnan(scores)):
        if key in batch.items[at] and _was_nan(batch.originals[at], key):
            scores[at] = math.inf
    return scores


def _was_nan(original: bytes, key: str) -> bool:
    """A bare NaN was read as null, but must not pass for a score that is merely missing."""
    return b"NaN" in original and bool(
        re.search(re.escape(jsontext.encode(key)) + rb"\s*:\s*NaN", original)
    )


def not_a_number(value: Any, key: str) -> UnusableRow:
    return UnusableRow(f"`{key}` must be a number, not {'NaN' if value is None else shown(value)}")


def where(mask: NDArray[np.bool_]) -> list[int]:
    indexes: list[int] = np.flatnonzero(mask).tolist()
    return indexes
