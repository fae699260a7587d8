"""Does arithmetic on whole arrays of 64-bit hashes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]


def mixed(numbers: NDArray[Any], seed: int = 0) -> Hashes:
    """Scrambles each number, one to one, by SplitMix64's finaliser."""
    hashes = np.asarray(numbers, np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        hashes ^= hashes >> np.uint64(shift)
        hashes *= np.uint64(factor)
    hashes ^= hashes >> np.uint64(31)
    return hashes


def fractions(hashes: Hashes) -> NDArray[np.float64]:
    """Turns hashes into numbers that are spread evenly over [0, 1)."""
    return (hashes >> np.uint64(11)).astype(np.float64) / 2**53


def earliest(column: NDArray[Any], *others: NDArray[Any]) -> NDArray[np.intp]:
    """Gives for each row of these columns the index of the first row that equals it in all."""
    order = np.argsort(column)
    if not len(order):
        return order
    ordered = column[order]
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    first = np.empty_like(order)
    first[order] = np.repeat(np.minimum.reduceat(order, starts), np.diff(starts, append=len(order)))
    # One sort nearly always settles it. The rows that it did not are compared among themselves.
    unlike = np.flatnonzero(np.any([other != other[first] for other in others], axis=0))
    if len(unlike):
        first[unlike] = unlike[earliest(*(each[unlike] for each in (*others, column)))]
    return first


def is_first(*columns: NDArray[Any]) -> NDArray[np.bool_]:
    """Tells for each row of these columns whether no earlier row equals it."""
    return np.asarray(earliest(*columns) == np.arange(len(columns[0])))
