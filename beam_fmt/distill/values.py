"""Gives a row's values as the stages need them. A prompt may be text, a number or parts.

A prompt may be text, a number or a list of parts.
"""

from typing import Any

from beam_fmt.core import jsontext
from beam_fmt.core.jsontext import Row
from beam_fmt.distill.faults import UnusableRow
from beam_fmt.formats.shapes.cells import typed_list
from beam_fmt.formats.shapes.shape import shown
from beam_fmt.formats.shapes.value_types import OBJECTS, PARTS, is_number, is_text

Content = str | list[Row]


def wrong_kind(key: str, kind: str, value: Any) -> UnusableRow:
    """Returns the problem of a row whose `key` holds the wrong type of value."""
    return UnusableRow(f"`{key}` must be {kind}, not {shown(value)}")


def stringified(value: Any) -> str:
    """Returns text as it is, and anything else as JSON."""
    return value if type(value) is str else jsontext.to_text(value)


def as_content(value: Any, key: str) -> Content:
    """Returns text or parts as they are, and a number as its text."""
    if type(value) is str or PARTS.holds(value):
        content: Content = value
        return content
    if is_number(value):
        return jsontext.to_text(value)
    raise wrong_kind(key, f"text or {PARTS.words}", value)


def as_text(value: Any, key: str) -> str:
    """Returns a value as text, or raises if it holds an image."""
    if type(value) is str:
        return value
    content = as_content(value, key)
    if not isinstance(content, str) and any(part["type"] != "text" for part in content):
        raise UnusableRow(f"`{key}` holds an image, where only text has room")
    return flattened(content)


def flattened(content: Content) -> str:
    """Returns the text of a prompt, without its images."""
    if isinstance(content, str):
        return content
    return " ".join(part["text"] for part in content if part["type"] == "text")


def as_parts(content: Content) -> list[Row]:
    """Returns a prompt as a list of parts."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def image_part(url: str) -> Row:
    """Returns the part of a message that shows an image."""
    return {"type": "image_url", "image_url": {"url": url}}


def with_input(prompt: Content, addition: Any) -> Content:
    """Appends an Alpaca `input` to its prompt."""
    text = as_text(addition, "input")
    return f"{prompt}\n{text}" if isinstance(prompt, str) else prompt + as_parts(text)


def with_images(prompt: Content, urls: list[str]) -> Content:
    """Puts images before a prompt."""
    return [*map(image_part, urls), *as_parts(prompt)] if urls else prompt


def as_references(value: Any, key: str) -> list[str]:
    """Returns a list of paths or URLs. One reference counts as a list of one."""
    value = typed_list(value)
    references = value if type(value) is list else [value]
    if not all(map(is_text, references)):
        raise wrong_kind(key, "a list of paths or URLs", value)
    return references


def between(text: str, start: str, end: str) -> str:
    """Returns the stripped text inside the first pair of tags, or "" if there is no such pair."""
    opened = text.find(start)
    closed = text.find(end, opened + len(start)) if opened >= 0 else -1
    return text[opened + len(start) : closed].strip() if closed >= 0 else ""


def without(row: Row, *keys: str) -> Row:
    """Returns a copy of a row that lacks these keys."""
    return {key: value for key, value in row.items() if key not in keys}


def last_exchange(row: Row) -> Row:
    """Returns an SFT row as `instruction`, `response` and `images`, and any other row as it is.

    Its images are those of `images`, or else of `metadata.images`, or else of the prompt's parts.
    """
    messages = typed_list(row.get("messages"))
    if not messages or row.get("instruction") or row.get("problem"):
        return row
    if not OBJECTS.holds(messages):
        raise wrong_kind("messages", "a list of messages", messages)
    said = {message.get("role"): message.get("content") or "" for message in messages}
    prompt = as_parts(as_content(said.get("user", ""), "messages"))
    metadata = row["metadata"] if type(row.get("metadata")) is dict else {}
    shown = [part["image_url"]["url"] for part in prompt if part["type"] != "text"]
    more = {
        "system": said.get("system"),
        "images": row.get("images") or metadata.get("images") or shown,
    }
    flat = {"instruction": flattened(prompt), "response": said.get("assistant", "")}
    return without(row, "messages", "metadata") | flat | {k: v for k, v in more.items() if v}
