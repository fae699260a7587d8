"""Keeps the rows that score well."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np
import xxhash

from beam_fmt.core.batch import Batch
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import Options, option
from beam_fmt.core.problems import Problem, UsageError
from beam_fmt.core.step import Step
from beam_fmt.core.tally import Tally
from beam_fmt.core.wording import listed
from beam_fmt.distill.faults import OverQuota
from beam_fmt.distill.ranking import Ranking
from beam_fmt.distill.scores import ScoredStage, Scores, below, column, not_numbers, where
from beam_fmt.distill.stage import Count, Key, Number, Share
from beam_fmt.formats.shapes.vocabulary import METRICS, PE_FLAGS, PE_METRICS, PE_SCORES

_PE_GATES = {
    **dict.fromkeys(("intent_fidelity", "text_rendering_completeness", "usability"), 7),
    **dict.fromkeys(("detail_enrichment", "visual_concreteness"), 6),
    **dict.fromkeys(("compositional_coverage", "scene_alignment"), 5),
    **dict.fromkeys(PE_FLAGS, True),
}


class Thresholds(Options):
    min_scores: dict[Key, Number | bool] | None = option(
        default=None, help="The least score for each metric. `true` demands true."
    )
    require_all_metrics: bool = option(
        default=True, help="Leave out a row that lacks one of those metrics."
    )
    keep_top_k: Count | None = option(
        default=None, help="Then keep this many rows, those of highest mean score."
    )
    keep_top_ratio: Share | None = option(
        default=None, help="Or keep this share of them, from 0 to 1."
    )

    @property
    def ranks(self) -> bool:
        return self.keep_top_k is not None or self.keep_top_ratio is not None


class _Top(Ranking):
    def __init__(self, given: Thresholds, *, per_scene: bool) -> None:
        self.most, self.share = given.keep_top_k, given.keep_top_ratio or 0.0
        self.per_scene, self.reorders = per_scene, not per_scene

    def quotas(self, sizes: dict[int, int], tally: Tally) -> Sequence[int]:
        return [min(size, self._quota(size)) for size in sizes.values()]

    def _quota(self, size: int) -> int:
        if self.most is not None:
            return self.most
        return max(1, math.ceil(size * self.share)) if self.per_scene else int(size * self.share)

    def problem(self, reason: int) -> Problem:
        top = f"{self.share * 100:g}%" if self.most is None else f"{self.most:,}"
        among = " of its scene" if self.per_scene else ""
        return OverQuota(f"its mean score is not in the top {top}{among}")


T = TypeVar("T", bound=Thresholds)


class _Filter(ScoredStage[T]):
    changes_rows = False
    gates: Mapping[str, float | bool]
    averaged: Sequence[str]
    top: _Top

    def steps(self) -> list[Step]:
        return [self, self.top] if self.given.ranks else [self]

    def __call__(self, batch: Batch) -> Batch:
        scores = {metric: column(batch, metric) for metric in self._metrics()}
        for metric, values in scores.items():
            self.count(batch, metric, int(np.count_nonzero(~np.isnan(values))))
        problems = self._gate(batch, scores)
        if not self.given.ranks:
            return batch.drop(problems)
        means = _means([scores[metric] for metric in self.averaged])
        for at in where(np.isnan(means)):
            if at not in problems:
                problems[at] = self.unscored(batch.items[at], self.averaged, self.gates)
        groups = [_scene(row) for row in batch.items] if self.top.per_scene else 0
        return self.top.mark(batch, groups, -means).drop(problems)

    def _metrics(self) -> list[str]:
        return list(dict.fromkeys([*self.gates, *(self.averaged if self.given.ranks else ())]))

    def _gate(self, batch: Batch, scores: Mapping[str, Scores]) -> dict[int, Problem]:
        """Gives each failing row's problem: a score that is no number, or its first low one."""
        problems: dict[int, Problem] = {}
        for metric in self.gates:
            problems = not_numbers(batch, metric, scores[metric]) | problems
        for metric, least in self.gates.items():
            values = scores[metric]
            fails = ~(values >= least) if self.given.require_all_metrics else values < least
            for at, value in zip(where(fails), values[fails].tolist(), strict=True):
                if at not in problems:
                    problems[at] = (
                        self.unscored(batch.items[at], [metric], self.gates)
                        if math.isnan(value)
                        else below(metric, value, least)
                    )
        return problems

    def notes(self, tally: Tally) -> Iterable[str]:
        if not self._metrics():
            yield f"{self.label} had nothing to filter by. Set min_scores or keep_top_ratio."
        elif unseen := [metric for metric in self._metrics() if not self.counted(tally, metric)]:
            yield f"No row reached {self.label} with a score for {listed(unseen)}."


def _means(columns: list[Scores]) -> Scores:
    """Averages the scores that each row has as numbers. Gives NaN for a row with none."""
    total, count = np.zeros((2, len(columns[0])))
    with np.errstate(all="ignore"):
        for values in columns:
            known = np.isfinite(values)
            total += np.where(known, values, 0)
            count += known
        means: Scores = total / count
    return means


def _scene(row: Row) -> int:
    return xxhash.xxh3_64_intdigest(str(row.get("scene") or "unknown").encode())


class QualityFilterParameters(Thresholds):
    metrics: tuple[Key, ...] = option(default=(), help="The metrics that make up the mean.")

    def __post_init__(self) -> None:
        if self.ranks and not self.metrics:
            raise UsageError(
                "keep_top_k and keep_top_ratio rank by the mean of `metrics`. Name them, such as"
                " metrics=helpfulness,correctness."
            )


class QualityFilter(_Filter[QualityFilterParameters]):
    """Keep the rows whose scores reach thresholds, or that rank highest.

    With a top selection, rows come out by falling mean score, and a share is rounded down.
    """

    name = "quality-filter"
    takes = ("instruct-scored", "cot-scored", "t2i-scored")
    parameters = QualityFilterParameters
    judged_by = METRICS

    def prepare(self) -> None:
        self.gates, self.averaged = self.given.min_scores or {}, self.given.metrics
        self.top = _Top(self.given, per_scene=False)


class PeFilterParameters(Thresholds):
    per_scene: bool = option(
        default=True, help="Rank within each scene, round up, and keep the input's order."
    )


class PeFilter(_Filter[PeFilterParameters]):
    """Keep the prompt rewrites that pass nine gates, or rank highest in their scene.

    The gates are 7 for intent_fidelity, text_rendering_completeness and usability; 6 for
    detail_enrichment and visual_concreteness; 5 for compositional_coverage and scene_alignment; and
    true for language_consistency and no_conflict. A given min_scores replaces all nine.
    """

    name = "pe-filter"
    takes = ("pe-scored",)
    parameters = PeFilterParameters
    judged_by = PE_METRICS

    def prepare(self) -> None:
        given = self.given
        self.gates = _PE_GATES if given.min_scores is None else given.min_scores
        self.averaged = PE_SCORES
        self.top = _Top(given, per_scene=given.per_scene)

    def notes(self, tally: Tally) -> Iterable[str]:
        yield from super().notes(tally)
        if unchecked := [gate for gate in _PE_GATES if gate not in self.gates]:
            yield (
                f"{self.label} did not check {listed(unchecked)}: min_scores replaces all nine"
                " gates. Name there each one that you want."
            )
