"""Resampling categories to a target distribution."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from beam_fmt import jsontext
from beam_fmt.batch import Batch, Step
from beam_fmt.distill.faults import OverQuota, UnlistedCategory, UnusableRow
from beam_fmt.distill.ranking import Ranking
from beam_fmt.distill.shape import shown
from beam_fmt.distill.stage import Amount, Key, Stage, listed, many
from beam_fmt.merge.hashing import mixed
from beam_fmt.options import Options, option
from beam_fmt.problems import Problem, UsageError
from beam_fmt.selection import Entries, dropped, placed
from beam_fmt.tally import Tally

_CATEGORIES = (
    *("Math", "Code Generation", "Writing", "Computer Science", "Reasoning", "Complex Format"),
    *("Code Debug", "Common-Sense", "Counterfactual", "Multilingual", "Roleplay", "Biology"),
    *("Technology", "Ethics", "Sport", "Law", "Medicine", "Literature", "Entertainment", "Art"),
    *("Music", "Toxicity", "Economy", "Physics", "History", "Chemistry", "Philosophy", "Health"),
    *("Ecology", "Grammar", "Paraphrase", "Others"),
)
_USUAL_WEIGHTS = dict.fromkeys(_CATEGORIES, 0.017) | {
    "Math": 0.167,
    "Reasoning": 0.167,
    "Code Generation": 0.083,
    "Code Debug": 0.083,
    "Others": 0.041,
}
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
    """A row's fate follows from its rank in its category, so no worker needs to see the others."""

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
    """Where a seeded shuffle of `range(size)` puts each number, without making that shuffle.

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

    def prepare(self) -> None:
        weights = self.given.target_distribution or _USUAL_WEIGHTS
        self.groups = {name: group for group, name in enumerate(weights, _FIRST_LISTED)}
        self.draw = _Draw(weights, self.given, self.label)

    @property
    def multiplies(self) -> bool:
        return True

    def steps(self) -> list[Step]:
        return [self, self.draw]

    def __call__(self, batch: Batch) -> Batch:
        key, known = self.given.category_key, self.groups
        names = [row.get(key) for row in batch.items]
        problems: dict[int, Problem] = {}
        for at in [at for at, name in enumerate(names) if type(name) is not str]:
            row, name = batch.items[at], names[at]
            names[at] = "" if name is None else jsontext.to_text(name)
            if key not in row:
                problems[at] = self.lacks(row, key)
            elif isinstance(name, list | dict):
                problems[at] = UnusableRow(f"`{key}` must be one name, not {shown(name)}")
                names[at] = ""
        self.remember(batch, "unlisted", set(names) - known.keys() - {""})
        groups = [known.get(name, _UNLISTED if name else _BLANK) for name in names]
        return self.draw.mark(batch, groups, 0.0).drop(problems)

    def notes(self, tally: Tally) -> Iterable[str]:
        before, after = (tally.counts.get(f"{self.label} {t}", {}) for t in ("before", "after"))
        for verb, sign in (("shrank", -1), ("repeated rows to grow", 1)):
            changes = {name: sign * (after[name] - rows) for name, rows in sorted(before.items())}
            names = sorted((n for n in changes if changes[n] > 0), key=lambda n: -changes[n])
            if names:
                sizes = (f"{name} from {before[name]:,} to {after[name]:,}" for name in names)
                yield f"{self.label} {verb} {listed(sizes)}."
        rows, kept = self.counted(tally, "rows"), sum(after.values())
        if kept < rows and (absent := [name for name in self.groups if name not in before]):
            yield (
                f"{self.label} made {many(kept)} of {rows:,}: the shares of categories with no rows"
                f" are not given to the others ({listed(absent)}). To keep the size, list only your"
                " own categories in target_distribution."
            )
        if unlisted := self.remembered(tally, "unlisted"):
            yield f"{self.label} left out categories that have no weight: {unlisted}."
