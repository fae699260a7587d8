"""Options, declared once and shared by the command line, recipes and the Python API."""

import dataclasses
import re
import typing
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self, TypeVar, dataclass_transform

import msgspec

from beam_fmt.core.problems import UsageError, nearest

T = TypeVar("T")

_SURROGATE = re.compile("[\ud800-\udfff]")
_SIZE = re.compile(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", re.IGNORECASE)


def option(*, default: T, help: str, metavar: str | None = None) -> T:
    """Declares one option. A tuple option may be repeated; a name's trailing `_` is dropped."""
    return dataclasses.field(default=default, metadata={"help": help, "metavar": metavar})


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(option,))
class Options:
    """A group of options is a frozen dataclass. Its docstring's first line titles it in `--help`.

    Checks that types cannot express go in `__post_init__`, and raise `UsageError`.
    """

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)

    @classmethod
    def declared(cls) -> dict[str, tuple[dataclasses.Field[Any], Any]]:
        """Gives each option's field and type, by name."""
        types = typing.get_type_hints(cls, include_extras=True)
        fields = dataclasses.fields(typing.cast(Any, cls))
        return {field.name: (field, types[field.name]) for field in fields}

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """Builds the group from those of `values` that belong to it. None means "not given"."""
        given = {field_key(name): value for name, value in values.items() if value is not None}
        return cls(
            **{
                name: coerce(name, given[field_key(name)], kind)
                for name, (_, kind) in cls.declared().items()
                if field_key(name) in given
            }
        )

    def values(self) -> dict[str, Any]:
        """Gives every option's value, by the name that recipes use."""
        return {field_key(name): getattr(self, name) for name in self.declared()}

    def given(self) -> dict[str, Any]:
        """Gives the options that differ from their defaults."""
        defaults = type(self)().values()
        return {name: value for name, value in self.values().items() if value != defaults[name]}


def field_key(name: str) -> str:
    """Gives an option's name as recipes and reports spell it: `max_errors`, `from`."""
    return name.replace("-", "_").rstrip("_")


def flag(name: str) -> str:
    """Gives an option's name as the command line spells it: `--max-errors`."""
    return "--" + field_key(name).replace("_", "-")


def choices(kind: Any) -> list[str]:
    """Lists the words that a type allows, if it is built from `Literal`s."""
    if typing.get_origin(kind) is Literal:
        return [str(word) for word in typing.get_args(kind)]
    return [word for member in typing.get_args(kind) for word in choices(member)]


def refuse_unknown(names: Iterable[str], groups: Iterable[type[Options]]) -> None:
    """Raises a `UsageError` for the first name that none of the groups declares."""
    known = [field_key(name) for group in groups for name in group.declared()]
    for name in names:
        if field_key(name) not in known:
            raise UsageError(f"Unknown option {name!r}. {nearest(field_key(name), known)}")


def coerce(name: str, value: Any, kind: Any) -> Any:
    """Gives an option's value as its declared type."""
    if hasattr(value, "__fspath__"):
        value = str(value)
    if typing.get_origin(kind) is tuple:
        if isinstance(value, Mapping):
            lists = {key: item if isinstance(item, list) else [item] for key, item in value.items()}
            value = [f"{key}={item}" for key, items in lists.items() for item in items]
        items = value if isinstance(value, list | tuple | set | frozenset) else [value]
        return tuple(coerce(name, item, typing.get_args(kind)[0]) for item in items)
    if isinstance(value, str) and _SURROGATE.search(value):
        raise UsageError(
            f"{flag(name)} has half of a character, or bytes that are not UTF-8."
            " Write the character itself, in UTF-8."
        )
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        words = choices(kind)
        advice = nearest(str(value), words) if words else f"{error}.".replace(" | null", "")
        raise UsageError(f"{flag(name)} cannot be {value!r}. {advice}") from None


def parse_size(name: str, size: int | str) -> int:
    """Gives the number of bytes in `500MB`, `1.5GiB` or a plain number."""
    found = _SIZE.fullmatch(str(size).strip())
    if found:
        power = " kmgt".index((found[2] or " ").lower())
        if count := int(float(found[1]) * (1024 if found[3] else 1000) ** power):
            return count
    raise UsageError(f"{flag(name)} cannot be {size!r}. Give a size such as 500MB or 2GiB.")


def parse_amount(name: str, amount: int | str) -> int | float:
    """Reads a count (`100`) as an int, or a share (`5%`) as a float from 0 to 1."""
    text = str(amount).strip()
    if text.isdecimal():
        return int(text)
    if re.fullmatch(r"\d*\.?\d+%", text) and float(text[:-1]) <= 100:
        return float(text[:-1]) / 100
    raise UsageError(f"{flag(name)} cannot be {amount!r}. Give a count (100) or a share (5%).")


def parse_pairs(name: str, pairs: Iterable[str]) -> dict[str, str]:
    """Reads `KEY=VALUE` items as a dict."""
    parsed = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise UsageError(f"{flag(name)} cannot be {pair!r}. Write it as NAME=VALUE.")
        parsed[key] = value
    return parsed


def split_commas(items: Iterable[str]) -> list[str]:
    """Reads the values of `--x a,b --x c` as `[a, b, c]`."""
    return [word.strip() for item in items for word in item.split(",") if word.strip()]
