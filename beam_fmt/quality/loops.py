"""Finds loops, where a model says the same thing over and over."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_fmt.quality.texts import without_code

_SHORTEST = 100
"""A loop has at least this many characters."""
PROBE, _REACH = 20, 2000
"""A probe is a few characters that are looked for again, no further away than the reach."""
_LONGEST_STRIDE = 500
_LEAST_TIMES = 4
_SHORTEST_SENTENCE = 20
"""In bytes, so that it means about as much in Chinese as in English."""

_START_OF_CODE = re.compile(r"    |\t| *[|<{}\[\]\\\"]")
_ENDS_OF_CODE = (";", "{", "}", "\\\\", "):", "]:")
_LIST_MARKER = re.compile(r" *(?:[-*•+] |\d{1,4}[.)、] ?)")
_SENTENCE_ENDS = (". ", "! ", "? ", "。", "！", "？")
_DATA = re.compile(r"[{}\[\]|=&\\<>_\"]|^[ACGTU]+$")
_PHRASE = re.compile(r"(?: [a-z']{1,20},?){4}\b|[\u4e00-\u9fff]{6}")
"""Amid a formula's signs, this shows that they are part of a sentence."""
_OUTBURST = re.compile(r"[ !?！？\U0001f600-\U0001f64f]+")


def loop_in(text: str) -> str | None:
    """Gives the words that a text keeps repeating, if it does."""
    if len(text) < _SHORTEST or not may_loop(text.encode()):
        return None
    prose = "\n".join(_prose_lines(without_code(text)))
    return _unbroken_loop(prose) or _recurring_sentence(prose)


def mark_suspects(text: bytes, spans: NDArray[Any], marks: NDArray[np.bool_]) -> None:
    """Marks each stretch of UTF-8 that may have a loop. Numba compiles this and what it calls."""
    for number in range(len(spans)):
        marks[number] = may_loop(text[spans[number, 0] : spans[number, 1]])


def may_loop(text: bytes) -> bool:
    """Tells whether one of a few probes recurs. This is all that most texts cost."""
    for at in probes(len(text)):
        near = text[at - _REACH if at > _REACH else 0 : at + _REACH]
        if len(text) >= _SHORTEST and occurrences(near, text[at : at + PROBE]) >= _LEAST_TIMES - 1:
            return True
    return False


def probes(length: int) -> range:
    """Gives a few places in a short text, and a bounded density of them in a long one."""
    stride = length // 3 + 1
    return range(length - PROBE, 0, -stride if stride < _LONGEST_STRIDE else -_LONGEST_STRIDE)


def occurrences(text: bytes, probe: bytes) -> int:
    """Counts a probe's occurrences. It is a function so that Numba can be taught it."""
    return text.count(probe)


def _prose_lines(text: str) -> Iterator[str]:
    """Leaves out tables, code and short list items. A list of whole sentences can be a loop."""
    for line in text.splitlines():
        if marker := _LIST_MARKER.match(line):
            line = line[marker.end() :]
            if len(line.encode()) < 1.5 * _SHORTEST_SENTENCE:
                continue
        if line.count("|") < 2 and not (_START_OF_CODE.match(line) or line.endswith(_ENDS_OF_CODE)):
            yield line


def _unbroken_loop(text: str) -> str | None:
    """Finds a stretch that is one piece of text several times in a row."""
    for at in probes(len(text)):
        probe = text[at : at + PROBE]
        earlier = text.rfind(probe, max(0, at - _REACH), at + PROBE - 1)
        unit = text[earlier:at]
        if earlier < 0 or not _is_words(unit):
            continue
        stretch = unit * max(_LEAST_TIMES, -(-_SHORTEST // len(unit)))
        if stretch in text[max(0, at - len(stretch)) : at + len(stretch)]:
            return unit
    return None


def _recurring_sentence(text: str) -> str | None:
    """Finds sentences that come back so often that they are most of the text."""
    lines = text
    for end in _SENTENCE_ENDS:
        lines = lines.replace(end, f"{end}\n")
    counts = Counter(map(str.strip, lines.split("\n")))
    recurring = {
        sentence: times * len(sentence)
        for sentence, times in counts.items()
        if times > _LEAST_TIMES and len(sentence.encode()) >= _SHORTEST_SENTENCE
        if _is_words(sentence)
    }
    is_loop = sum(recurring.values()) > max(_SHORTEST, 0.4 * len(text))
    return max(recurring, key=recurring.__getitem__) if is_loop else None


def _is_words(unit: str) -> bool:
    if _OUTBURST.fullmatch(unit):
        return not unit.isspace()
    is_data = _DATA.search(unit) and ('"' in unit or not _PHRASE.search(unit))
    return 2 * sum(map(str.isalpha, unit)) >= len(unit.strip()) > 0 and not is_data
