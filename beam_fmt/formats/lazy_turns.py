"""Turns that are only a role and content, as the decoder gives them: read a batch at a time."""

from bisect import bisect
from collections.abc import Iterator, Mapping
from itertools import accumulate, chain
from typing import Any

import numpy as np

from beam_fmt import jsontext
from beam_fmt.decoding import LazyTurn
from beam_fmt.outline import Outline, outline_of, turn_key
from beam_fmt.record import Prose, Text, Turn

# White space, escapes, the closing quote, and the first bytes of Unicode's other spaces.
_MAY_BE_BLANK = np.isin(np.arange(256), list(b' "\\\xc2\xe1\xe2\xe3'))


def read_lazy_turns(
    lists: list[list[LazyTurn]], speakers: Mapping[str, str]
) -> Iterator[tuple[list[Turn], Outline | None]]:
    """Each list's turns and their outline, or None for that if some turn is no speaker's text."""
    items = list(chain.from_iterable(lists))
    roles: list[Any] = [speakers.get(item.role) for item in items]
    contents: list[Any] = [item.content for item in items]
    turns: list[Turn] = list(map(Prose, roles, contents))
    find_unusual = _unusual_texts if type(contents[0]) is str else _unusual_literals
    for at, text in find_unusual(contents):
        if text is None or not turns[at].role:
            roles[at] = None
        else:
            turns[at] = Turn(turns[at].role, text)
            roles[at] = turn_key(turns[at])
    ends = list(accumulate(map(len, lists)))
    slices = list(map(slice, [0, *ends], ends))
    keys = map(tuple(roles).__getitem__, slices)
    outlines = map(_outline_if_known if None in roles else outline_of, keys)
    return zip(map(turns.__getitem__, slices), outlines, strict=True)


def _outline_if_known(keys: tuple[Any, ...]) -> Outline | None:
    return None if None in keys else outline_of(keys)


def _unusual_texts(texts: list[Any]) -> Iterator[tuple[int, Text | None]]:
    return ((at, t) for at, t in enumerate(texts) if "<" in t or not t or t.isspace())


def _unusual_literals(literals: list[Any]) -> Iterator[tuple[int, Text | None]]:
    """Each JSON value that may not be prose: as a text, or as None if it is some other value."""
    joined = b"".join([*literals, b" "])
    lengths = np.fromiter(map(len, literals), np.int64, len(literals))
    starts = np.cumsum(lengths) - lengths
    codes = np.frombuffer(joined, np.uint8)
    is_text = codes[starts] == ord('"')
    is_odd = ~is_text | _MAY_BE_BLANK[codes[starts + 1]]
    for at in np.flatnonzero(is_odd).tolist():
        yield at, jsontext.decode_own(literals[at]) if is_text[at] else None
    found = joined.find(b"<")
    bounds = [*starts.tolist(), len(joined)] if found >= 0 else []
    while found >= 0:
        at = bisect(bounds, found) - 1
        if not is_odd[at]:
            yield at, literals[at]
        found = joined.find(b"<", bounds[at + 1])


def thawed(value: Any) -> Any:
    """Ordinary JSON values for a list that was taken for one of turns."""
    is_lazy = type(value) is list and any(isinstance(item, LazyTurn) for item in value)
    return jsontext.decode(jsontext.encode(value)) if is_lazy or type(value) is tuple else value
