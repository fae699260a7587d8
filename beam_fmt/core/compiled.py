"""Compiles plain Python loops over bytes with Numba, and gives them two ways to move many at once.

Importing this loads the compiler, so only large jobs do. Compiled loops check no bounds, unless
NUMBA_BOUNDSCHECK=1 is set, as the fuzz tests do.
"""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic
from numpy.typing import NDArray

from beam_fmt.core import jsontext

F = TypeVar("F", bound=Callable[..., Any])
Bytes = NDArray[np.uint8]
Numbers = NDArray[np.signedinteger[Any]]

QUOTE, BACKSLASH, SPACE = b'"\\ '
STEP = 32
"""`copy_plain` moves this many bytes at a time, so its target needs as many to spare."""
_SPELLINGS = [jsontext.encode(chr(code))[1:-1] for code in range(128)]
_SPELLED = np.frombuffer(b"".join(each.ljust(6) for each in _SPELLINGS), np.uint8)
_SPELLED_LENGTHS = np.array([len(each) for each in _SPELLINGS])


class _DiskCache(FunctionCache):  # type: ignore[misc]
    """Loads a loop without first setting up the compiler, which takes 0.1 s and 35 MB a worker."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh = lambda: None
        try:
            return super().load_overload(sig, target_context)
        finally:
            del target_context.refresh


def compiled(function: F) -> F:
    """Compiles on the first call, and keeps the result on disk where a folder can be written."""
    # These loops allocate nothing. Counting references to their arrays would double their time.
    loop: Any = numba.njit(function, _nrt=False, forceinline=True)
    # Numba refuses if neither the install nor the user's cache folder is writable.
    with contextlib.suppress(RuntimeError):
        if not numba.config.BOUNDSCHECK:
            # It has no public way to choose a cache. test_compiled.py fails if this stops working.
            loop._cache = _DiskCache(function)
    return cast(F, loop)


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [at])


@intrinsic  # type: ignore[untyped-decorator]
def _memcpy(_: Any, target: Any, to: Any, source: Any, at: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        into = _address(context, builder, target, given[0], given[1])
        cgutils.raw_memcpy(
            builder, into, _address(context, builder, source, *given[2:4]), given[4], 1
        )

    return numba.void(target, numba.int64, source, numba.int64, numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _copy_step(_: Any, target: Any, to: Any, source: Any, at: Any) -> Any:
    """Copies STEP bytes as one vector, and gives how many come before the first special one."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), STEP)
        into = builder.bitcast(_address(context, builder, target, *given[:2]), vector.as_pointer())
        out_of = builder.bitcast(
            _address(context, builder, source, *given[2:]), vector.as_pointer()
        )
        loaded = builder.load(out_of, align=1)
        builder.store(loaded, into, align=1)
        quote, backslash, control = (
            builder.icmp_unsigned(test, loaded, ir.Constant(vector, [byte] * STEP))
            for test, byte in (("==", QUOTE), ("==", BACKSLASH), ("<", SPACE))
        )
        bits = builder.bitcast(
            builder.or_(builder.or_(quote, backslash), control), ir.IntType(STEP)
        )
        return builder.zext(builder.cttz(bits, cgutils.false_bit), ir.IntType(64))

    return numba.int64(target, numba.int64, source, numba.int64), generate


@compiled
def copy(target: Bytes, to: int, source: Bytes, start: int, end: int) -> int:
    """Copies `source[start:end]` to `target[to:]`, and gives where the copy ends."""
    if end > start:
        _ = source[end - 1], target[to + end - start - 1]  # For the bounds checks.
        _memcpy(target, to, source, start, end - start)
    return to + end - start


@compiled
def copy_plain(target: Bytes, to: int, source: Bytes, start: int, end: int) -> int:
    """Copies up to a quote, a backslash, a control character or `end`, and gives the count."""
    at = start
    while at < end and at + STEP <= len(source):
        _ = target[to + at - start + STEP - 1]  # For the bounds checks.
        plain = _copy_step(target, to + at - start, source, at)
        at += plain
        if plain < STEP:
            return min(at, end) - start
    while at < end and source[at] >= SPACE and source[at] != QUOTE and source[at] != BACKSLASH:
        target[to + at - start] = source[at]
        at += 1
    return min(at, end) - start


@compiled
def write_ascii(target: Bytes, to: int, code: int) -> int:
    """Writes a character as it is spelled in our JSON strings, and gives where it ends."""
    for at in range(_SPELLED_LENGTHS[code]):
        target[to + at] = _SPELLED[6 * code + at]
    return to + int(_SPELLED_LENGTHS[code])


@compiled
def is_utf8(text: Bytes) -> bool:
    """Tells whether text that starts with three ASCII bytes and ends in one is valid UTF-8."""
    faults = False
    for at in range(len(text) - 3):  # With no branch, so that it is vectorised.
        third, second, last, byte = text[at], text[at + 1], text[at + 2], text[at + 3]
        must_continue = (last >= 0xC0) | (second >= 0xE0) | (third >= 0xF0)
        faults |= must_continue != ((byte >= 0x80) & (byte < 0xC0))
        faults |= (byte == 0xC0) | (byte == 0xC1) | (byte > 0xF4)
        faults |= ((last == 0xE0) & (byte < 0xA0)) | ((last == 0xED) & (byte > 0x9F))
        faults |= ((last == 0xF0) & (byte < 0x90)) | ((last == 0xF4) & (byte > 0x8F))
    return not faults
