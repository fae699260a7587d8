"""Finds which targets can hold the data, by converting some of it to each."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from beam_fmt.inspection.checks import batch_of_records, fitted, written
from beam_fmt.model.outline import Outline
from beam_fmt.model.record import Record

Weighted = list[tuple[Record, float]]
"""Records, each with the number of rows that it stands for."""


@dataclass(frozen=True)
class Fit:
    """Says how many rows of the input a target would hold, and how many it would refuse."""

    tasks: Counter[str]
    """The rows that the target holds, by task."""
    refused: Counter[str]
    """By code."""


class Trial:
    """Tries targets on a few records of each outline, since those mostly fare alike."""

    def __init__(self, weighted: Weighted, tried: int) -> None:
        """Picks about `tried` records to stand for the rest."""
        alike: dict[Outline, Weighted] = {}
        for item in weighted:
            alike.setdefault(item[0].outline, []).append(item)
        stride = 1 + len(weighted) // (tried + 1)
        groups = [g[at : at + stride] for g in alike.values() for at in range(0, len(g), stride)]
        if len(groups) > 2 * tried:
            groups = _pooled(groups, tried)
        self._records = [group[0][0] for group in groups]
        self._weights = [sum(weight for _, weight in group) for group in groups]
        self.tried = len(groups)

    def fit(self, target: str, **values: Any) -> Fit:
        """Converts the picked records to a target, with these options, and scales the counts up."""
        fitting = fitted(batch_of_records(self._records), target, **values)
        task_of = dict(zip(fitting.positions, (r.outline.task for r in fitting.items), strict=True))
        batch = written(fitting, target)
        tasks: dict[str, float] = defaultdict(float)
        refused: dict[str, float] = defaultdict(float)
        for index in batch.positions:
            tasks[task_of[index]] += self._weights[index]
        for drop in batch.drops:
            if drop.outcome == "rejected":
                refused[drop.code] += self._weights[drop.position]
        return Fit(rounded(tasks), rounded(refused))


def _pooled(groups: list[Weighted], tried: int) -> list[Weighted]:
    """Merges groups with the same traits, since long agent runs each have their own outline."""
    alike: dict[object, list[Weighted]] = {}
    for group in groups:
        outline = group[0][0].outline
        alike.setdefault((outline.task, outline.traits), []).append(group)
    stride = 1 + len(groups) // tried
    return [
        [item for group in similar[at : at + stride] for item in group]
        for similar in alike.values()
        for at in range(0, len(similar), stride)
    ]


def rounded(weights: Mapping[str, float]) -> Counter[str]:
    """Rounds weights to whole rows, and puts the commonest first."""
    ordered = sorted(weights.items(), key=lambda item: (-item[1], item[0]))
    return Counter({name: max(1, round(weight)) for name, weight in ordered})
