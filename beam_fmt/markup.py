"""Finding tags in a turn's text without decoding it. Tags are ASCII, and are never escaped."""

import re
from typing import Any, Literal

from beam_fmt import reasoning
from beam_fmt.record import ASSISTANT, Turn

TextTrait = Literal["blank", "placeholder", "tool-tags", "inline-reasoning", "unclosed-reasoning"]

_TAG = r"""<(?:
    (?P<placeholder> (?:image|video|audio)> )
  | (?P<tool> (?:tools|tool_call|tool_response)> )
  | (?P<opener> think> | \|begin_of_thought\|> )
  | (?P<answer> /think> (?:\\n|\s)*+ [^"\\\xc2\xe1-\xe3] )
  | (?P<closer> /think> )
)"""
_SCANNERS: dict[type, tuple[Any, Any]] = {
    str: ("<", re.compile(_TAG, re.VERBOSE).match),
    bytes: (b"<", re.compile(_TAG.encode(), re.VERBOSE).match),
}


def text_traits(turn: Turn) -> list[TextTrait]:
    content = turn.content
    if isinstance(content, str) and (not content or content.isspace()):
        return [] if turn.calls else ["blank"]
    text: Any = content if isinstance(content, str) else b"" + content
    less, match = _SCANNERS[type(text)]
    tags = set()
    # `find` skips plain text ten times as fast as a pattern's own search.
    at = text.find(less)
    while at >= 0:
        if found := match(text, at):
            tags.add(found.lastgroup)
        at = text.find(less, at + 1)
    traits: list[TextTrait] = []
    if "placeholder" in tags:
        traits.append("placeholder")
    if "tool" in tags:
        traits.append("tool-tags")
    if turn.role == ASSISTANT and not tags.isdisjoint(("opener", "answer", "closer")):
        opens = text.startswith("<think>" if text is content else b'"<think>')
        traits += ["inline-reasoning"] if opens and "answer" in tags else _reasoning_traits(turn)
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
