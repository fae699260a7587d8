"""Decides from the texts of two similar rows whether the later one is a duplicate.

Similarity cannot tell a retyped copy from another question under the same long instruction. So the
rows are aligned turn by turn and token by token, and each edit is judged. In doubt, they differ.
"""

import re
from typing import NamedTuple

from beam_fmt.model.record import ASSISTANT
from beam_fmt.select.edits import Edit, edits_between, is_symbol, tokens

Turns = list[tuple[str, str]]
"""The role and the text of each turn."""

_REWORDED = 3
"""This many replaced tokens in a row make another prompt."""
_LONGEST_ADDITION = 12
"""More tokens than this are no greeting or sign-off."""
_SHORTEST_EVIDENCE = 25
"""Answers of fewer tokens may well be equal for different prompts."""

_NEGATION = re.compile(
    "no|not|never|none|nor|neither|without|except|cannot|t|[不没无非未别勿否沒無別]"
)
_QUANTITY = re.compile(
    r"\D*+\d.*|zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|.+teen"
    "|(twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|.+illion|half|twice"
    "|first|second|third|fourth|fifth|plus|minus|times|divided|positive|negative"
    "|[零〇一二两三四五六七八九十百千万亿半加减乘除正负]"
)


class Match(NamedTuple):
    """A match says how a duplicate departs from the earlier row."""

    is_copy: bool
    """True if the two have the same tokens."""
    needs_evidence: bool
    """True if the prompts would count as different, were it not for the answers."""
    edit: Edit | None
    """One edit of the prompts, if they have any: a replacement, if there is one."""


def confirm(earlier: Turns, later: Turns) -> Match | None:
    """Gives the match between two rows, or None if they may ask or answer different things."""
    if [role for role, _ in earlier] != [role for role, _ in later]:
        return None
    in_prompts: list[Edit] = []
    in_answers: list[Edit] = []
    needs_evidence, next_answer = False, ""
    for (role, old), (_, new) in zip(reversed(earlier), reversed(later), strict=True):
        next_answer = old if role == ASSISTANT else next_answer
        edits = edits_between(old, new)
        if edits is None:
            return None
        if not edits:
            continue
        if role == ASSISTANT:
            in_answers += edits
            if any(map(_changes_result, edits)):
                return None
        else:
            in_prompts += edits
            if any(map(_changes_question, edits)):
                return None
        if not _only_adds_at_ends(edits):
            if not _is_evidence(next_answer):
                return None
            needs_evidence |= role != ASSISTANT
    replacements = [edit for edit in in_prompts if edit.removed and edit.added]
    if replacements and _answers_follow(replacements, in_answers):
        return None
    is_copy = not (in_prompts or in_answers)
    return Match(is_copy, needs_evidence, next(iter(replacements or in_prompts), None))


def _changes_question(edit: Edit) -> bool:
    changed = edit.removed + edit.added
    if edit.removed and edit.added:
        if edit.length >= _REWORDED or any(map(_QUANTITY.fullmatch, changed)):
            return True
    elif edit.length > _LONGEST_ADDITION:
        return True
    return any(map(is_symbol, changed)) or any(map(_NEGATION.fullmatch, changed))


def _changes_result(edit: Edit) -> bool:
    """Tells whether an answer has another number, operator or sign in the same place."""
    if edit.removed + edit.added == ["-"]:
        return True
    return any(map(is_symbol, edit.removed)) and any(map(is_symbol, edit.added))


def _only_adds_at_ends(edits: list[Edit]) -> bool:
    """Tells whether one text is the other with a greeting or a sign-off."""
    removed = [token for edit in edits for token in edit.removed]
    added = [token for edit in edits for token in edit.added]
    if (removed and added) or any(map(is_symbol, removed + added)):
        return False
    return all(edit.is_at_end for edit in edits)


def _is_evidence(answer: str) -> bool:
    return len(tokens(answer[: 20 * _SHORTEST_EVIDENCE])) >= _SHORTEST_EVIDENCE


def _answers_follow(replacements: list[Edit], in_answers: list[Edit]) -> bool:
    """Tells whether the answers differ in a word that the prompts differ in, or in a negation."""
    removed = {token for edit in replacements for token in edit.removed}
    added = {token for edit in replacements for token in edit.added}
    return any(
        not removed.isdisjoint(edit.removed)
        or not added.isdisjoint(edit.added)
        or any(map(_NEGATION.fullmatch, edit.removed + edit.added))
        for edit in in_answers
    )
