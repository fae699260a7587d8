"""Sorts the values that are lifted out of rows into classes, with one byte for each class."""

import re
from itertools import count
from typing import Any

import numpy as np

from beam_fmt.containers.schema import marks_of
from beam_fmt.core import jsontext
from beam_fmt.core.compiled import Bytes, Numbers
from beam_fmt.fastpath.opaque import Opaque, Trace, ValueClass, ValueNeeded
from beam_fmt.fastpath.scanner import OTHER_NUMBER, OTHER_TEXT, PLAIN_INTEGER, PLAIN_TEXT
from beam_fmt.fastpath.slices import distinct
from beam_fmt.model.tags import OPENERS, SETTINGS, TAG_NAMES, media_named_by, tags_in, tags_in_json

_NO_CODE = 0
"""Stands for a value that has no class. No skeleton with this byte can be decoded."""
_CODES = bytes(code for code in range(1, 32) if code not in b"\t\n\r")
"""The bytes that can stand for a class, since no JSON has them."""
_CODE = re.compile(b"[%b]" % _CODES)


class ValueClasses:
    """Gives each class a code, as long as there are any left."""

    def __init__(self) -> None:
        self._codes = {ValueClass(str): PLAIN_TEXT, ValueClass(int): PLAIN_INTEGER}

    def refined(self, codes: Bytes, text: bytearray, cuts: Numbers) -> Bytes:
        """Looks at the few values that have tags, or that the scanner left open."""
        texts, numbers = ((codes == kind).nonzero()[0] for kind in (OTHER_TEXT, OTHER_NUMBER))
        bits = _tag_bits(text, cuts)
        for each in np.unique(bits[bits > 0]).tolist():
            tags = frozenset(name for bit, name in enumerate(TAG_NAMES) if each >> bit & 1)
            codes[bits == each] = self._code(ValueClass(str, tags))
        for slots, classify in ((texts, self._of_text), (numbers, self._of_number)):
            if len(slots):
                spellings, indexes = distinct(
                    np.frombuffer(text, np.uint8), cuts[slots], cuts[slots + 1]
                )
                codes[slots] = np.array(list(map(classify, spellings)))[indexes]
        return codes

    def _of_text(self, spelling: bytes) -> int:
        try:
            value = jsontext.decode_own(spelling)
        except ValueError:
            return _NO_CODE
        openers = frozenset(filter(value.startswith, OPENERS) if value.startswith(OPENERS) else ())
        lacks_settings = "{" in openers and not SETTINGS.search(value)
        # Other texts stay in the plain class, which keeps their skeletons few.
        names_no_media = "." in value and not (openers or media_named_by(value))
        known = frozenset(tags_in(value)), openers, marks_of(value), lacks_settings, names_no_media
        return self._code(ValueClass(str, *known))

    def _of_number(self, spelling: bytes) -> int:
        """A number has a class only if we would write it as it is spelled."""
        spelling = spelling[1:-1]
        try:
            value = jsontext.decode_own(spelling)
        except ValueError:
            return _NO_CODE
        if jsontext.encode(value) != spelling:
            return _NO_CODE
        return self._code(ValueClass(int if type(value) is int else float, marks=marks_of(value)))

    def row_of(self, skeleton: bytes, trace: Trace) -> Any:
        """Decodes a skeleton, with an opaque value in each slot."""
        if b"\\u0000" in skeleton:  # It could pass for one of the slots' names.
            raise ValueNeeded
        classes = {bytes([code]): value_class for value_class, code in self._codes.items()}
        numbers, slots = count(), {}

        def name_slot(found: re.Match[bytes]) -> bytes:
            number = next(numbers)
            slots[f"\0{number}"] = Opaque(trace, classes[found[0]], number)
            return b'"\\u0000%d"' % number

        def filled(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: filled(item) for key, item in value.items()}
            if isinstance(value, list):
                return list(map(filled, value))
            return slots.pop(value, value)

        row = filled(jsontext.decode(_CODE.sub(name_slot, skeleton)))
        if slots:  # Some turned out to be keys, or were lost to a repeated key.
            raise ValueNeeded
        return row

    def _code(self, value_class: ValueClass) -> int:
        code = self._codes.get(value_class, _NO_CODE)
        if code == _NO_CODE and len(self._codes) < len(_CODES):
            code = self._codes[value_class] = _CODES[len(self._codes)]
        return code


def _tag_bits(text: bytearray, cuts: Numbers) -> Numbers:
    """Gives, for each value, a bit for each of `TAG_NAMES` that it has."""
    bits = np.zeros(len(cuts) - 1, np.int64)
    if tags := list(tags_in_json(text, int(cuts[-1]))):
        numbers = cuts.searchsorted([tag.start() for tag in tags], "right") - 1
        np.bitwise_or.at(bits, numbers, [1 << (tag.lastindex or 0) >> 1 for tag in tags])
    return bits
