"""JSON text to rows, as cheaply as each row allows.

Most of a conversation's bytes are turn texts that no step needs to look into. A lazy decoder leaves
those as slices of the input (`msgspec.Raw`), which are later copied to the output as they are.
Whichever decoder takes a line, the row means the same.
"""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np

from beam_fmt import jsontext
from beam_fmt.jsontext import Row
from beam_fmt.problems import Problem, excerpt


class NotAnObject(Problem):
    """A line or an array item is a bare value (null, a text, a number, a list), not a row.

    Fix: remove it, or wrap it in an object with named fields.
    """


class LazyTurn(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """`{"role", "content"}` and nothing else. The content is any JSON value, still undecoded."""

    role: str
    content: msgspec.Raw


class LazyShareGptTurn(LazyTurn, gc=False):
    role: str = msgspec.field(name="from")
    content: msgspec.Raw = msgspec.field(name="value")


def _shallow_decoder(turn: Any) -> Callable[[bytes], Row]:
    """Takes only rows so shallow that their depth needs no check."""
    scalar: Any = str | int | float | bool | None
    small_object = dict[str, scalar | list[scalar] | dict[str, scalar]]
    column = scalar | small_object | list[scalar | list[scalar] | (turn or small_object)]  # type: ignore[valid-type]
    return msgspec.json.Decoder(dict[str, column], float_hook=jsontext.read_float).decode


_EAGER = _shallow_decoder(None)
_LAZY = (_shallow_decoder(LazyTurn), _shallow_decoder(LazyShareGptTurn))


def decode_rows(texts: Sequence[bytes], whole: bytes, *, lazy: bool) -> list[Row | Problem]:
    """A row, or the reason why there is none, for each text. `whole` is bytes that hold them all.

    With `lazy`, lists of plain turns may come as `LazyTurn`s, which only `Parse` understands.
    """
    decoders = _decoders(texts[0], whole) if lazy and texts else [_EAGER]
    rows: list[Row | Problem] = []
    remaining = iter(texts)
    while True:
        try:
            rows.extend(map(decoders[0], remaining))
            return rows
        except (ValueError, RecursionError):
            rows.append(_decode_odd(texts[len(rows)], decoders))


def decode_row(text: bytes) -> Row | Problem:
    try:
        value = jsontext.decode(text)
    except Problem as problem:
        return problem.with_traceback(None)
    if type(value) is dict:
        return value
    return NotAnObject(f"expected an object, found {excerpt(jsontext.to_text(value))}")


def _decode_odd(text: bytes, decoders: list[Callable[[bytes], Row]]) -> Row | Problem:
    if len(decoders) > 1:
        try:
            row = decoders[1](text)
        except (ValueError, RecursionError):
            pass
        else:
            decoders.reverse()
            return row
    return decode_row(text)


def _decoders(first: bytes, whole: bytes) -> list[Callable[[bytes], Row]]:
    sharegpt = b'"from"' in first
    if (sharegpt or b'"role"' in first) and not _has_optional_escape(whole) and _is_utf8(whole):
        return [_LAZY[sharegpt], _LAZY[not sharegpt]]
    return [_EAGER]


def _has_optional_escape(data: bytes) -> bool:
    """`\\u003c` and `\\/` would hide markup from a byte search and change the output's bytes."""
    codes = np.frombuffer(data, np.uint8)
    escaped = codes[1:][codes[:-1] == ord("\\")].tobytes()
    return b"u" in escaped or b"/" in escaped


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
