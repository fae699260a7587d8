"""Parting lines of JSON into frames and values, a megabyte at a time.

Nothing is parsed here, and no row is judged. A value is lifted out only if it is already spelled
as we would write it. The decoder then reads the frame, once, and every line that is in any way odd.
"""

import re
from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_fmt import jsontext
from beam_fmt.containers.schema import DATE_LENGTHS, marks_of
from beam_fmt.markup import tags_in, tags_in_json
from beam_fmt.stencils.gap import Gap, Trial
from beam_fmt.stencils.slices import Numbers, gathered, is_utf8, sliced

Kind = tuple[type, frozenset[str]]
"""All that steps and the schema may know of a value: its type and its marks."""

_QUOTE, _BACKSLASH, _LF, _CR, _COLON, _SPACE, _OPEN, _CLOSE = b'"\\\n\r: {}'
_LONGEST_SCALAR = 32

_TELLING_KEYS = (b"role", b"from", b"type", b"label", b"kto_tag", b"tools", b"weight", b"loss")
_TELLING_WORDS = [int.from_bytes(key + b'"', "little") for key in _TELLING_KEYS]
_TELLING_WORDS.append(int.from_bytes(b"loss_weight"[:8], "little"))
"""Readers look at these keys' values, so they stay in the frame. The list bears only on speed."""
_WORD_MASKS = np.array([256**length - 1 for length in range(9)], np.uint64)

_CODES = bytes(code for code in range(1, 32) if code not in b"\t\n\r")
"""In a frame, one of these bytes stands for each value and says its kind."""
_CODE = re.compile(rb'"([%b])"|([%b])' % (_CODES, _CODES))


def _among(characters: bytes) -> NDArray[np.bool_]:
    return np.isin(np.arange(256), list(characters))


_USUAL_ESCAPE = _among(b'"\\nrtbf')
_OPENS_SCALAR, _IN_SCALAR = _among(b"-0123456789tf"), _among(b"+-.0123456789Eaeflrstu")
# A bracket, white space, an escape, and the first bytes of Unicode's other spaces.
_ODD_START = _among(b"[ \\\xc2\xe1\xe2\xe3")


class Kinds:
    """Gives each kind of value a code, as long as there are any left."""

    def __init__(self) -> None:
        self._codes: dict[Kind, int] = {(str, frozenset()): _CODES[0]}

    def code(self, kind: type, marks: Iterable[str]) -> int:
        key = kind, frozenset(marks)
        if key not in self._codes and len(self._codes) < len(_CODES):
            self._codes[key] = _CODES[len(self._codes)]
        return self._codes.get(key, 0)

    def row_of(self, frame: bytes, trial: Trial) -> Any:
        """The frame, decoded, with gaps. None if they did not all turn out to be values."""
        kinds = {bytes([code]): kind for kind, code in self._codes.items()}
        numbers, gaps = count(), {}

        def name_gap(found: re.Match[bytes]) -> bytes:
            number = next(numbers)
            gaps[f"\0{number}"] = Gap(trial, *kinds[found[1] or found[2]], number)
            return b'"\\u0000%d"' % number

        def with_gaps(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: with_gaps(item) for key, item in value.items()}
            return (
                list(map(with_gaps, value)) if isinstance(value, list) else gaps.pop(value, value)
            )

        row = with_gaps(jsontext.decode(_CODE.sub(name_gap, frame)))
        return None if gaps else row


