"""Makes preference pairs of scored candidates."""

import math
from typing import Any

from beam_fmt.core.batch import Batch
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import Options, option
from beam_fmt.distill.faults import NoPair, PairWithoutPrompt, TiedPair, UnusableRow
from beam_fmt.distill.stage import Amount, Key, Positive, Stage
from beam_fmt.distill.values import wrong_kind
from beam_fmt.formats.shapes.cells import typed_list

_CANDIDATE_KEYS = ("candidates", "candidate_scores", "candidate_correctness", "candidate_results")


class PairParameters(Options):
    """Holds the parameters that decide which pairs are made."""

    min_margin: Amount = option(
        default=0.0, help="The least by which the chosen score must exceed the rejected one."
    )
    max_pairs_per_prompt: Positive = option(default=1, help="The most pairs to make of one row.")


class PromptKeys(Options):
    """Holds the parameters that name the keys of a row's prompts."""

    instruction_key: Key = option(default="instruction", help="The key that holds the prompt.")
    system_key: Key = option(default="system", help="The key that holds the system prompt.")

    def hint(self, row: Row) -> str:
        """Returns advice for a row that has no prompt."""
        is_elsewhere = self.instruction_key != "problem" and row.get("problem")
        return ". Set instruction_key=problem" if is_elsewhere else ""


class Parameters(PromptKeys, PairParameters):
    require_chosen_correct: bool = option(
        default=False, help="Choose only among those that candidate_correctness marks as right."
    )
    answer_key: Key = option(default="answer", help="The key that holds the reference answer.")


class BuildPairs(Stage[Parameters]):
    """Pair each of the best candidates with the worst.

    Among equal scores the earliest is chosen and the latest rejected. Two identical texts make no
    pair, and no pair is made both ways round.
    """

    name = "build-pairs"
    takes = ("dpo-scored",)
    parameters = Parameters

    def prepare(self) -> None:
        given = self.given
        first = ("id", given.instruction_key, given.system_key)
        sides = ("chosen", "rejected", "chosen_score", "rejected_score")
        self.leading_keys = dict.fromkeys((*first, *sides, given.answer_key))

    @property
    def multiplies(self) -> bool:
        return self.given.max_pairs_per_prompt > 1

    def __call__(self, batch: Batch) -> Batch:
        if self.multiplies:
            return batch.flat_map(lambda row: self._pairs(batch, row))
        return batch.map(lambda row: self._pairs(batch, row)[0])

    def _pairs(self, batch: Batch, row: Row) -> list[Row]:
        given = self.given
        texts = self.needed_list(row, "candidates")
        scores = _as_numbers(self.needed_list(row, "candidate_scores"))
        if len(scores) != len(texts):
            raise UnusableRow(f"there are {len(texts)} candidates, but {len(scores)} scores")
        if len(texts) < 2:
            raise NoPair("there is only one candidate")
        ranked = sorted(range(len(texts)), key=scores.__getitem__, reverse=True)
        eligible = self._correct(row, ranked) if given.require_chosen_correct else ranked
        pairs: list[Row] = []
        reason = "no candidate is correct"
        for best in eligible[: given.max_pairs_per_prompt]:
            worst = ranked[-2] if best == ranked[-1] else ranked[-1]
            chosen, rejected, margin = texts[best], texts[worst], scores[best] - scores[worst]
            if margin < given.min_margin:
                reason = f"the margin is {margin:g}, under min_margin"
            elif chosen == rejected:
                reason = "the best and the worst candidate are the same text"
            elif not (pairs and _has_pair(pairs, rejected, chosen)):
                pair = {**self.leading_keys, **row, "chosen": chosen, "rejected": rejected}
                pair["chosen_score"], pair["rejected_score"] = scores[best], scores[worst]
                for key in _CANDIDATE_KEYS:
                    pair.pop(key, None)
                pairs.append(pair)
                if not margin:
                    batch.warn(TiedPair(f"both answers score {scores[best]}"))
        if not pairs:
            raise NoPair(reason)
        if not row.get(key := given.instruction_key):
            batch.warn(PairWithoutPrompt(f"`{key}` is blank{given.hint(row)}"))
        return pairs

    def _correct(self, row: Row, ranked: list[int]) -> list[int]:
        if not typed_list(row.get("candidate_correctness")):
            return ranked
        flags = self.needed_list(row, "candidate_correctness")
        if any(type(flag) is str for flag in flags):
            raise wrong_kind("candidate_correctness", "a list of true and false", flags)
        return [at for at in ranked if at < len(flags) and flags[at]]


def _as_numbers(scores: list[Any]) -> list[Any]:
    """Turns scores that are text into numbers. The others stay as they were written."""
    try:
        numbers = [float(score) if type(score) is str else score for score in scores]
        if all(map(math.isfinite, numbers)):
            return numbers
    except (TypeError, ValueError, OverflowError):
        pass
    raise wrong_kind("candidate_scores", "a list of numbers", scores)


def _has_pair(pairs: list[Row], chosen: Any, rejected: Any) -> bool:
    return any(pair["chosen"] == chosen and pair["rejected"] == rejected for pair in pairs)
