"""The texts of a record, as the filters see them."""

import re
from collections.abc import Iterator
from typing import Any

from beam_fmt.model import reasoning
from beam_fmt.model.record import ASSISTANT, PlainTurn, Record, Turn, answer_start
from beam_fmt.quality.patterns import compiled

Answer = tuple[Turn, str | None, str]
"""An assistant's turn, its reasoning, and the rest of its text."""

_CODE = r"(?s:```.*?(?:```|$))|`[^`\n]*`"
_TELLING = re.compile("phone|mobile|tel|card|account|ssn|national|电话|手机|证|卡")


def answers(record: Record) -> list[Answer]:
    """Lists the answers that a model would learn to give. Those that are meant as bad are not."""
    turns = record.chosen or record.turns
    if record.label is False:
        turns = turns[: answer_start(turns)]
    return [
        (turn, None, turn.text) if type(turn) is PlainTurn else (turn, *reasoning.separated(turn))
        for turn in turns
        if turn.role == ASSISTANT and turn.weight != 0
    ]


def without_code(text: str) -> str:
    """Gives a text without its fenced and inline code."""
    return str(compiled(_CODE).sub("\n", text)) if "`" in text else text


def turn_texts(turn: Turn) -> Iterator[str]:
    """Yields a turn's text, its reasoning, and the texts among its calls' arguments."""
    yield turn.text
    if turn.reasoning:
        yield turn.reasoning
    for call in turn.calls:
        yield from (text for _, text in leaves(call.arguments))


def placed_texts(record: Record) -> Iterator[tuple[str, str, str]]:
    """Yields every text of a record, after its place in words and the key that it is under."""
    for number, turn in enumerate(record.all_turns, 1):
        yield f"turn {number}", "", turn.text
        if turn.reasoning:
            yield f"the reasoning of turn {number}", "", turn.reasoning
        for call in turn.calls:
            yield from ((f"a call in turn {number}", *leaf) for leaf in leaves(call.arguments))
        if turn.extra:
            yield from ((f"a key of turn {number}", *leaf) for leaf in leaves(turn.extra))
    yield from (("the tools", *leaf) for leaf in leaves(record.tools))
    yield from (("a carried column", *leaf) for leaf in leaves(record.columns))


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yields the texts, keys and telling numbers of a JSON value, each after the key above it."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield "", name
            yield from leaves(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, key)
    elif isinstance(value, str) or is_telling(key, value):
        yield key, str(value)


def is_telling(key: str, value: Any) -> bool:
    """Tells whether a number's key says that it may be private. Other numbers are just numbers."""
    return type(value) is int and value > 10**6 and bool(_TELLING.search(key.lower()))


def with_key(key: str, text: str) -> str:
    """Puts a value after its key, since `password` or `phone` says what the value is."""
    return f"{key}: {text}" if key else text
