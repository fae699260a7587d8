"""Mixes chains of thought by difficulty and verbosity."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from beam_fmt.core.batch import Batch
from beam_fmt.core.options import Options, option
from beam_fmt.core.problems import Problem, UsageError
from beam_fmt.core.step import Step
from beam_fmt.core.tally import Tally
from beam_fmt.distill.faults import BelowThreshold, OverQuota
from beam_fmt.distill.ranking import Ranking
from beam_fmt.distill.scores import ScoredStage, Scores, below, column, not_numbers, where
from beam_fmt.distill.stage import Count, Number
from beam_fmt.formats.shapes.vocabulary import COT_METRICS

_VERBOSITY, _DIFFICULTY, _CORRECTNESS = COT_METRICS
_TARGETS = {"low": 2.0, "medium": 5.0, "high": 8.0}


class Parameters(Options):
    cd_bins: tuple[Number, ...] = option(
        default=(0, 3, 6, 10), help="Rising edges of the bins of cognitive_difficulty."
    )
    rv_target: Literal["matched", "low", "medium", "high"] | Number = option(
        default="matched",
        help="The reasoning_verbosity to prefer. matched rises from 2 to 10 over the bins; low,"
        " medium and high are 2, 5 and 8.",
    )
    samples_per_bin: Count | None = option(
        default=None, help="The most rows to keep in a bin. 0 is no limit."
    )
    min_correctness: Count | bool = option(
        default=1, help="The least logical_correctness. 0 admits false, but never null."
    )
    mode: Literal["sft"] = option(default="sft", help="There is no other mode.")

    def __post_init__(self) -> None:
        if len(self.cd_bins) < 2 or any(low >= high for low, high in pairwise(self.cd_bins)):
            raise UsageError("cd_bins needs two or more rising edges. Write them as 0,3,6,10.")


class _Closest(Ranking):
    reorders = True

    def __init__(self, most: int | None, topic: str) -> None:
        self.most, self.topic = most, topic

    def quotas(self, sizes: dict[int, int], tally: Tally) -> Sequence[int]:
        quotas = {str(number): min(size, self.most or size) for number, size in sizes.items()}
        tally.count_each(self.topic, quotas)
        return list(quotas.values())

    def problem(self, reason: int) -> Problem:
        return OverQuota(f"not among the {self.most} of its bin that are closest to rv_target")


class CotMix(ScoredStage[Parameters]):
    """Bin correct chains of thought by difficulty, and keep those of the right verbosity.

    Rows gain cd_bin and rv_target, and come out by rising bin, then by distance from the target.
    """

    name = "cot-mix"
    takes = ("cot-scored",)
    parameters = Parameters
    judged_by = COT_METRICS

    def prepare(self) -> None:
        bins, target = len(self.given.cd_bins) - 1, self.given.rv_target
        if target == "matched" and bins > 1:
            self.targets = [round(2 + number * (8 / (bins - 1)), 2) for number in range(bins)]
        else:
            self.targets = [_TARGETS.get(target, 5.0) if isinstance(target, str) else target] * bins
        self.closest = _Closest(self.given.samples_per_bin, f"{self.label} bins")

    def steps(self) -> list[Step]:
        return [self, self.closest]

    def __call__(self, batch: Batch) -> Batch:
        scores = {metric: column(batch, metric) for metric in COT_METRICS}
        bins = np.searchsorted(self.given.cd_bins[1:-1], scores[_DIFFICULTY], side="right")
        distances = np.abs(scores[_VERBOSITY] - np.take(self.targets, bins))
        distances[np.isnan(distances)] = np.inf
        rows = [
            {**row, "cd_bin": number, "rv_target": self.targets[number]}
            for row, number in zip(batch.items, bins.tolist(), strict=True)
        ]
        marked = self.closest.mark(batch.with_items(rows), bins, distances)
        return marked.drop(self._problems(batch, scores))

    def _problems(self, batch: Batch, scores: dict[str, Scores]) -> dict[int, Problem]:
        """Gives each failing row's problem. Of several, the last that is found here counts."""
        edges, least = self.given.cd_bins, self.given.min_correctness
        difficulty, correctness = scores[_DIFFICULTY], np.trunc(scores[_CORRECTNESS])
        problems: dict[int, Problem] = {}
        for at in where(correctness < least):
            problems[at] = below(_CORRECTNESS, correctness[at], True if least == 1 else least)
        for at in where((difficulty < edges[0]) | (difficulty > edges[-1])):
            problems[at] = BelowThreshold(f"`{_DIFFICULTY}` is {difficulty[at]:g}, outside cd_bins")
        for metric in (_CORRECTNESS, _DIFFICULTY):
            for at in where(np.isnan(scores[metric])):
                problems[at] = self.unscored(batch.items[at], [metric])
        for metric, values in scores.items():
            problems |= not_numbers(batch, metric, values)
        return problems

    def notes(self, tally: Tally) -> Iterable[str]:
        if kept := tally.counts.get(self.closest.topic):
            bins = enumerate(pairwise(self.given.cd_bins))
            sizes = (
                f"{kept.get(str(at), 0):,} from {low:g} to {high:g}" for at, (low, high) in bins
            )
            yield f"{self.label} kept, by difficulty: {', '.join(sizes)}."
