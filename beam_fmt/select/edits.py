"""Finds the edits that turn one text into another, in words, numbers and operators.

Letter case, white space, quotes, bullets and the punctuation of sentences are not tokens.
"""

import re
import unicodedata
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein, Postfix, Prefix

from beam_fmt.select.words import UNSPACED

_LONGEST_STRETCH = 1_000_000
"""In characters, from the first difference to the last."""
_MOST_EDITS = 2000
"""In tokens. With these two limits, aligning takes time in proportion to the texts."""
_CONTEXT = 40
"""How many equal characters are read on each side of the differences, at least."""

_FULL_WIDTH = re.compile("[\uff01-\uff5e]")
_TOKEN = re.compile(
    rf"""
    \s*+ (?: (?<![^\n]) [-*] \s | (?<!\S) --+ \s )?     # A bullet or a dash is skipped.
    (   [^\W\d_{UNSPACED}] [^\W_{UNSPACED}]*+           # A word.
      | (?: (?<![\w.]) \. )? \d++ (?: [.,:] \d++ )*+    # A number.
      | (?<![^\W\d]) - | - (?![^\W\d])                  # A minus, but no hyphen.
      | (?<=[\d)]) ! | ! (?=[=(a-z]) | ' (?='*\()       # A factorial, a negation or a prime.
      | [^\s\-.,;:!?'"`_…。、·•“”‘’«»「」『』《》—–\u200b-\u200f\ufe00-\ufe0f\ufeff]
      |
    )""",
    re.VERBOSE,
)
_OPERATORS = frozenset("-*/\\%&#@^!'()[]{}°‰′.")
"""A token that starts with a full stop is a number, such as `.5`."""


class Edit(NamedTuple):
    """An edit is one run of tokens that were removed, added or replaced."""

    removed: list[str]
    added: list[str]
    length: int
    """The tokens that it spans, in the text where it is longer."""
    context: list[str]
    """The few tokens before it; at the start of the text, those after it."""
    is_at_end: bool
    """True at the start of the text, too."""


def tokens(text: str) -> list[str]:
    """Splits a text into words, numbers and symbols. A Chinese or Japanese character is a word."""
    if not text.isascii():
        text = _FULL_WIDTH.sub(lambda wide: chr(ord(wide[0]) - 0xFEE0), text)
        text = unicodedata.normalize("NFC", text).replace("\u2212", "-")
    return list(filter(None, _TOKEN.findall(text.casefold())))


def is_symbol(token: str) -> bool:
    """Tells whether a token is a number, a sign, an operator or a bracket."""
    first = token[0]
    return first in _OPERATORS or unicodedata.category(first) in ("Nd", "No", "Sm", "Sc")


def edits_between(old_text: str, new_text: str) -> list[Edit] | None:
    """Lists the edits in order, or gives None if there is too much to align."""
    if old_text == new_text:
        return []
    stretches = _differing_stretches(old_text, new_text)
    if max(map(len, stretches)) > _LONGEST_STRETCH:
        return None
    old, new = map(tokens, stretches)
    distance = Levenshtein.distance(old, new, score_cutoff=_MOST_EDITS)
    if distance > _MOST_EDITS:
        return None
    # Edits with one equal token between them are one edit: two sentences may share a "the".
    runs: list[list[tuple[int, int, int, int]]] = []
    opcodes = Levenshtein.opcodes(old, new, score_hint=distance).as_list()
    for tag, start, end, new_start, new_end in opcodes:
        if tag != "equal":
            if not runs or start - runs[-1][-1][1] > 1:
                runs.append([])
            runs[-1].append((start, end, new_start, new_end))
    return [_edit(old, new, run) for run in runs]


def _edit(old: list[str], new: list[str], run: list[tuple[int, int, int, int]]) -> Edit:
    (start, _, new_start, _), (_, end, _, new_end) = run[0], run[-1]
    return Edit(
        removed=[token for first, last, _, _ in run for token in old[first:last]],
        added=[token for _, _, first, last in run for token in new[first:last]],
        length=max(end - start, new_end - new_start),
        context=old[max(start - 3, 0) : start] or old[end : end + 3],
        is_at_end=start == 0 or end == len(old),
    )


def _differing_stretches(old: str, new: str) -> tuple[str, str]:
    """Trims most of the start and the end that both texts share, which need no aligning."""
    start = max(Prefix.similarity(old, new) - _CONTEXT, 0)
    shared_end = min(Postfix.similarity(old, new), min(len(old), len(new)) - start - _CONTEXT)
    end = max(shared_end - _CONTEXT, 0)
    return old[start : len(old) - end], new[start : len(new) - end]
