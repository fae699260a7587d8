"""An opaque value stands in for a row's text or number while the steps are traced."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

import msgspec

from beam_fmt.model.tags import OPENERS, SETTINGS

EDGE = b"\0"
"""Stands on both sides of a slot's number in encoded text. No JSON has this byte."""


class ValueNeeded(BaseException):
    """Is raised when a step asks for a value's content. `except Exception` does not catch it."""


class ValueClass(NamedTuple):
    """A class is all that the steps and the schema may know of a value."""

    type: type
    tags: frozenset[str] = frozenset()
    openers: frozenset[str] = frozenset()
    """Those of `OPENERS` with which it starts."""
    marks: tuple[str, ...] = ()
    """What `containers.schema.marks_of` notes."""
    lacks_settings: bool = False
    """True if it is known to have no match of `SETTINGS`."""
    names_no_media: bool = False
    """True if it is known not to end like the name of a media file."""


@dataclass
class Trace:
    """Records what the steps asked of one skeleton's opaque values."""

    values: Sequence[bytes] = ()
    """Those of one real row. They answer whether two slots are equal."""
    compared: dict[tuple[int, int], bool] = field(default_factory=dict)
    """Each such answer. The template is only for rows that would give the same ones."""
    is_writing: bool = False
    was_refused: bool = False
    """Set with each refusal, so that not even a bare `except` hides one."""


class Opaque:
    """Stands for any value of one class. It can be moved, and refuses to tell its content.

    It passes `isinstance` for its type, so steps must test values that way and not by `type()`.
    """

    __slots__ = ("_class", "_number", "_spelling", "_trace")

    def __init__(self, trace: Trace, value_class: ValueClass, number: int) -> None:
        self._trace, self._class, self._number = trace, value_class, number
        self._spelling = b"%b%d%b" % (EDGE, number, EDGE)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._class.type

    @property
    def known_tags(self) -> frozenset[str]:
        return self._class.tags

    @property
    def known_media(self) -> None:
        """Answers `media_named_by` with None if its class says so, and otherwise refuses."""
        if not self._class.names_no_media:
            self._refuse()

    def as_json(self) -> msgspec.Raw:
        """Spells the value as its slot's number. Only a template's writer may ask for that."""
        if not self._trace.is_writing:
            self._refuse()
        return msgspec.Raw(b'"%b"' % self._spelling if self._class.type is str else self._spelling)

    def __bool__(self) -> bool:
        """An empty text is a part of the skeleton."""
        return self._class.type is str or self._refuse()

    def __eq__(self, other: object) -> bool:
        if other is self:
            return True
        is_text = self._class.type is str
        if is_text and type(other) is Opaque and min(self._number, other._number) >= 0:
            is_equal = self._trace.values[self._number] == self._trace.values[other._number]
            return self._trace.compared.setdefault((self._number, other._number), is_equal)
        if isinstance(other, str if is_text else int | float) and other != "":
            self._refuse()
        return False

    def startswith(self, starts: str | tuple[str, ...]) -> bool:
        """Answers if the value's openers settle the question, and refuses if not."""
        listed = (starts,) if isinstance(starts, str) else starts
        if not self._class.openers.isdisjoint(listed):
            return True
        absent = tuple(set(OPENERS) - self._class.openers)
        return False if all(start.startswith(absent) for start in listed) else self._refuse()

    def __contains__(self, part: str) -> bool:
        return False if self._class.lacks_settings and SETTINGS.search(part) else self._refuse()

    def __add__(self, other: object) -> "Opaque":
        """Joins plain texts across a line break, where no tag and no date can form."""
        if type(other) is Opaque and other._class == self._class and self._spelling[-2:] == rb"\n":
            ending = other._spelling
        elif type(other) is str and other.endswith("\n") and other.isspace():
            ending = msgspec.json.encode(other)[1:-1]
        else:
            self._refuse()
        if self._class != ValueClass(str):
            self._refuse()
        joined = Opaque(self._trace, self._class, -1)
        joined._spelling = self._spelling + ending
        return joined

    def __getattr__(self, name: str) -> NoReturn:
        getattr(self._class.type, name)  # What no such value has is missing as usual.
        self._refuse()

    def _refuse(self, *_: Any) -> NoReturn:
        self._trace.was_refused = True
        raise ValueNeeded


# Python looks these up on the type, and would raise a TypeError that a step might catch.
for _name in (
    *("hash", "str", "repr", "format", "len", "iter", "getitem", "lt", "le", "gt"),
    *("ge", "int", "float", "index", "round", "abs", "neg", "radd", "sub", "rsub", "mul", "rmul"),
    *("truediv", "rtruediv", "floordiv", "mod", "pow"),
):
    setattr(Opaque, f"__{_name}__", Opaque._refuse)
