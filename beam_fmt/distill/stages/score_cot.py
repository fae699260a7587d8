"""Scores candidate solutions against a reference answer."""

import re

from beam_fmt.core.batch import Batch
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import Options, option
from beam_fmt.core.problems import UsageError
from beam_fmt.distill.answers import Grader
from beam_fmt.distill.faults import NoReferenceAnswer
from beam_fmt.distill.stage import Amount, Key, Stage
from beam_fmt.distill.values import as_text, between
from beam_fmt.formats.shapes.value_types import is_number


class Parameters(Options):
    answer_key: Key = option(default="answer", help="The key that holds the reference answer.")
    alpha: Amount = option(default=0.001, help="The penalty for each character of reasoning.")
    normalize_answer: bool = option(
        default=True,
        help="Ignore case, white space, markup, units, thousands' commas and trailing zeros.",
    )
    answer_extractor_pattern: str | None = option(
        default=None, help="A regular expression to try first. Its first group is the answer."
    )
    reasoning_tag_start: str | None = option(
        default=None, help="With reasoning_tag_end, measure only the text between these tags."
    )
    reasoning_tag_end: str | None = option(default=None, help="See reasoning_tag_start.")
    instruction_key: Key = option(default="instruction", help="Has no effect.")


class ScoreCot(Stage[Parameters]):
    """Score each candidate by whether its final answer is right, and by its brevity.

    A wrong one scores 0, and a right one 1 / (1 + alpha * length). The final answer is the last
    \\boxed{...}, else what follows the last ####, else what follows the last "the answer is" or
    "Answer:", else the last number, else the last line. It is right if it is the reference's final
    answer, or the whole reference.
    """

    name = "score-cot"
    takes = ("dpo-candidates",)
    parameters = Parameters
    weight = 2

    def prepare(self) -> None:
        given, source = self.given, self.given.answer_extractor_pattern
        try:
            pattern = re.compile(source, re.IGNORECASE | re.DOTALL) if source else None
        except (re.error, OverflowError) as error:
            raise UsageError(
                f"answer_extractor_pattern is not a regular expression: {error}. Correct it."
            ) from None
        self.grader = Grader(pattern, given.reasoning_tag_end, given.normalize_answer)

    def __call__(self, batch: Batch) -> Batch:
        given = self.given
        key, start, end = given.answer_key, given.reasoning_tag_start, given.reasoning_tag_end

        def score(row: Row) -> Row:
            value = row.get(key)
            # The number 0 is an answer like any other.
            reference = as_text(value, key) if value or is_number(value) else ""
            texts = [as_text(each, "candidates") for each in self.needed_list(row, "candidates")]
            if not (verdicts := self.grader.verdicts(reference, texts)):
                batch.warn(NoReferenceAnswer(f"`{key}` is blank or missing"))
                verdicts = [False] * len(texts)
            if start and end:
                texts = [between(text, start, end) or text for text in texts]
            scores = [
                is_right / (1 + given.alpha * len(text))
                for is_right, text in zip(verdicts, texts, strict=True)
            ]
            return {**row, "candidate_scores": scores, "candidate_correctness": verdicts}

        return batch.map(score)
