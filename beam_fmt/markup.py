"""The tags in a text, and what they make of its turn."""

import re
from collections.abc import Set
from typing import Any, Literal

from beam_fmt import reasoning
from beam_fmt.record import ASSISTANT, Turn
from beam_fmt.stencils.gap import Gap

TextTrait = Literal["blank", "placeholder", "tool-tags", "inline-reasoning", "unclosed-reasoning"]

_TAG = r"""<(?:
    (?P<placeholder> (?:image|video|audio)> )
  | (?P<tool> (?:tools|tool_call|tool_response)> )
  | (?P<opener> think> | \|begin_of_thought\|> )
  | (?P<answer> /think> (?:\\n|\s)*+ [^"\\\xc2\xe1-\xe3] )
  | (?P<closer> /think> )
)"""
_IN_TEXT, _IN_JSON = re.compile(_TAG, re.VERBOSE), re.compile(_TAG.encode(), re.VERBOSE)
_TAGS = frozenset((*_IN_TEXT.groupindex, "blank", "opens"))
_NONE: Set[str] = frozenset()


def tags_in(text: str) -> Set[str]:
    """The names of its tags; also "blank", and "opens" if it starts with a thought."""
    if type(text) is not str:
        return text.marks & _TAGS if isinstance(text, Gap) else tags_in(str(text))
    if "<" in text:
        return _scan(text, "<", _IN_TEXT, text.startswith("<think>"))
    return _NONE if text and not text.isspace() else {"blank"}


def tags_in_json(spelled: bytes) -> Set[str]:
    """The same for a JSON string that is not blank, without the cost of decoding it."""
    return _scan(spelled, b"<", _IN_JSON, spelled.startswith(b'"<think>'))


def _scan(text: Any, less: Any, tag: re.Pattern[Any], opens: bool) -> Set[str]:
    tags = {"opens"} if opens else set()
    # `find` skips plain text ten times as fast as a pattern's own search.
    at = text.find(less)
    while at >= 0:
        if found := tag.match(text, at):
            tags.add(str(found.lastgroup))
        at = text.find(less, at + 1)
    return tags


def text_traits(turn: Turn) -> list[TextTrait]:
    tags = tags_in(turn.text)
    traits: list[TextTrait] = []
    if "blank" in tags and not turn.calls:
        traits.append("blank")
    if "placeholder" in tags:
        traits.append("placeholder")
    if "tool" in tags:
        traits.append("tool-tags")
    if turn.role == ASSISTANT and not tags.isdisjoint(("opener", "answer", "closer")):
        traits += ["inline-reasoning"] if {"opens", "answer"} <= tags else _reasoning_traits(turn)
    return traits


def _reasoning_traits(turn: Turn) -> list[TextTrait]:
    text = turn.text
    if parts := turn.reasoning is None and reasoning.split(text):
        return (
            ["inline-reasoning"]
            if parts[1].strip() or turn.calls
            else ["inline-reasoning", "blank"]
        )
    return ["unclosed-reasoning"] if reasoning.opens(text) else []