class Frames:
    """Whole lines: where their values are, and which of them have the same frame."""

    def __init__(self, text: bytes, kinds: Kinds) -> None:
        self.text, self._kinds = text, kinds
        self._codes = codes = np.frombuffer(text, np.uint8)
        # With one bit flipped, a quote sorts just above the control characters.
        is_special = (codes ^ 2) <= _QUOTE ^ 2
        is_special |= codes == _BACKSLASH
        places = is_special.nonzero()[0]
        found = codes[places]
        self.lines: Numbers = np.concatenate(([0], places[found == _LF] + 1))
        """The cuts between lines."""
        self.is_odd = ~self._stand_alone()
        """For each line, whether it must go to the decoder."""
        self.escaped = 0
        """How many lines are odd for their spelling, such as `\\u00e9` or `\\/`."""
        self._check_spelling(places, found)
        starts, ends, codes_of_kinds = self._values(self._quotes(places, found))
        self.cuts: Numbers = np.empty(2 * len(starts) + 2, np.intp)
        """Between frames and values, so that value `n` is stretch `2n + 1`."""
        self.cuts[0], self.cuts[1:-1:2], self.cuts[2::2], self.cuts[-1] = 0, starts, ends, len(text)
        self.first_value: Numbers = starts.searchsorted(self.lines)
        """For each line, how many values come before it."""
        self.distinct, self.frame_of = self._frames(codes_of_kinds)

    def line(self, number: int) -> bytes:
        return self.text[self.lines[number] : self.lines[number + 1]]

    def values_of(self, line: int) -> list[bytes]:
        first, last = self.first_value[line : line + 2]
        cuts = self.cuts[2 * first + 1 : 2 * last + 1].tolist()
        return [self.text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True)]

    def lengths(self, lines: Numbers, value: int) -> Numbers:
        """Of one value in each of these lines."""
        at = 2 * (self.first_value[lines] + value) + 1
        return self.cuts[at + 1] - self.cuts[at]

    def _set_odd(self, places: Numbers) -> None:
        self.is_odd[self.lines.searchsorted(places, "right") - 1] = True

    def _stand_alone(self) -> NDArray[np.bool_]:
        """The lines that can be no part of a value on several."""
        lasts = self.lines[1:] - 2
        lasts -= self._codes[lasts] == _CR
        opens, closes = self._codes[self.lines[:-1]] == _OPEN, self._codes[lasts] == _CLOSE
        alone: NDArray[np.bool_] = opens & closes
        alone[:-1] &= opens[1:]
        alone[1:] &= closes[:-1]
        return alone

    def _check_spelling(self, places: Numbers, found: NDArray[np.uint8]) -> None:
        """Also takes the escaped quotes out of `found`."""
        controls = places[(found < _SPACE) & (found != _LF)]
        self._set_odd(controls[(self._codes[controls] != _CR) | (self._codes[controls + 1] != _LF)])
        slashes = (found == _BACKSLASH).nonzero()[0]
        escaped = self._codes[places[slashes] + 1]
        if (escaped == _BACKSLASH).any():
            # In a run of backslashes, every second one is itself escaped.
            order = np.arange(len(slashes))
            run_starts = np.maximum.accumulate(order * (np.diff(places[slashes], prepend=-2) > 1))
            escapes = (order - run_starts) % 2 == 0
            slashes, escaped = slashes[escapes], escaped[escapes]
        found[slashes[escaped == _QUOTE] + 1] = 0
        if len(unusual := slashes[~_USUAL_ESCAPE[escaped]]):
            is_escaped = np.diff(places[unusual].searchsorted(self.lines)) > 0
            self.escaped = int(is_escaped.sum())
            self.is_odd |= is_escaped
        if not is_utf8(self.text):
            self.is_odd |= [not is_utf8(self.line(number)) for number in range(len(self.is_odd))]

    def _quotes(self, places: Numbers, found: NDArray[np.uint8]) -> Numbers:
        """Those of the lines that are not odd, in which they come in pairs."""
        quotes: Numbers = places[found == _QUOTE]
        before = quotes.searchsorted(self.lines)
        counts = before[1:] - before[:-1]
        self.is_odd |= counts & 1 == 1
        return quotes[(~self.is_odd).repeat(counts)] if self.is_odd.any() else quotes

    def _values(self, quotes: Numbers) -> tuple[Numbers, Numbers, NDArray[np.uint8]]:
        """Where each starts and ends, and the code of its kind. A text is without its quotes."""
        codes, firsts, ends = self._codes, quotes[::2] + 1, quotes[1::2]
        is_key = codes[ends + 1] == _COLON
        is_telling = is_key & self._are_telling(firsts, ends)
        is_text = ~is_key & (ends > firsts)
        is_text[1:] &= ~is_telling[:-1]
        texts = is_text.nonzero()[0]
        starts, stops = firsts[texts], ends[texts]
        kinds = self._kinds_of_texts(starts, stops)
        # Only a key that no text follows at once can have a number or a boolean.
        is_key[:-1] &= firsts[1:] - ends[:-1] > 4
        after = ends[is_key & ~is_telling] + 2
        after += codes[after] == _SPACE
        if len(scalars := after[_OPENS_SCALAR[codes[after]]]):
            scalars, their_stops, their_kinds = self._scalars(scalars)
            places = starts.searchsorted(scalars)
            starts, stops = (
                np.insert(starts, places, scalars),
                np.insert(stops, places, their_stops),
            )
            kinds = np.insert(kinds, places, their_kinds)
        self._set_odd(starts[kinds == 0])
        return starts, stops, kinds

    def _are_telling(self, firsts: Numbers, ends: Numbers) -> NDArray[np.bool_]:
        """Compares the first eight bytes of each string, with its closing quote, as one number."""
        every = np.ndarray(len(self.text) - 7, "<u8", self.text, strides=1)
        words = every[np.minimum(firsts, len(every) - 1)]
        words &= _WORD_MASKS.take(ends + 1 - firsts, mode="clip")
        return np.asarray(np.logical_or.reduce([words == word for word in _TELLING_WORDS]))

    def _kinds_of_texts(self, starts: Numbers, ends: Numbers) -> NDArray[np.uint8]:
        """Few texts can have any marks, and only those are looked at one by one."""
        text, codes = self.text, self._codes
        may_be_date = (ends - starts <= DATE_LENGTHS[-1]) & (ends - starts >= DATE_LENGTHS[0])
        may_be_date &= codes.take(starts + 4, mode="clip") == ord("-")
        is_doubtful = may_be_date | _ODD_START[codes[starts]]
        doubtful = set(is_doubtful.nonzero()[0].tolist())
        tagged = set()
        at = text.find(b"<") if len(starts) else -1
        while 0 <= at < ends[-1]:
            number = int(ends.searchsorted(at, "right"))
            tagged.add(number)
            at = text.find(b"<", ends[number])
        kinds = np.full(len(starts), _CODES[0], np.uint8)
        for number in sorted(doubtful | tagged):
            literal = text[starts[number] - 1 : ends[number] + 1]
            if number in doubtful:
                value = jsontext.decode_own(literal)
                marks = {*tags_in(value), *marks_of(value), *(["bracket"] * (value[0] == "["))}
            else:
                marks = {*tags_in_json(literal)}
            kinds[number] = self._kinds.code(str, marks)
        return kinds

    def _scalars(self, starts: Numbers) -> tuple[Numbers, Numbers, NDArray[np.uint8]]:
        spelled = self._codes.take(starts[:, None] + np.arange(_LONGEST_SCALAR), mode="clip")
        lengths = _IN_SCALAR[spelled].argmin(axis=1)
        spelled[np.arange(_LONGEST_SCALAR) >= lengths[:, None]] = 0
        listed = b"[%b]" % b",".join(spelled.view(f"S{_LONGEST_SCALAR}").ravel().tolist())
        try:
            values = jsontext.decode_own(listed)
        except ValueError:
            values = []
        if len(values) != len(starts) or jsontext.encode(values) != listed:
            return starts[:0], starts[:0], np.empty(0, np.uint8)
        code = self._kinds.code
        kinds = np.where(spelled[:, 0] > ord("9"), code(bool, ()), code(int, ())).astype(np.uint8)
        is_fraction = np.fromiter(map(float.__instancecheck__, values), bool, len(values))
        for number in (is_fraction | (lengths > 18)).nonzero()[0].tolist():
            kinds[number] = code(float if is_fraction[number] else int, marks_of(values[number]))
        return starts, starts + lengths, kinds

    def _frames(self, kinds: NDArray[np.uint8]) -> tuple[list[bytes], NDArray[Any]]:
        """Each value leaves its first byte in the frame, to be overwritten by its code."""
        cuts = self.cuts.copy()
        cuts[1:-1:2] += 1
        frames, ends = gathered(self.text, cuts, np.arange(0, len(cuts), 2))
        frames[ends[1:-1] - 1] = kinds
        lines = ends[self.first_value] + self.lines - cuts[2 * self.first_value]
        encoded = sliced(frames, lines).dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
