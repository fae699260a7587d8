"""Tells whether an answer is cut off."""

import re
from typing import Any

from beam_fmt.core.problems import excerpt
from beam_fmt.model import reasoning
from beam_fmt.quality.patterns import exception, literal

_REASON_KEYS = ("finish_reason", "stop_reason", "finishReason", "stopReason", "done_reason")
_AT_THE_LIMIT = ("length", "max_tokens", "MAX_TOKENS", "max_output_tokens")

_FENCE = re.compile(r"(?m)^[ \t]*(?:`{3,}+[^`\n]*+|[^`\n]++`{3,}+\w*+ *+)$")
_ITEM_OR_CODE = re.compile(r"\s*(?:[-*•+#|>—–(\[]|\w{1,3}[.)、:：])|    |\t")
_SENTENCE_END = re.compile(r"[a-z)\"][.!?] +(?=[A-Z])|[。！？]")
_NO_SENTENCE = re.compile(r"[=#@{}\\|_]|://|www\.|\w\.\w|[:：]|(?i:answer is)|答案是|\b[A-H]$")
_LAST_WORDS = re.compile(r"(?<= )[A-Za-z ,(]+$|[^ -~\n]+$|(?<=[<(])[a-z]+$|.$")
"""Letters only, so that no part of a private value is quoted."""
_TAIL = 600
_SHORTEST, _LONG_SENTENCE = 24, 140
"""In bytes, so that they mean about as much in Chinese as in English."""

MAY_END_EARLY = rf"```|{reasoning.THINK}|{literal(reasoning.THOUGHT)}|[^.!?。！？\d\"”)\]*]$"
"""Matches every text in which `early_end` finds something."""


def stated_limit(fields: dict[str, Any], depth: int = 2) -> str | None:
    """Says so if a row's own fields tell that generation stopped at the limit on its length."""
    for key, value in fields.items():
        if key in _REASON_KEYS and value in _AT_THE_LIMIT:
            return f"`{key}` is {value!r}"
        if depth and isinstance(value, dict) and (found := stated_limit(value, depth - 1)):
            return found
    return None


def early_end(text: str) -> str | None:
    """Says how an answer stops early, if it does."""
    if "`" in text and text.count("```") % 2 and len(_FENCE.findall(text)) % 2:
        return "a code fence is never closed"
    if text.endswith("."):
        return None
    text = text.rstrip()
    if reasoning.opens(text) and not reasoning.split(text):
        return "the reasoning is never closed"
    if text and (text[-1].isalpha() or text[-1] in ",，、(（") and _is_mid_sentence(text[-_TAIL:]):
        return f"it stops at {excerpt(_LAST_WORDS.findall(text[-40:])[0].strip())}"
    return None


def _is_mid_sentence(tail: str) -> bool:
    earlier, _, line = tail.rpartition("\n")
    *sentences, last = _SENTENCE_END.split(line)
    is_verse = earlier[-1:].isalpha() or earlier.endswith((",", "，"))
    if is_verse or len(line.encode()) < _SHORTEST:
        follows_prose = earlier.endswith((".\n", "。\n")) and line[-1].isalpha()
        return follows_prose and " " in line and bool(exception("unfinished").search(line))
    if exception("unfinished").search(last[-20:]):
        return True
    if _ITEM_OR_CODE.match(line) or _NO_SENTENCE.search(last):
        return False
    if sentences and len(line.encode()) < 2 * _SHORTEST:
        return last.endswith((" in", " for", " is", " by", " on"))
    if sentences:  # A writer who ended the other sentences would have ended this one.
        return not last.istitle() or " " not in last
    is_list = 4 * last.count(",") > last.count(" ") > 0 or last.count("、") > 2
    follows_prose = earlier.rstrip().endswith((".", "。")) and not last.istitle()
    return not is_list and len(last.encode()) >= (
        _LONG_SENTENCE // 2 if follows_prose else _LONG_SENTENCE
    )
