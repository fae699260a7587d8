"""A chunk's lines as skeletons and values."""

from itertools import pairwise

import numpy as np

from beam_fmt.core.compiled import STEP, Bytes, Numbers, is_utf8
from beam_fmt.fastpath.scanner import Tables, scan
from beam_fmt.fastpath.slices import distinct
from beam_fmt.fastpath.value_classes import ValueClasses
from beam_fmt.model.tags import OPENERS

_LITERAL_KEYS = (
    *(b"role", b"from", b"type", b"label", b"kto_tag", b"tools"),
    *(b"weight", b"loss", b"loss_weight", b"winner", b"speaker", b"channel"),
    *(b"finish_reason", b"stop_reason", b"object", b"status"),
    *(b"overall_preference", b"preference", b"better_response_id", b"safer_response_id"),
)
"""Readers look at these keys' values, so they stay in the skeleton. This affects only speed."""
_ADDRESS_KEYS = (b"url", b"URL", b"uri", b"link", b"path", b"file", b"file_path", b"src")
"""Readers ask whether these name a media file, so each gets a closer look. Also only for speed."""
_TABLES = Tables.of(_LITERAL_KEYS, _ADDRESS_KEYS, OPENERS)


class Scratch:
    """Holds the arrays that the scanner writes to. One chunk after another uses the same ones."""

    def __init__(self, size: int) -> None:
        """They do for the worst text of `size` bytes. Memory that is not touched costs nothing."""
        self.size = size
        self.values = bytearray(2 * size + 2 * STEP)
        self.skeletons = np.empty(size, np.uint8)
        self.slots, self.lines = np.empty(2 * size + 2, np.int32), np.empty(3 * size + 3, np.int32)


class Skeletons:
    """Says where the lines' values are, and which lines are the same without them."""

    def __init__(self, text: bytes | memoryview, classes: ValueClasses, scratch: Scratch) -> None:
        """`text` ends in a line break."""
        self._text, skeletons, slots = text, scratch.skeletons, scratch.slots
        values = np.frombuffer(scratch.values, np.uint8)
        data = np.frombuffer(memoryview(text).toreadonly(), np.uint8)
        count = scan(data, _TABLES, values, skeletons, slots, scratch.lines)
        lines = scratch.lines[: 3 * count + 3].reshape(-1, 3).T.astype(np.int64, order="C")
        self.line_cuts: Numbers = lines[0]
        self.first_slot: Numbers = lines[2]
        """For each line, how many values come before it."""
        slots = slots[: 2 * self.first_slot[-1] + 1]
        self.cuts: Numbers = slots[::2].astype(np.int64)
        """Value `n` lies between cuts `n` and `n + 1` of `values`, in quotes."""
        self.values: Bytes = values[: self.cuts[-1]]
        is_valid = is_utf8(self.values)
        codes = classes.refined(skeletons[slots[1::2]], scratch.values, self.cuts)
        skeletons[slots[1::2]] = codes
        self.distinct, self.skeleton_of = distinct(skeletons, lines[1, :-1], lines[1, 1:])
        """The distinct skeletons, and each line's index among them."""
        self.is_open = lines[1, 1:] > lines[1, :-1]
        """Whether a template may cover the line."""
        if not is_valid:
            ends = self.cuts[self.first_slot].tolist()
            self.is_open &= [is_utf8(self._padded(*pair)) for pair in pairwise(ends)]

    def _padded(self, start: int, end: int) -> Bytes:
        return np.concatenate([np.zeros(3, np.uint8), self.values[start:end]])

    def line(self, number: int) -> bytes:
        """Gives a line as it was spelled."""
        return bytes(self._text[self.line_cuts[number] : self.line_cuts[number + 1]])

    def values_of(self, line: int) -> list[bytes]:
        """Gives a line's values as we spell them, without their quotes."""
        cuts = self.cuts[self.first_slot[line] : self.first_slot[line + 1] + 1].tolist()
        return [self.values[start + 1 : end - 1].tobytes() for start, end in pairwise(cuts)]
