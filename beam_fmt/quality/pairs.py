"""Finds preference pairs from which there is nothing right to learn."""

import re
from collections import Counter
from typing import Any

from beam_fmt.model.record import Record, Turn
from beam_fmt.quality.patterns import exception

_SCORE_WORDS = ("score", "rating", "reward")
_WORD = re.compile(r"[\u3400-\u9fff]|\d+(?:\.\d+)?|[^\W\u3400-\u9fff]+|[+/=<>]|-(?=\d)")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+")
_DIFFERENT_SHARE, _MOST_DIFFERENT = 0.05, 50
"""Of the words. The bound keeps the comparison's time linear."""


def weakness(record: Record) -> str | None:
    """Says why a pair is weak, if it is."""
    if not (record.chosen and record.rejected):
        return None
    return _reversed_scores(record.columns) or _likeness(record.chosen, record.rejected)


def _reversed_scores(columns: dict[str, Any]) -> str | None:
    for name, value in columns.items():
        if "chosen" in name and any(word in name for word in _SCORE_WORDS):
            other = name.replace("chosen", "rejected")
            try:
                if float(value) < float(columns[other]):
                    return f"`{name}` is {value}, and `{other}` is {columns[other]}"
            except (KeyError, TypeError, ValueError, OverflowError):
                continue
    return None


def _likeness(chosen: list[Turn], rejected: list[Turn]) -> str | None:
    sides = chosen, rejected
    one, other = ("\n".join([(t.reasoning or "") + t.text for t in side]) for side in sides)
    if abs(len(one) - len(other)) > 10 + 0.1 * len(one):
        return None
    calls = [[(c.name, c.arguments) for t in side for c in t.calls] for side in sides]
    if calls[0] != calls[1] or [t.media for t in chosen] != [t.media for t in rejected]:
        return None
    if "```" in one:  # In code, one sign can be the whole difference.
        return "the sides have the same text" if one.strip() == other.strip() else None
    from rapidfuzz.distance import Levenshtein

    words, others = _WORD.findall(one.lower()), _WORD.findall(other.lower())
    most = min(int(_DIFFERENT_SHARE * len(words)), _MOST_DIFFERENT)
    distance = Levenshtein.distance(words, others, score_cutoff=most)
    if distance > most or (not words and one != other):
        return None
    counts, other_counts = Counter(words), Counter(others)
    different = (counts - other_counts) + (other_counts - counts)
    names = {name.lower() for name in _NAME.findall(f"{one}\n{other}")}
    if not names.isdisjoint(different) or any(map(exception("decisive").search, different)):
        return None
    return f"the sides differ in {distance} of {len(words)} words"
