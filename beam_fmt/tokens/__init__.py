"""Counts each row's tokens, through a model's chat template."""

from beam_fmt.core.options import option
from beam_fmt.core.problems import UsageError
from beam_fmt.core.step import Step
from beam_fmt.formats.trainers import TRAINERS
from beam_fmt.steps.feature import Context, Feature
from beam_fmt.steps.validate import TargetOptions
from beam_fmt.tokens.calls import CheckCalls
from beam_fmt.tokens.counting import CountTokens
from beam_fmt.tokens.source import find_source

__all__ = ["CountTokens", "TokenOptions"]


class TokenOptions(Feature):
    """Lengths."""

    tokenizer: str | None = option(
        default=None,
        metavar="NAME_OR_FOLDER",
        help="Count tokens through this model's chat template: a Hugging Face name, or a folder.",
    )
    max_tokens: int | None = option(
        default=None, metavar="N", help="Send longer rows to filtered/. Needs --tokenizer."
    )

    def __post_init__(self) -> None:
        if self.max_tokens is not None and self.max_tokens < 1:
            raise UsageError(f"--max-tokens cannot be {self.max_tokens}. Give 1 or more.")
        if self.max_tokens is not None and self.tokenizer is None:
            raise UsageError("--max-tokens needs a model to count with. Add --tokenizer NAME.")

    def steps(self, context: Context) -> list[Step]:
        if self.tokenizer is None:
            return []
        source, target = find_source(self.tokenizer), context.target
        steps: list[Step] = [CountTokens(source, self.max_tokens)]
        if target.trainer and TRAINERS[target.trainer].uses_own_template:
            steps.insert(0, CheckCalls(source, target.name, TargetOptions.pick(context.values)))
        return steps
