"""From candidate replies to preference data."""

import math
import re
from collections.abc import Iterable
from typing import Any, Literal

from beam_fmt.batch import Batch
from beam_fmt.distill.answers import final_answer, normalised
from beam_fmt.distill.cells import typed_list
from beam_fmt.distill.faults import (
    NoPair,
    NoReferenceAnswer,
    PairWithoutPrompt,
    TiedPair,
    UnusableRow,
)
from beam_fmt.distill.kinds import is_number
from beam_fmt.distill.scores import as_number
from beam_fmt.distill.shape import shown
from beam_fmt.distill.stage import Amount, Key, Positive, Stage, many
from beam_fmt.distill.texts import (
    Content,
    Replies,
    as_content,
    as_parts,
    as_references,
    as_text,
    between,
    image_part,
    with_input,
)
from beam_fmt.jsontext import Row
from beam_fmt.options import Options, option
from beam_fmt.problems import UsageError
from beam_fmt.tally import Tally

_CANDIDATE_KEYS = ("candidates", "candidate_scores", "candidate_correctness", "candidate_results")


def list_under(stage: Stage[Any], row: Row, key: str) -> list[Any]:
    if not (value := typed_list(row.get(key))):
        raise stage.lacks(row, key)
    if type(value) is not list:
        raise UnusableRow(f"`{key}` must be a list, not {shown(value)}")
    return value


def _problem_hint(row: Row, key: str) -> str:
    return ". Set instruction_key=problem" if key != "problem" and row.get("problem") else ""


class ScoreParameters(Options):
    answer_key: Key = option(default="answer", help="The key that holds the reference answer.")
    alpha: Amount = option(default=0.001, help="The penalty for each character of reasoning.")
    normalize_answer: bool = option(
        default=True,
        help="Ignore case, white space, thousands' commas, and `.` or `$` at the ends.",
    )
    answer_extractor_pattern: str | None = option(
        default=None, help="A regular expression to try first. Its first group is the answer."
    )
    reasoning_tag_start: str | None = option(
        default=None, help="With reasoning_tag_end, measure only the text between these tags."
    )
    reasoning_tag_end: str | None = option(default=None, help="See reasoning_tag_start.")
    instruction_key: Key = option(default="instruction", help="Has no effect.")


class ScoreCot(Stage[ScoreParameters]):
    """Score each candidate by whether its final answer is right, and by its brevity.

    A wrong one scores 0, and a right one 1 / (1 + alpha * length). The final answer is the first
    \\boxed{...}, else what follows ####, else what follows "the answer is", else the last number,
    else the last line.
    """

    name = "score-cot"
    takes = ("dpo-candidates",)
    parameters = ScoreParameters
    weight = 2

    def prepare(self) -> None:
        pattern = self.given.answer_extractor_pattern
        try:
            self.pattern = re.compile(pattern, re.IGNORECASE | re.DOTALL) if pattern else None
        except (re.error, OverflowError) as error:
            raise UsageError(
                f"answer_extractor_pattern is not a regular expression: {error}. Correct it."
            ) from None

    def __call__(self, batch: Batch) -> Batch:
        given, answer_in = self.given, self._answer
        key, start, end = given.answer_key, given.reasoning_tag_start, given.reasoning_tag_end

        def score(row: Row) -> Row:
            value = row.get(key)
            # The number 0 is an answer like any other.
            reference = answer_in(as_text(value, key)) if value or is_number(value) else ""
            scores, flags = [], []
            for candidate in list_under(self, row, "candidates"):
                text = candidate if type(candidate) is str else as_text(candidate, "candidates")
                is_right = reference != "" and answer_in(text) == reference
                reasoning = between(text, start, end) if is_right and start and end else ""
                scores.append(is_right / (1 + given.alpha * len(reasoning or text)))
                flags.append(is_right)
            if not reference:
                batch.warn(NoReferenceAnswer(f"`{key}` is blank or missing"))
            return {**row, "candidate_scores": scores, "candidate_correctness": flags}

        return batch.map(score)

    def _answer(self, text: str) -> str:
        if self.pattern and (found := self.pattern.search(text)):
            answer = (found[min(self.pattern.groups, 1)] or "").strip()
        else:
            answer = final_answer(text, self.given.reasoning_tag_end)
        return normalised(answer) if self.given.normalize_answer else answer


