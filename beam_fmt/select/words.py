"""Splits text into tokens: lower-cased words, and single Chinese or Japanese characters.

Tokens exist only as hashes, which are computed for many texts at once.
"""

import functools
import itertools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from beam_fmt.select.hashing import Hashes, mixed

UNSPACED = (
    "\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U0003ffff"
)
_IS_UNSPACED = re.compile(f"[{UNSPACED}]").match
_WIDE = f"[{UNSPACED}\u3001-\u303f\uff01-\uff65]"
_NEEDLESS_SPACE = re.compile(f" (?:(?={_WIDE})|(?<={_WIDE} ))")
_PUNCTUATION = re.compile(r"(?<![.,!?;:…])[.,!?;:…]++(?!\S)|[。，、！？；：]")

_BETWEEN_TOKENS = re.compile(r"[\s,.。，]")
_AT_ONCE = 2**18

_SEPARATOR, _LETTER, _TOKEN, _UNSEEN = range(4)
_BASE = 0xD1342543DE82EF95


class Shingles(NamedTuple):
    """Holds the hashes of the shingles, which are runs of tokens, in some texts."""

    hashes: Hashes
    """One for each run of tokens, text after text."""
    counts: NDArray[np.intp]
    """How many each text has: none, if it is shorter than a run."""


def normalized(text: str) -> str:
    """Gives the text without letter case, and with one space between words."""
    text = " ".join(text.casefold().split())
    return text if text.isascii() else _NEEDLESS_SPACE.sub("", text)


def whole_hash(text: str) -> int:
    """Hashes a text that is too short for shingles. Operators count, but punctuation does not."""
    return xxhash.xxh3_64_intdigest(normalized(_PUNCTUATION.sub(" ", text) or text).encode())


def shingles(texts: Sequence[str], size: int) -> Shingles:
    """Hashes each run of `size` tokens in these texts."""
    joined = "\n".join(["", *texts])
    # Hashing takes some 50 bytes for each character, so much text is cut between tokens.
    cuts = [0]
    while gap := _BETWEEN_TOKENS.search(joined, cuts[-1] + _AT_ONCE):
        cuts.append(gap.start())
    cuts.append(len(joined))
    parts = [_tokens(joined[start:end], start) for start, end in itertools.pairwise(cuts)]
    tokens, starts = (np.concatenate(each) for each in zip(*parts, strict=True))
    sums, inverses = _running_sums(tokens)
    runs = sums[size:] - sums[:-size]
    runs *= inverses[: len(runs)]

    text_ends = np.cumsum(np.fromiter(map(len, texts), np.intp, len(texts)) + 1)
    lengths = np.diff(np.searchsorted(starts, text_ends), prepend=0)
    counts = np.maximum(lengths - (size - 1), 0)
    pattern = np.column_stack([counts, lengths - counts]).ravel()
    is_inside = np.repeat(np.tile([True, False], len(texts)), pattern)
    return Shingles(mixed(runs[is_inside[: len(runs)]]), counts)


def token_spans(text: str) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Returns where each token of a text starts, and where it ends."""
    _, kinds = _characters(np.frombuffer(f"\n{text}\n".encode("utf-32-le"), np.uint32))
    is_token, is_letter = kinds[1:-1] == _TOKEN, kinds == _LETTER
    starts = np.flatnonzero(is_token | (is_letter[1:-1] > is_letter[:-2]))
    return starts, np.flatnonzero(is_token | (is_letter[1:-1] > is_letter[2:])) + 1


def _tokens(text: str, offset: int) -> tuple[Hashes, NDArray[np.intp]]:
    """Gives each token's hash and start. The text's first character must be a separator."""
    values, kinds = _characters(np.frombuffer(f"{text}\n".encode("utf-32-le"), np.uint32))
    starts = np.flatnonzero(
        (kinds[1:] == _TOKEN) | ((kinds[1:] == _LETTER) > (kinds[:-1] == _LETTER))
    )
    # Separators are worth nothing, so a token may as well reach to the start of the next.
    sums, inverses = _running_sums(values[1:])
    tokens = mixed(np.diff(sums.take(starts), append=sums[-1]) * inverses.take(starts))
    return tokens, starts + offset


def _running_sums(values: Hashes) -> tuple[Hashes, Hashes]:
    """Gives arrays such that `(sums[b] - sums[a]) * inverses[a]` is a hash of `values[a:b]`."""
    powers, inverses = _powers(max(len(values).bit_length(), 19))
    sums = np.empty(len(values) + 1, np.uint64)
    sums[0] = 0
    np.multiply(values, powers[: len(values)], out=sums[1:])
    return np.cumsum(sums, out=sums), inverses


@functools.lru_cache(2)
def _powers(bits: int) -> list[Hashes]:
    bases = (_BASE, pow(_BASE, -1, 2**64))
    return [np.full(1 << bits, base, np.uint64).cumprod(dtype=np.uint64) for base in bases]


@functools.cache
def _table() -> Hashes:
    """Gives a hash for each character seen so far, with its kind in the low two bits.

    It is filled on demand.
    """
    return np.full(0x110000, _UNSEEN, np.uint64)


def _characters(codes: NDArray[Any]) -> tuple[Hashes, NDArray[np.uint8]]:
    values = _table().take(codes)
    kinds = values.astype(np.uint8) & np.uint8(3)
    if kinds.max() < _UNSEEN:
        return values, kinds
    for code in np.unique(codes[kinds == _UNSEEN]).tolist():
        _table()[code] = _entry(chr(code))
    return _characters(codes)


def _entry(character: str) -> int:
    # Marks are the vowels of many scripts; a variation selector only styles an emoji.
    if unicodedata.category(character)[0] not in "LMN" or "\ufe00" <= character <= "\ufe0f":
        return _SEPARATOR
    folded = unicodedata.normalize("NFKC", character).casefold()
    kind = _TOKEN if _IS_UNSPACED(character) else _LETTER
    return xxhash.xxh3_64_intdigest(folded.encode()) & ~3 | kind
