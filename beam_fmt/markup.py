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
  | (?P<think> think> )
  | (?P<marker> \|begin_of_thought\|> )
  | (?P<answer> /think> (?:\\n|\s)*+ [^"\\\xc2\xe1-\xe3] )
  | (?P<closer> /think> )
)"""
_SCANNERS: dict[type, tuple[Any, Any]] = {
    str: ("<", re.compile(_TAG, re.VERBOSE).match),
    bytes: (b"<", re.compile(_TAG.encode(), re.VERBOSE).match),
}
_NO_TAGS: Set[str] = frozenset()


def tags_in(text: str) -> Set[str]:
    """Their names, with "first" too if a thought opens the text. Or just "blank"."""
    if type(text) is not str and isinstance(text, Gap):
        return text.tags
    if "<" in text:
        return names_of(find_tags(text))
    return _NO_TAGS if text and not text.isspace() else {"blank"}


def names_of(tags: list[tuple[int, str]], start: int = 0) -> Set[str]:
    """Of the tags that were found in a text that begins at `start`."""
    names = {name for _, name in tags}
    return names | {"first"} if (start, "think") in tags[:1] else names


def find_tags(text: str | bytes) -> list[tuple[int, str]]:
    """The place and name of each, in a text or in JSON that has no escapes for `<` or `/`."""
    less, match = _SCANNERS[bytes if isinstance(text, bytes) else str]
    tags = []
    # `find` skips plain text ten times as fast as a pattern's own search.
    place = text.find(less)
    while place >= 0:
        if found := match(text, place):
            tags.append((place, found.lastgroup))
        place = text.find(less, place + 1)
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
    if turn.role == ASSISTANT and not tags.isdisjoint(("think", "marker", "answer", "closer")):
        traits += ["inline-reasoning"] if {"first", "answer"} <= tags else _reasoning_traits(turn)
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
