"""Resamples categories to a target distribution."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from beam_fmt.core.batch import Batch
from beam_fmt.core.options import Options, option
from beam_fmt.core.problems import Problem, UsageError
from beam_fmt.core.selection import Entries, dropped, placed
from beam_fmt.core.step import Step
from beam_fmt.core.tally import Tally
from beam_fmt.core.wording import listed, many
from beam_fmt.distill.faults import OverQuota, UnlistedCategory, UnusableRow
from beam_fmt.distill.ranking import Ranking
from beam_fmt.distill.stage import Amount, Key, Stage
from beam_fmt.distill.values import stringified, wrong_kind
from beam_fmt.formats.shapes.vocabulary import CATEGORY_WEIGHTS
from beam_fmt.select.hashing import mixed

_NOT_DRAWN, _UNLISTED, _BLANK = range(3)
_FIRST_LISTED = 3
"""A row's group is why it has no place, or from this number on, its place in the distribution."""


class Parameters(Options):
    category_key: Key = option(default="category", help="The key that holds a row's category.")
    target_distribution: dict[str, Amount] | None = option(
        default=None, help="A weight for each category. Default: EasyDistill's 32 categories."
    )
    seed: int = option(default=42, help="The same seed draws the same rows in the same order.")
    categories: tuple[str, ...] = option(
        default=(), help="Has no effect here: it steers EasyDistill's classifier."
    )

    def __post_init__(self) -> None:
        if self.target_distribution and not sum(self.target_distribution.values()):
            raise UsageError("target_distribution has only zeros. Give some category a weight.")


class _Draw(Ranking):
    """Draws or repeats each row by its rank in its category, so no worker sees the others."""

    reorders = True

    def __init__(self, weights: dict[str, float], given: Parameters, label: str) -> None:
        self.names, self.key_name, self.label = list(weights), given.category_key, label
        total = sum(weights.values())
        self.shares = [w / total if abs(total - 1) > 1e-6 else w for w in weights.values()]
        self.seed = np.uint64(xxhash.xxh3_64_intdigest(str(given.seed).encode()))

    def quotas(self, sizes: dict[int, int], tally: Tally) -> Sequence[int]:
        rows = sum(sizes.values())
        shares = enumerate(self.shares, _FIRST_LISTED)
        targets = {group: rows * share for group, share in shares if group in sizes}
        quotas = {group: int(target) for group, target in targets.items()}
        shortfall = max(0, rows - sum(quotas.values()))
        for group in sorted(targets, key=lambda group: quotas[group] - targets[group])[:shortfall]:
            quotas[group] += 1
        tally.count(self.label, "rows", rows)
        for group, quota in quotas.items():
            tally.count(f"{self.label} before", self.names[group - _FIRST_LISTED], sizes[group])
            tally.count(f"{self.label} after", self.names[group - _FIRST_LISTED], quota)
        return [quotas.get(group, 0) for group in sizes]

    def verdicts(self, rows: Entries, groups: NDArray[np.uint64]) -> Entries:
        # The category's places are dealt out in turn, in a random order of its rows.
        turns = _permuted(rows["rank"], rows["size"], mixed(groups + self.seed))
        copies = (rows["quota"] - turns + rows["size"] - 1) // rows["size"]
        drawn = np.repeat(rows, copies)
        deals = np.arange(len(drawn)) - np.repeat(np.cumsum(copies) - copies, copies)
        slots = drawn["slot"] + deals * drawn["size"] + np.repeat(turns, copies)
        places = _permuted(slots, drawn["slots"], np.full(len(slots), self.seed)) / drawn["slots"]
        is_out = groups < _FIRST_LISTED
        left_out = dropped(rows["id"][is_out], groups[is_out])
        return np.concatenate([placed(drawn["id"], places), left_out])

    def problem(self, reason: int) -> Problem:
        return {
            _NOT_DRAWN: OverQuota("not drawn: its category has more rows than its share"),
            _UNLISTED: UnlistedCategory(f"its `{self.key_name}` is not in target_distribution"),
            _BLANK: UnusableRow(f"`{self.key_name}` is blank"),
        }[reason]


def _permuted(numbers: NDArray[Any], sizes: NDArray[Any], seeds: NDArray[Any]) -> NDArray[np.int64]:
    """Gives where a seeded shuffle of `range(size)` puts each number, without making it.

    A Feistel network permutes a power of four. It is applied until the number is in range again.
    """
    halves = np.maximum((np.frexp(sizes)[1] + 1) // 2, 2).astype(np.uint64)
    result, pending = numbers.astype(np.int64), np.arange(len(numbers))
    while len(pending):
        bits, seed, whole = halves[pending], seeds[pending], result[pending].astype(np.uint64)
        mask = (1 << bits) - 1
        left, right = whole >> bits, whole & mask
        for turn in range(8):
            left, right = right, left ^ (mixed(seed + (right << 3) + turn) & mask)
        result[pending] = (left << bits) | right
        pending = pending[result[pending] >= sizes[pending]]
    return result


class Balance(Stage[Parameters]):
    """Sample or repeat each category's rows to reach a target distribution, and shuffle.

    The share of a category that has no rows is not given to the others, so the output can be much
    smaller than the input. Repeats are exact copies: removing duplicates afterwards undoes them.
    """

    name = "balance"
    takes = ("categorized-instruction",)
    parameters = Parameters
    changes_rows = False
    multiplies = True

    def prepare(self) -> None:
        weights = self.given.target_distribution or CATEGORY_WEIGHTS
        self.groups = {name: group for group, name in enumerate(weights, _FIRST_LISTED)}
        self.draw = _Draw(weights, self.given, self.label)

    def steps(self) -> list[Step]:
        return [self, self.draw]

    def __call__(self, batch: Batch) -> Batch:
        key = self.given.category_key
        names = [row.get(key) for row in batch.items]
        problems: dict[int, Problem] = {}
        for at in [at for at, name in enumerate(names) if type(name) is not str]:
            value, names[at] = names[at], ""
            if key not in batch.items[at]:
                problems[at] = self.lacks(batch.items[at], key)
            elif isinstance(value, list | dict):
                problems[at] = wrong_kind(key, "one name", value)
            elif value is not None:
                names[at] = stringified(value)
        self.remember(batch, "unlisted", set(names) - self.groups.keys() - {""})
        groups = [self.groups.get(name, _UNLISTED if name else _BLANK) for name in names]
        return self.draw.mark(batch, groups, 0.0).drop(problems)

    def notes(self, tally: Tally) -> Iterable[str]:
        before, after = (tally.counts.get(f"{self.label} {t}", {}) for t in ("before", "after"))
        by_change = sorted(before, key=lambda name: (-abs(after[name] - before[name]), name))
        sizes = {name: f"{name} from {before[name]:,} to {after[name]:,}" for name in by_change}
        if shrunk := listed(sizes[name] for name in sizes if after[name] < before[name]):
            yield f"{self.label} shrank {shrunk}."
        if grown := listed(sizes[name] for name in sizes if after[name] > before[name]):
            yield f"{self.label} repeated rows to grow {grown}."
        rows, kept = self.counted(tally, "rows"), sum(after.values())
        if kept < rows and (absent := [name for name in self.groups if name not in before]):
            yield (
                f"{self.label} made {many(kept)} of {rows:,}: the shares of categories with no rows"
                f" are not given to the others ({listed(absent)}). To keep the size, list only your"
                " own categories in target_distribution."
            )
        if unlisted := self.remembered(tally, "unlisted"):
            yield f"{self.label} left out categories that have no weight: {unlisted}."
