"""JSON text to rows, as cheaply as each row allows.

Most of a conversation's bytes are turn texts that no step needs to look into. A lazy decoder leaves
those as slices of the input (`msgspec.Raw`), which are later copied to the output as they are.
Whichever decoder takes a line, the row means the same.
"""

from collections.abc import Callable, Sequence
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Literal

import msgspec
import numpy as np

from beam_fmt import jsontext
from beam_fmt.jsontext import Row
from beam_fmt.problems import Problem, excerpt
from beam_fmt.roles import ROLES

if TYPE_CHECKING:
    _Role = str
else:
    _Role = Literal[tuple(ROLES)]  # So decoded to shared strings, which need no hashing or freeing.


class NotAnObject(Problem):
    """A line or an array item is a bare value (null, a text, a number, a list), not a row.

    Fix: remove it, or wrap it in an object with named fields.
    """


class LazyTurn(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """`{"role", "content"}` and nothing else. The content is any JSON value, still undecoded."""

    role: _Role
    content: msgspec.Raw

    def value(self) -> Any:
        content: Any = self.content
        return content if type(content) is str else jsontext.decode(content)


class LazyShareGptTurn(LazyTurn, gc=False):
    role: _Role = msgspec.field(name="from")
    content: msgspec.Raw = msgspec.field(name="value")


class _TextTurn(LazyTurn, gc=False):
    """Where there are escapes to undo, texts are decoded at once."""

    content: str  # type: ignore[assignment]


class _ShareGptTextTurn(LazyShareGptTurn, gc=False):
    content: str = msgspec.field(name="value")  # type: ignore[assignment]


LAZY_TURNS = frozenset((LazyTurn, LazyShareGptTurn, _TextTurn, _ShareGptTextTurn))


Decoder = Callable[[bytes], Row]
_Scalar = str | int | bool | None
_SmallObject = dict[str, _Scalar | list[_Scalar] | dict[str, _Scalar]]


def _shallow_decoder(turn: Any) -> Decoder:
    """Takes rows too shallow to need a depth check, and no fractions, which it would respell."""
    items = _Scalar | list[_Scalar] | turn
    column = _Scalar | _SmallObject | GenericAlias(list, items)
    return msgspec.json.Decoder(GenericAlias(dict, (str, column))).decode


def _column_decoder(key: str, turn: Any) -> Decoder:
    """Takes plain turns beside columns of any kind, at the price of a second pass."""
    split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
    read_turns = msgspec.json.Decoder(list[turn]).decode

    def decode(text: bytes) -> Row:
        columns: Row = split(text)
        turns, columns[key] = read_turns(columns.get(key, b"")), None
        row: Row = jsontext.decode(jsontext.encode(columns))
        row[key] = turns
        return row

    return decode


_EAGER = [_shallow_decoder(_SmallObject)]
_LAZY = [
    _shallow_decoder(LazyShareGptTurn),
    _shallow_decoder(LazyTurn),
    _column_decoder("conversations", LazyShareGptTurn),
    _column_decoder("messages", LazyTurn),
]
_FOR_ESCAPES = [_shallow_decoder(_ShareGptTextTurn), _shallow_decoder(_TextTurn)]
_MISS = (ValueError, RecursionError, Problem)


def decode_rows(texts: Sequence[bytes], whole: bytes, *, lazy: bool) -> list[Row | Problem]:
    """A row, or the reason why there is none, for each text. `whole` is bytes that hold them all.

    With `lazy`, lists of plain turns may come as `LazyTurn`s, which only `Parse` understands.
    """
    lazy = lazy and any(b'"from"' in text or b'"role"' in text for text in texts[:4])
    is_safe = lazy and not _has_optional_escape(whole) and _is_utf8(whole)
    decoders = list(_LAZY if is_safe else _FOR_ESCAPES if lazy else _EAGER)
    rows: list[Row | Problem] = []
    remaining = iter(texts)
    odd = 0
    # Once odd rows are the rule, trying the special decoders first only wastes time.
    while odd < 4 + len(rows) // 3:
        try:
            rows.extend(map(decoders[0], remaining))
            return rows
        except _MISS:
            text = texts[len(rows)]
            row = _try_others(text, decoders)
            odd += row is None
            rows.append(decode_row(text) if row is None else row)
    rows.extend(map(decode_row, remaining))
    return rows


def decode_row(text: bytes) -> Row | Problem:
    try:
        value = jsontext.decode(text)
    except Problem as problem:
        return problem.with_traceback(None)
    if type(value) is dict:
        return value
    return NotAnObject(f"expected an object, found {excerpt(jsontext.to_text(value))}")


def _try_others(text: bytes, decoders: list[Decoder]) -> Row | None:
    """The decoder that fits moves to the front, since neighbours tend to be alike."""
    for place in range(1, len(decoders)):
        try:
            row = decoders[place](text)
        except _MISS:
            continue
        decoders.insert(0, decoders.pop(place))
        return row
    return None


def _has_optional_escape(data: bytes) -> bool:
    """`\\u003c` and `\\/` would hide markup from a byte search and change the output's bytes."""
    codes = np.frombuffer(data, np.uint8)
    found = codes[1:] == ord("u")
    found |= codes[1:] == ord("/")
    found &= codes[:-1] == ord("\\")
    return bool(found.any())


def _is_utf8(data: bytes) -> bool:
    """`Raw` checks no encoding. Arrow does so several times faster than `bytes.decode`."""
    import pyarrow as pa

    offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
    try:
        pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(data)]).validate(
            full=True
        )
    except pa.ArrowInvalid:
        return False
    return True
