"""Finds personal data and credentials in a text, and takes them out of what is quoted."""

import functools
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from beam_fmt.quality.checks import CHECKS
from beam_fmt.quality.patterns import Matcher, compiled, data_file, matcher

Extras = tuple[tuple[str, str], ...]
"""The user's own patterns, each after the name of its filter."""

MOST_RECALLED = 100
"""So many of a row's values are also replaced where nothing around them says what they are."""
_CONTEXT = 24
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|([nrt/]))?")
_LAST_WORD = r"[\d(+][\d ()+.-]{4,}|[\w@%+./=!#$&*-]*[\d@][\w@%+./=!#$&*-]*"
"""What may be the start of a private value, which has lost its shape at a cut."""


class Found(NamedTuple):
    """One private value, and where it is in its text."""

    start: int
    end: int
    type: str
    filter: str


class _Kind(NamedTuple):
    filter: str
    type: str
    pattern: str
    check: str | None = None


class Finder:
    """Finds the values that the filters `pii` and `secret`, or one of them, are about."""

    def __init__(self, filters: tuple[str, ...], extras: Extras) -> None:
        listed = data_file("private")
        self._kinds = [_Kind(name, **kind) for name in filters for kind in listed[name]]
        self._kinds += [_Kind(name, name, f"({own})") for name, own in extras if name in filters]

    @functools.cached_property
    def _occurring(self) -> Matcher:
        """Tells quickly which patterns occur in a text. Their values may yet fail their checks."""
        return matcher([kind.pattern for kind in self._kinds])

    def find(self, text: str) -> list[Found]:
        """Lists a text's private values in order. Those that overlap are joined."""
        kinds = (self._kinds[number] for number in sorted(self._occurring(text) or ()))
        return _apart(found for kind in kinds for found in _of_kind(kind, text))

    def replaced(self, text: str, placeholder: Callable[[str, str], str]) -> str:
        """Replaces each value by what `placeholder` makes of its type and its text."""
        pieces: list[str] = []
        done = 0
        for start, end, kind, _ in self.find(text):
            pieces += text[done:start], placeholder(kind, text[start:end])
            done = end
        return "".join([*pieces, text[done:]]) if pieces else text

    def concealed(self, quotation: str) -> str:
        """Takes the values out of a text that may be JSON, even broken or escaped."""
        plain, old_offset = _unescaped(quotation)
        pieces: list[str] = []
        done = 0
        for start, end, kind, _ in _apart(_with_repeats(self.find(plain), plain)):
            pieces += quotation[done : old_offset(start)], f"[{label(kind)}]"
            done = old_offset(end)
        return "".join([*pieces, quotation[done:]])

    def concealed_row(self, raw: str) -> str:
        """Also takes out what may be the start of a value, if the row's text breaks off."""
        raw = self.concealed(raw)
        last = compiled(f"(?:{_LAST_WORD})\\s*$").search(raw)
        return f"{raw[: last.start()]}…" if last and len(last.group().strip()) > 4 else raw

    def concealed_excerpt(self, excerpt: str) -> str:
        """Also takes out what may be the start of a value, before the mark of a cut."""
        excerpt = self.concealed(excerpt)
        return str(compiled(f"(?:{_LAST_WORD})…").sub("…", excerpt)) if "…" in excerpt else excerpt


@functools.lru_cache(16)
def finder(filters: tuple[str, ...] = ("pii", "secret"), extras: Extras = ()) -> Finder:
    """Gives the process's one finder for these filters."""
    return Finder(filters, extras)


def label(kind: str) -> str:
    """Gives the name of a type as placeholders have it: `API_KEY`."""
    return kind.upper().replace("-", "_")


def concealed(value: Any) -> Any:
    """Gives a JSON value that is meant for display, without the private values in its texts."""
    if isinstance(value, str):
        return value if value.startswith("data:image/") else finder().concealed_excerpt(value)
    if isinstance(value, dict):
        special: dict[str, Callable[[Any], Any]] = {"file": str, "raw": finder().concealed_row}
        return {key: special.get(key, concealed)(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(concealed, value))
    return value


def _of_kind(kind: _Kind, text: str) -> Iterator[Found]:
    pattern = compiled(kind.pattern, captures=True)
    for match in pattern.finditer(text):
        start, end = match.span(min(pattern.groups, 1))
        around = text[max(0, start - _CONTEXT) : start], text[end : end + _CONTEXT]
        if start < end and (not kind.check or CHECKS[kind.check](text[start:end], *around)):
            yield Found(start, end, kind.type, kind.filter)


def _apart(every: Iterable[Found]) -> list[Found]:
    apart: list[Found] = []
    for found in sorted(every, key=lambda each: (each.start, -each.end)):
        if apart and found.start < apart[-1].end:
            apart[-1] = apart[-1]._replace(end=max(found.end, apart[-1].end))
        else:
            apart.append(found)
    return apart


def _with_repeats(values: list[Found], text: str) -> Iterator[Found]:
    yield from values
    distinct = {text[found.start : found.end]: found for found in values}
    for value, found in islice(distinct.items(), MOST_RECALLED):
        start = text.find(value)
        while start >= 0:
            yield found._replace(start=start, end=start + len(value))
            start = text.find(value, start + len(value))


def _unescaped(text: str) -> tuple[str, Callable[[int], int]]:
    """Decodes JSON's escapes, and gives the function from a new offset to the old one."""
    marks, shifts = [0], [0]

    def unescaped(escape: re.Match[str]) -> str:
        if not escape.lastindex:
            return escape[0]
        shifts.append(shifts[-1] + len(escape[0]) - 1)
        marks.append(escape.end() - shifts[-1])
        letter = chr(int(escape[1], 16)) if escape[1] else "/" if escape[2] == "/" else "\n"
        return "?" if "\ud800" <= letter <= "\udfff" else letter

    plain = _ESCAPE.sub(unescaped, text)
    return plain, lambda offset: offset + shifts[bisect_right(marks, offset) - 1]