class Pairing(Options):
    min_margin: Amount = option(
        default=0.0, help="The least by which the chosen score must exceed the rejected one."
    )
    max_pairs_per_prompt: Positive = option(default=1, help="The most pairs to make of one row.")


class _PromptKeys(Options):
    instruction_key: Key = option(default="instruction", help="The key that holds the prompt.")
    system_key: Key = option(default="system", help="The key that holds the system prompt.")


class PairParameters(_PromptKeys, Pairing):
    require_chosen_correct: bool = option(
        default=False, help="Choose only among those that candidate_correctness marks as right."
    )
    answer_key: Key = option(default="answer", help="The key that holds the reference answer.")


class BuildPairs(Stage[PairParameters]):
    """Pair each of the best candidates with the worst.

    Among equal scores the earliest is chosen and the latest rejected. Two identical texts make no
    pair, and no pair is made both ways round.
    """

    name = "build-pairs"
    takes = ("dpo-scored",)
    parameters = PairParameters

    @property
    def multiplies(self) -> bool:
        return self.given.max_pairs_per_prompt > 1

    def __call__(self, batch: Batch) -> Batch:
        given = self.given
        key = given.instruction_key
        outline = dict.fromkeys(("id", key, given.system_key, "chosen", "rejected"))
        outline |= dict.fromkeys(("chosen_score", "rejected_score", given.answer_key))

        def pair(row: Row) -> list[Row]:
            texts = list_under(self, row, "candidates")
            scores = self._scores(row, len(texts))
            pairs = self._pairs(texts, scores, row, batch)
            if not row.get(key):
                batch.warn(PairWithoutPrompt(f"`{key}` is blank{_problem_hint(row, key)}"))
            rest = outline | row
            for name in _CANDIDATE_KEYS:
                rest.pop(name, None)
            return [
                {
                    **rest,
                    "chosen": texts[chosen],
                    "rejected": texts[rejected],
                    "chosen_score": scores[chosen],
                    "rejected_score": scores[rejected],
                }
                for chosen, rejected in pairs
            ]

        return batch.flat_map(pair) if self.multiplies else batch.map(lambda row: pair(row)[0])

    def _scores(self, row: Row, count: int) -> list[Any]:
        scores = list_under(self, row, "candidate_scores")
        if len(scores) != count:
            raise UnusableRow(f"there are {count} candidates, but {len(scores)} scores")
        if not all(map(math.isfinite, map(as_number, scores))):
            raise UnusableRow(f"`candidate_scores` must all be numbers, not {shown(scores)}")
        return [float(score) if type(score) is str else score for score in scores]

    def _pairs(
        self, texts: list[Any], scores: list[Any], row: Row, batch: Batch
    ) -> list[tuple[int, int]]:
        given = self.given
        if len(texts) < 2:
            raise NoPair("there is only one candidate")
        eligible = ranked = sorted(range(len(texts)), key=scores.__getitem__, reverse=True)
        if given.require_chosen_correct and row.get("candidate_correctness"):
            flags = list_under(self, row, "candidate_correctness")
            eligible = [at for at in ranked if at < len(flags) and flags[at]]
        pairs: list[tuple[int, int]] = []
        reason = "no candidate is correct"
        for chosen in eligible[: given.max_pairs_per_prompt]:
            rejected = ranked[-2] if chosen == ranked[-1] else ranked[-1]
            margin, both = scores[chosen] - scores[rejected], (texts[rejected], texts[chosen])
            if margin < given.min_margin:
                reason = f"the margin is {margin:g}, under min_margin"
            elif both[0] == both[1]:
                reason = "the best and the worst candidate are the same text"
            elif not (pairs and any((texts[a], texts[b]) == both for a, b in pairs)):
                pairs.append((chosen, rejected))
                if not margin:
                    batch.warn(TiedPair(f"both answers score {scores[chosen]}"))
        if not pairs:
            raise NoPair(reason)
        return pairs


