"""Tells whether an answer is cut off."""

import re
from typing import Any

from beam_fmt.core.problems import excerpt
from beam_fmt.model import reasoning
from beam_fmt.quality.patterns import any_of, exception, literal

_REASON_KEYS = ("finish_reason", "stop_reason", "finishReason", "stopReason", "done_reason")
_AT_THE_LIMIT = ("length", "max_tokens", "MAX_TOKENS", "max_output_tokens")

_FENCE = re.compile(r"(?m)^[ \t]*(?:`{3,}+[^`\n]*+|[^`\n]++`{3,}+\w*+ *+)$")
_ITEM_OR_CODE = re.compile(r"\s*(?:[-*•+#|>—–(\[]|\w{1,3}[.)、:：])|    |\t")
_SENTENCE_END = re.compile(r"[a-z)\"][.!?] +(?=\"?[A-Z])|[。！？]")
_NO_PROSE = re.compile(
    r"[=#@{}\\|_](?!$)|://|www\.|\w\.\w|(?i:answer is)|答案是|\b[A-H]$", re.ASCII
)
_LAST_WORDS = re.compile(r"(?<= )[A-Za-z ,(]+$|[^ -~\n]+$|(?<=[<(])[a-z]+$|.$")
"""Letters only, so that no part of a private value is quoted."""
_TAIL = 600
_SHORTEST, _LONG_LINE, _LONG_SENTENCE = 24, 50, 140
"""In bytes, so that they mean about as much in Chinese as in English."""

_ITEM = re.compile(r" *(?:(?P<number>\d{1,2}[.)、](?!\d))|(?P<bullet>[-*•+] ))")
_EMPTY_ITEM = r"^([12]?\d)\. .*\n\n?([12]?\d)\.$"
_ENDED = re.compile(r"[.!?。！？][\"”)）*]* *$")
_DANGLING = re.compile(r"(?:[,，、(（]|[\w)] [=+×]| [a-z]{2,}-)$")

_OPENERS = ("```", reasoning.THINK, reasoning.THOUGHT)
MAY_END_EARLY = any_of([*map(literal, _OPENERS), _EMPTY_ITEM, r"[^.!?。！？\d\"”)\]*]$"])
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
    text = text.rstrip()
    if reasoning.opens(text) and not reasoning.split(text):
        return "the reasoning is never closed"
    if text[-2:-1].isdigit() and (items := re.search(rf"(?m){_EMPTY_ITEM}\Z", text[-_TAIL:])):
        return "its last item is empty" if int(items[2]) == int(items[1]) + 1 else None
    if text.endswith((":", "：")):
        return "it stops at a colon" if exception("announces").search(text[-100:]) else None
    if text[-1:].isalpha() or _DANGLING.search(text[-20:]):
        tail = text[-_TAIL:]
        if _is_mid_sentence(tail) or _breaks_its_habit(tail):
            return f"it stops at {excerpt(_LAST_WORDS.findall(text[-40:])[0].strip())}"
    return None


def _breaks_its_habit(tail: str) -> bool:
    """Tells whether the last line lacks the full stop of the line, or the list item, before it."""
    *earlier, line = filter(str.strip, tail.split("\n"))
    kind = _kind_of_item(line)
    before = next((each for each in reversed(earlier) if kind in (None, _kind_of_item(each))), "")
    if kind and line.count("**") == 1 and before.count("**") == 2:
        return True
    is_label = _ITEM_OR_CODE.match(line) or line.istitle() or len(line.encode()) < _SHORTEST / 2
    if not kind and (is_label or exception("closing").search(line)):
        return False
    is_habit = len(before.encode()) >= _LONG_LINE and _ENDED.search(before)
    return bool(is_habit) and not _NO_PROSE.search(line[-40:])


def _kind_of_item(line: str) -> str | None:
    return item.lastgroup if (item := _ITEM.match(line)) else None


def _is_mid_sentence(tail: str) -> bool:
    """Tells whether the last line by itself looks unfinished."""
    earlier, _, line = tail.rpartition("\n")
    *sentences, last = _SENTENCE_END.split(line)
    is_verse = earlier[-1:].isalpha() or earlier.endswith((",", "，"))
    if is_verse or len(line.encode()) < _SHORTEST:
        follows_prose = earlier.endswith((".\n", "。\n")) and line[-1].isalpha()
        return follows_prose and " " in line and bool(exception("unfinished").search(line))
    if exception("unfinished").search(last[-20:]) or _DANGLING.search(last[-20:]):
        return True
    if sentences and last.startswith('"') and line.count('"') % 2:
        return True
    if _ITEM_OR_CODE.match(line) or _NO_PROSE.search(last) or ":" in last or "：" in last:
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
