"""Measures each record in tokens."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from beam_fmt.core.batch import Batch
from beam_fmt.core.problems import Problem, UsageError
from beam_fmt.core.step import Step
from beam_fmt.core.tally import Tally
from beam_fmt.core.wording import clipped, many
from beam_fmt.formats.format import MEDIA
from beam_fmt.formats.messages import message
from beam_fmt.model import tools
from beam_fmt.model.record import Record, Turn
from beam_fmt.tokens.source import CONFIG, TokenizerSource

if TYPE_CHECKING:
    from beam_fmt.tokens.template import ChatTemplate

TOKENS = "tokens"
"""The tally's topic that counts rows by length, and the key that holds each row's."""

_WORD_IN_TEMPLATE = {"tools": "tool", "reasoning": r"reasoning_content|[.'\"]thinking\b"}
_NO_REAL_LIMIT = 10**9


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
    """Counts each record's tokens, and filters out those with more than `most`."""

    weight = 100

    def __init__(self, source: TokenizerSource, most: int | None = None) -> None:
        self.source, self.most = source, most
        _, template = load_model(source)
        self._ignored = [
            t for t, word in _WORD_IN_TEMPLATE.items() if not re.search(word, template.text)
        ]
        limit = source.settings(CONFIG).get("model_max_length")
        self.context = limit if type(limit) is int and limit < _NO_REAL_LIMIT else None

    def depends_on(self) -> Any:
        return self.source.version

    def __call__(self, batch: Batch) -> Batch:
        vocabulary, template = load_model(self.source)
        lengths: list[int] = []

        def measure(record: Record) -> Record:
            # The template writes the special tokens itself.
            is_prompt = record.outline.task == "prompt"
            texts = [
                rendered(template, record, side, is_prompt=is_prompt)
                for side in record.conversations
            ]
            lengths.append(max(len(vocabulary.encode(t, add_special_tokens=False)) for t in texts))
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
        if left_out := [f"the {t} of {many(traits[t])}" for t in self._ignored if t in traits]:
            yield f"The chat template leaves out {' and '.join(left_out)}, and so do the counts."
        if any(kind in traits for kind in MEDIA):
            yield "Token counts cover text only. Leave room for images and other media."


def load_model(source: TokenizerSource) -> tuple[Any, "ChatTemplate"]:
    """Loads the tokenizer and the chat template, once in each process."""
    from beam_fmt.tokens.template import load_template
    from beam_fmt.tokens.vocabulary import load_vocabulary

    return load_vocabulary(source), load_template(source)


def rendered(
    template: "ChatTemplate", record: Record, turns: list[Turn], *, is_prompt: bool = False
) -> str:
    """Gives the text that the template makes of these turns and the record's tools."""
    definitions = tools.wrapped(record.tools) if record.tools else None
    try:
        return template.render(list(map(_message, turns)), definitions, is_prompt=is_prompt)
    except UsageError:
        raise
    except Exception as error:  # A template is a program, and can fail in any way.
        raise TemplateRefused(f"the chat template says: {clipped(str(error), 200)}") from None


def _message(turn: Turn) -> dict[str, Any]:
    """Writes a turn as templates expect it: with arguments as an object, not as JSON text."""
    item = message(turn)
    item["content"] = turn.text
    if turn.reasoning is not None:
        item["thinking"] = turn.reasoning  # transformers adds this name, which gpt-oss reads.
    for written, call in zip(item.get("tool_calls", ()), turn.calls, strict=False):
        written["function"]["arguments"] = call.arguments
    return item