class Export(Replies):
    format: Literal["llama_factory_alpaca", "llama_factory_sharegpt", "openai_messages"] = option(
        default="llama_factory_alpaca", help="The layout to write. Alpaca has no system prompt."
    )

    def exported(self, prompt: Content, chosen: Any, rejected: Any, system: str | None) -> Row:
        chosen, rejected = self.reply(chosen, "chosen"), self.reply(rejected, "rejected")
        if self.format == "openai_messages":
            opening = [{"role": "system", "content": system}] if system else []
            return {
                "prompt": [*opening, {"role": "user", "content": prompt}],
                "chosen": [{"role": "assistant", "content": chosen}],
                "rejected": [{"role": "assistant", "content": rejected}],
            }
        text, images = (prompt, {}) if isinstance(prompt, str) else _with_placeholders(prompt)
        if self.format == "llama_factory_alpaca":
            return {
                "instruction": text,
                "input": "",
                "chosen": chosen,
                "rejected": rejected,
            } | images
        opening = [{"from": "system", "value": system}] if system else []
        return {
            "conversations": [*opening, {"from": "human", "value": text}],
            "chosen": {"from": "gpt", "value": chosen},
            "rejected": {"from": "gpt", "value": rejected},
            **images,
        }

    def lost_system_notes(self, label: str, rows: int) -> Iterable[str]:
        if rows and self.format == "llama_factory_alpaca":
            yield (
                f"{label} left out the system prompt of {many(rows)}. To keep it, set"
                " format=llama_factory_sharegpt or format=openai_messages."
            )


def _with_placeholders(parts: list[Row]) -> tuple[str, Row]:
    """LLaMA-Factory lists images in a column, and marks their places in the text."""
    images = [part["image_url"]["url"] for part in parts if part["type"] != "text"]
    marked = sum(part["text"].count("<image>") for part in parts if part["type"] == "text")
    if images and marked not in (0, len(images)):
        raise UnusableRow(f"the prompt has {marked} <image>, but {many(len(images), 'image')}")
    text, gap = "", ""
    for part in parts:
        if part["type"] == "text":
            text, gap = text + gap + part["text"], " "
        elif not marked:
            text += "<image>"
    return text, {"images": images} if images else {}


class ExportParameters(_PromptKeys, Export):
    pass


class ExportDpo(Stage[ExportParameters]):
    """Write preference pairs in one of EasyDistill's three export layouts.

    A row's images are carried. Ids, scores and other keys are not; `beam-fmt convert` keeps those.
    """

    name = "export-dpo"
    takes = ("dpo-pair",)
    parameters = ExportParameters

    def __call__(self, batch: Batch) -> Batch:
        given = self.given
        key, system_key = given.instruction_key, given.system_key

        def export(row: Row) -> Row:
            for name in ("chosen", "rejected", key):
                if not row.get(name):
                    raise self.lacks(row, name, advice=_problem_hint(row, key) * (name == key))
            prompt = as_content(row[key], key)
            if key != "input" and (addition := row.get("input")):
                prompt = with_input(prompt, addition)
            if images := row.get("images"):
                prompt = [*map(image_part, as_references(images, "images")), *as_parts(prompt)]
            own = row.get(system_key)
            system = as_text(own, system_key) if own else given.system_prompt
            made = given.exported(prompt, row["chosen"], row["rejected"], system)
            if system:
                self.count(batch, "system prompts")
            return made

        used = (key, system_key, "chosen", "rejected", "input", "images")
        return self.rebuild(batch, export, used)

    def notes(self, tally: Tally) -> Iterable[str]:
        yield from super().notes(tally)
        yield from self.given.lost_system_notes(self.label, self.counted(tally, "system prompts"))
