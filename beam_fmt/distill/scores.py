"""Reads a judge's scores as numbers, a whole column at a time, and says why a row fails on them."""

import contextlib
import difflib
import functools
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from beam_fmt.core import jsontext
from beam_fmt.core.batch import Batch
from beam_fmt.core.jsontext import Row
from beam_fmt.core.problems import Problem
from beam_fmt.distill.faults import BelowThreshold, NotScored, UnusableRow
from beam_fmt.distill.stage import P, Stage
from beam_fmt.distill.values import wrong_kind
from beam_fmt.formats.shapes.cells import is_from_table, typed
from beam_fmt.formats.shapes.vocabulary import METRICS

Scores = NDArray[np.float64]
"""NaN stands for a score that is absent or null, and infinity for one that is no number."""

_PLAIN = {int, float, bool, type(None), jsontext.SpelledFloat}


def _as_number(value: Any) -> float:
    """Converts a value as `Scores` holds it. True is 1, and "7" is 7."""
    if value is None:
        return math.nan
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return math.inf
    return number if math.isfinite(number) else math.inf


def column(batch: Batch, key: str) -> Scores:
    """Returns each row's score under `key`."""
    values = [row.get(key) for row in batch.items]
    scores = None
    if set(map(type, values)) <= _PLAIN:
        with contextlib.suppress(OverflowError):
            scores = np.array(values, np.float64)
    if scores is None:
        scores = np.array(list(map(_as_number, values)))
        for at in where(np.isinf(scores)):
            if is_from_table(batch, at):
                scores[at] = _as_number(typed(values[at]))
    for at in where(np.isnan(scores)):
        if key in batch.items[at] and _was_nan(batch.originals[at], key):
            scores[at] = math.inf
    return scores


def _was_nan(original: bytes, key: str) -> bool:
    """Tells whether a null was a bare NaN in the input, which must not pass as a missing score."""
    return b"NaN" in original and bool(
        re.search(re.escape(jsontext.encode(key)) + rb"\s*:\s*NaN", original)
    )


def where(mask: NDArray[np.bool_]) -> list[int]:
    """Returns the indexes at which a mask is true."""
    indexes: list[int] = mask.nonzero()[0].tolist()
    return indexes


def not_numbers(batch: Batch, key: str, scores: Scores) -> dict[int, Problem]:
    """Returns a problem for each row whose score under `key` is no number."""
    return {
        at: UnusableRow(f"`{key}` must be a number, not NaN")
        if (value := batch.items[at][key]) is None
        else wrong_kind(key, "a number", value)
        for at in where(np.isinf(scores))
    }


@functools.lru_cache(1024, typed=True)
def below(metric: str, score: float, least: float | bool) -> BelowThreshold:
    """Returns the problem of a score that is under its threshold."""
    if least is True and not score:
        return BelowThreshold(f"`{metric}` is false")
    return BelowThreshold(f"`{metric}` is {score:.15g}, under {least:.15g}")


class ScoredStage(Stage[P]):
    """Selects by a judge's scores."""

    judged_by: ClassVar[Iterable[str]]
    """A row with none of these, nor any score that is asked for, has never met the judge."""

    def unscored(self, row: Row, missing: Sequence[str], asked: Iterable[str] = ()) -> Problem:
        """Gives the problem of a row that lacks scores: `WrongShape` if it was never judged."""
        reason = _no_score(tuple(missing), tuple(row))
        if row.keys().isdisjoint(self.judged_by) and row.keys().isdisjoint((*missing, *asked)):
            return self.wrong_shape(row, reason)
        return NotScored(reason)


@functools.lru_cache(256)
def _no_score(missing: tuple[str, ...], keys: tuple[str, ...]) -> str:
    close = [] if missing[0] in METRICS else difflib.get_close_matches(missing[0], keys, 1, 0.8)
    hint = f". Did you mean `{close[0]}`?" if close and missing[0] not in keys else ""
    return f"there is no score under {' or '.join(f'`{key}`' for key in missing)}{hint}"
