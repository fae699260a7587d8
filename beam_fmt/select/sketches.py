"""Computes the MinHash signatures of many texts at once.

Each shingle is hashed once and falls into one of 128 bins, which keeps its least. While a text has
empty bins, its shingles move on to further bins, each in an order of its own. A long text so costs
one step a shingle, and a short one is measured as finely as a long one.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_fmt.select.hashing import Hashes, is_first, mixed
from beam_fmt.select.words import shingles, whole_hash

BINS = 128
SHINGLE = 5

Signatures = NDArray[np.uint32]

_PIECE = 2**18
_EMPTY = np.uint32(2**32 - 1)
_MOVES = (0, 1, 3, 6, 12, 24, 48, BINS)
"""Where to stop and set aside the texts that are done. It changes no result."""
_MOVE_NUMBERS = np.arange(BINS, dtype=np.uint32)[:, None]
_FACTORS = mixed(_MOVE_NUMBERS).astype(np.uint32) | np.uint32(1)
_ORDERS = np.argsort(mixed(np.arange(BINS * 256).reshape(BINS, 256)), axis=0).astype(np.uint8)
"""Each column visits every bin. Not strides: one shingle could then trail another all the way."""
_SURELY_ENOUGH = 1500
"""This many distinct shingles leave hardly a bin empty."""


def signatures(texts: Sequence[str]) -> Signatures:
    """Gives each text's signature. Two agree in a bin with the probability of their similarity.

    A very long text is read in pieces, since hashing takes some 50 bytes for each character.
    """
    bins = _signatures([text[:_PIECE] for text in texts])
    for at, text in enumerate(texts):
        for start in range(_PIECE, len(text), _PIECE):
            bins[at] = np.minimum(bins[at], _signatures([text[start : start + _PIECE]])[0])
    return bins


def _signatures(texts: Sequence[str]) -> Signatures:
    hashes, counts = shingles(texts, SHINGLE)
    short = np.flatnonzero(counts == 0)
    wholes = np.array([whole_hash(texts[at]) for at in short.tolist()], np.uint64)
    hashes = np.concatenate([hashes, wholes])
    owners = np.concatenate([np.repeat(np.arange(len(texts)), counts), short])
    bins = np.full((len(texts), BINS), _EMPTY)
    for first, end in itertools.pairwise(_MOVES):
        _fill(bins.reshape(-1), hashes, owners, slice(first, end))
        is_unfinished = bins.max(axis=1) == _EMPTY
        going_on = np.flatnonzero(is_unfinished.take(owners))
        if not len(going_on):
            break
        if not first and counts[is_unfinished].max() > _SURELY_ENOUGH:  # A text repeats itself.
            going_on = going_on[is_first(hashes[going_on] + owners[going_on].astype(np.uint64))]
        hashes, owners = hashes.take(going_on), owners.take(going_on)
    return bins


def _fill(bins: Signatures, hashes: Hashes, owners: NDArray[Any], moves: slice) -> None:
    low, high = hashes.astype(np.uint32), (hashes >> np.uint64(32)).astype(np.uint32)
    places = _ORDERS[moves].take((hashes >> np.uint64(56)).view(np.int64), axis=1)
    places ^= high.astype(np.uint8) & np.uint8(BINS - 1)
    values = low * _FACTORS[moves]
    values += high
    # The move's number leads, so that whatever reached a bin earlier keeps it.
    values >>= np.uint32(8)
    values |= _MOVE_NUMBERS[moves] << np.uint32(24)
    np.minimum.at(bins, (places + owners * BINS).ravel(), values.ravel())


def shortened(full: Signatures) -> NDArray[np.uint8]:
    """Cuts signatures to one byte for each bin, which is enough to estimate similarity."""
    return np.asarray(full * _FACTORS[0] >> np.uint32(24), np.uint8)


def similarity(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Compares shortened signatures, and discounts the one byte in 256 that agrees by chance."""
    agreeing = (first == second).sum(axis=-1, dtype=np.uint8) / BINS
    return np.asarray((agreeing * 256 - 1) / 255)
