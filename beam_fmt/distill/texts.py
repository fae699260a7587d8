"""Prompts and replies, which may be text, a number or a list of parts."""

from typing import Any

from beam_fmt import jsontext
from beam_fmt.distill.cells import typed_list
from beam_fmt.distill.faults import OutsideLength, UnusableRow
from beam_fmt.distill.kinds import PARTS, is_number, is_text
from beam_fmt.distill.shape import shown
from beam_fmt.distill.stage import Count
from beam_fmt.jsontext import Row
from beam_fmt.options import Options, option
from beam_fmt.problems import UsageError

Content = str | list[Row]


class Lengths(Options):
    min_length: Count = option(default=0, help="Leave out a shorter reply, in characters.")
    max_length: Count | None = option(default=None, help="Leave out a longer reply.")

    def __post_init__(self) -> None:
        if self.max_length is not None and self.max_length < self.min_length:
            raise UsageError("max_length is under min_length. Raise one or lower the other.")

    def check_length(self, length: int, what: str) -> None:
        if length < self.min_length:
            raise OutsideLength(f"{what} has {length} characters; min_length is {self.min_length}")
        if self.max_length is not None and length > self.max_length:
            raise OutsideLength(f"{what} has {length} characters; max_length is {self.max_length}")


class Replies(Lengths):
    system_prompt: str | None = option(default=None, help="For the rows that have none.")
    skip_empty: bool = option(default=True, help="Reject a reply that is only white space.")

    def reply(self, value: Any, key: str) -> str:
        """A reply as text, if it is within the limits."""
        text = value if type(value) is str else as_text(value, key)
        length = len(text.strip())
        if not length and self.skip_empty:
            raise UnusableRow(f"`{key}` is only white space")
        if self.min_length or self.max_length is not None:
            self.check_length(length, f"`{key}`")
        return text


def as_content(value: Any, key: str) -> Content:
    """Text or parts as they are, and a number as its text."""
    if type(value) is str or PARTS.holds(value):
        content: Content = value
        return content
    if is_number(value):
        return jsontext.to_text(value)
    raise UnusableRow(f"`{key}` must be text or {PARTS.words}, not {shown(value)}")


def as_text(value: Any, key: str) -> str:
    if type(value) is str:
        return value
    content = as_content(value, key)
    if not isinstance(content, str) and any(part["type"] != "text" for part in content):
        raise UnusableRow(f"`{key}` holds an image, where only text has room")
    return flattened(content)


def flattened(content: Content) -> str:
    if isinstance(content, str):
        return content
    return " ".join(part["text"] for part in content if part["type"] == "text")


def as_parts(content: Content) -> list[Row]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def image_part(url: str) -> Row:
    return {"type": "image_url", "image_url": {"url": url}}


def with_input(prompt: Content, addition: Any) -> Content:
    """An Alpaca `input` is the second half of its prompt."""
    text = as_text(addition, "input")
    return f"{prompt}\n{text}" if isinstance(prompt, str) else prompt + as_parts(text)


def as_references(value: Any, key: str) -> list[str]:
    """One reference counts as a list of one."""
    value = typed_list(value)
    references = value if type(value) is list else [value]
    if not all(map(is_text, references)):
        raise UnusableRow(f"`{key}` must be a list of paths or URLs, not {shown(value)}")
    return references


def between(text: str, start: str, end: str) -> str:
    """What the first pair of tags holds, stripped. Empty if there is no such pair."""
    opened = text.find(start)
    closed = text.find(end, opened + len(start)) if opened >= 0 else -1
    return text[opened + len(start) : closed].strip() if closed >= 0 else ""
