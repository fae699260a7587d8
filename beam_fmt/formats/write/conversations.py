"""Writes `conversations` of `from` and `value`, and the tool tags in their text."""

import re
from collections.abc import Callable, Iterable
from itertools import groupby

import msgspec

from beam_fmt.core import jsontext
from beam_fmt.model import reasoning
from beam_fmt.model.record import ASSISTANT, DEVELOPER, SYSTEM, TOOL, USER, Turn

_SPEAKERS = {SYSTEM: "system", DEVELOPER: "system", USER: "human", ASSISTANT: "gpt", TOOL: "tool"}


class Item(msgspec.Struct, gc=False):
    """An item of `conversations` is a speaker and a text."""

    speaker: str = msgspec.field(name="from")
    value: str


def plain_items(turns: list[Turn]) -> list[Item]:
    """Gives an item for each turn, with only its text."""
    return [Item(_SPEAKERS[turn.role], turn.text) for turn in turns]


def items_with_tools(
    turns: list[Turn],
    of_calls: Callable[[Turn], Item],
    of_results: Callable[[Iterable[Turn]], Item],
) -> list[Item]:
    """Gives an item for each turn, and one for each run of tool results."""
    items: list[Item] = []
    for are_results, run in groupby(turns, lambda turn: turn.role == TOOL):
        if are_results:
            items.append(of_results(run))
        else:
            items += (of_calls(t) if t.calls else Item(_SPEAKERS[t.role], t.text) for t in run)
    return items


def escaped(value: object) -> str:
    """Gives a value as JSON text that cannot open or close the tool block around it."""
    return re.sub(r"<(?=/?tool)", r"\\u003c", jsontext.to_text(value))


def with_calls(text: str, blocks: list[object]) -> str:
    """Gives the text, followed by a `<tool_call>` block for each value."""
    gap = "\n" if text and not text.endswith(reasoning.END_THINK + "\n\n") else ""
    return text + gap + "\n".join(f"<tool_call>\n{escaped(b)}\n</tool_call>" for b in blocks)
