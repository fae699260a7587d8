"""The step that measures each record in tokens."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from beam_fmt.batch import Batch, Step
from beam_fmt.formats import tools
from beam_fmt.formats.messages import message
from beam_fmt.problems import Problem, UsageError
from beam_fmt.record import Record, Turn
from beam_fmt.report.words import clipped, many
from beam_fmt.tally import Tally
from beam_fmt.tokens.source import Source

if TYPE_CHECKING:
    from beam_fmt.tokens.tokenizer import ChatTokenizer

TOKENS = "tokens"
"""The tally's topic that counts rows by length, and the key that holds each row's."""

_WORD_IN_TEMPLATE = {"tools": "tool", "reasoning": "reasoning_content"}
_MEDIA = ("images", "videos", "audios")


class TooManyTokens(Problem):
    """The row is longer than --max-tokens, as the model's chat template writes it.

    For a preference pair, the longer side counts.

    Fix: none is needed. To keep the row, shorten it or raise --max-tokens.
    """

    outcome = "filtered"


class TemplateRefused(Problem):
    """The model's chat template raises an error for this row, so a trainer would stop on it.

    Templates commonly refuse a system prompt, tool turns, or turns that do not alternate.

    Fix: change the row as the message says. `--system-mode fold`, `--merge-turns` and
    `--allow-loss tools` do so for those three causes.
    """


class CountTokens(Step):
    """Raises `UsageError` when it is made, if the tokenizer cannot be used."""

    weight = 100

    def __init__(self, source: Source, most: int | None = None) -> None:
        self.source, self.most = source, most
        self.context = self._tokenizer.context
        template = " ".join(self._tokenizer.texts.values())
        self._ignored = [trait for trait, word in _WORD_IN_TEMPLATE.items() if word not in template]

    @property
    def _tokenizer(self) -> "ChatTokenizer":
        from beam_fmt.tokens.tokenizer import load_tokenizer

        return load_tokenizer(self.source)

    def depends_on(self) -> Any:
        return self.source.version

    def __call__(self, batch: Batch) -> Batch:
        tokenizer = self._tokenizer
        lengths: list[int] = []

        def measure(record: Record) -> Record:
            lengths.append(max(map(tokenizer.count, _rendered(record, tokenizer))))
            return record

        batch = batch.map(measure)
        batch = batch.with_key(TOKENS, np.array(lengths, np.uint32)).drop(
            {
                index: TooManyTokens(f"{length:,} tokens, and --max-tokens is {self.most:,}")
                for index, length in enumerate(lengths)
                if self.most and length > self.most
            }
        )
        batch.tally.count_each(TOKENS, map(str, batch.keys[TOKENS].tolist()))
        return batch

    def notes(self, tally: Tally) -> Iterable[str]:
        traits = tally.counts.get("traits", {})
        if left_out := [
            f"the {t} of {many(traits[t], 'row')}" for t in self._ignored if t in traits
        ]:
            yield f"The chat template leaves out {' and '.join(left_out)}, and so do the counts."
        if any(kind in traits for kind in _MEDIA):
            yield "Token counts cover text only. Leave room for images and other media."


def _rendered(record: Record, tokenizer: "ChatTokenizer") -> list[str]:
    definitions = tools.wrapped(record.tools) if record.tools else None
    is_prompt = record.outline.task == "prompt"
    sides = [list(map(_message, turns)) for turns in record.conversations]
    try:
        return [tokenizer.render(side, definitions, is_prompt=is_prompt) for side in sides]
    except UsageError:
        raise
    except Exception as error:  # A template is a program, and can fail in any way.
        raise TemplateRefused(f"the chat template says: {clipped(str(error), 200)}") from None


def _message(turn: Turn) -> dict[str, Any]:
    """As templates expect it: with arguments as an object, not as JSON text."""
    item = message(turn)
    item["content"] = turn.text
    for written, call in zip(item.get("tool_calls", ()), turn.calls, strict=False):
        written["function"]["arguments"] = call.arguments
    return item
