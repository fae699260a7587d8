"""Limits a row's length, in turns, characters or tokens."""

from collections.abc import Iterable

from beam_fmt.core import jsontext
from beam_fmt.core.batch import Batch
from beam_fmt.core.options import option
from beam_fmt.core.problems import Problem, UsageError
from beam_fmt.core.step import Step
from beam_fmt.core.wording import many
from beam_fmt.model.record import Turn
from beam_fmt.steps.feature import Context, Feature
from beam_fmt.tokens import TokenOptions
from beam_fmt.tokens.counting import TOKENS

_NOUNS = {"turns": "turn", "chars": "character", "tokens": "token"}


class TooShort(Problem):
    """The row is shorter than --min-turns, --min-chars or --min-tokens.

    For a preference pair, the longer side counts.

    Fix: none is needed. To keep the row, lower that limit.
    """

    outcome = "filtered"


class TooLong(Problem):
    """The row is longer than --max-turns or --max-chars.

    For a preference pair, the longer side counts.

    Fix: none is needed. To keep the row, raise that limit.
    """

    outcome = "filtered"


class LengthOptions(Feature):
    """Lengths."""

    min_tokens: int | None = option(
        default=None, metavar="N", help="Send shorter rows to filtered/. Needs --tokenizer."
    )
    min_turns: int | None = option(
        default=None,
        metavar="N",
        help="Send rows with fewer turns to filtered/. A question and its answer are two, and"
        " system prompts do not count.",
    )
    max_turns: int | None = option(
        default=None, metavar="N", help="Send rows with more turns to filtered/."
    )
    min_chars: int | None = option(
        default=None,
        metavar="N",
        help="Send rows with fewer characters to filtered/, counting text, reasoning and calls.",
    )
    max_chars: int | None = option(
        default=None, metavar="N", help="Send rows with more characters to filtered/."
    )

    def steps(self, context: Context) -> list[Step]:
        tokens = TokenOptions.pick(context.values)
        if self.min_tokens is not None and tokens.tokenizer is None:
            raise UsageError("--min-tokens needs a model to count with. Add --tokenizer NAME.")
        limits = {
            "turns": (self.min_turns, self.max_turns),
            "chars": (self.min_chars, self.max_chars),
            "tokens": (self.min_tokens, tokens.max_tokens),
        }
        steps: list[Step] = []
        for unit, (least, most) in limits.items():
            if least is not None and least < 0:
                raise UsageError(f"--min-{unit} cannot be {least}. Give 0 or more.")
            if most is not None and most < (least or 1):
                raise UsageError(
                    f"--max-{unit} {most} would keep no row. Give {least or 1} or more."
                )
            if least or (most and unit != "tokens"):  # Counting applies --max-tokens itself.
                steps.append(WithinLengths(unit, least or 0, most))
        return steps


class WithinLengths(Step):
    """Keeps the records whose length in one unit is from `least` to `most`."""

    keeps_records = True

    def __init__(self, unit: str, least: int, most: int | None) -> None:
        self.unit, self.least, self.most = unit, least, most
        self.fast_path = unit == "turns"

    def __call__(self, batch: Batch) -> Batch:
        problems: dict[int, Problem] = {}
        for at, length in enumerate(self._lengths(batch)):
            if length < self.least:
                problems[at] = TooShort(self._message(length, "min", self.least))
            elif self.most and length > self.most:
                problems[at] = TooLong(self._message(length, "max", self.most))
        return batch.drop(problems)

    def _lengths(self, batch: Batch) -> Iterable[int]:
        if self.unit == "tokens":
            return map(int, batch.keys[TOKENS])
        if self.unit == "turns":
            orders = (record.outline.orders for record in batch.items)
            return (max(len(order) - order.count("s") for order in each) for each in orders)
        return (max(map(_characters, record.conversations)) for record in batch.items)

    def _message(self, length: int, end: str, limit: int) -> str:
        return f"{many(length, _NOUNS[self.unit])}, and --{end}-{self.unit} is {limit:,}"


def _characters(turns: list[Turn]) -> int:
    texts = sum(len(turn.text) + len(turn.reasoning or "") for turn in turns)
    return texts + sum(len(jsontext.to_text(c.arguments)) for turn in turns for c in turn.calls)
