"""Asks about a text or an image that the answer may rest on, and that a reader has only carried."""

import re
from typing import Any

from beam_fmt.formats.layouts.names import (
    ANSWER,
    ANSWER_WORD,
    DESCRIPTIVE,
    LINEAGE,
    PASSAGE,
    PROMPT,
    REFERENCE,
    TRACE,
    Check,
    Names,
    has_prose,
    map_option,
)
from beam_fmt.formats.read import flat
from beam_fmt.formats.read.faults import AmbiguousRow, UnreadColumn
from beam_fmt.formats.read.reading import Reading, decoded
from beam_fmt.model.record import ASSISTANT, USER, Record, Turn
from beam_fmt.model.tags import tags_in

_PASSAGE_LIKE = (
    r"(\w+_)?(passage|context|document|paragraph|evidence|scene|subtitle)s?(_\w+)?|references"
    "|(reference|ref|supporting|retrieved|source)_(doc|article|fact|material|chunk)s?"
)
_ASKED_ABOUT = (
    r"(\w+_)?(abstract|plot|story|narrative|situation|tweet|para|theory|premise|contract|excerpt"
    r"|chunk|article|dialogue|report|review|fact)s?(_text)?|code|create_table\w*|ddl"
    "|source_text|case(_text)?|transcript|policy|knowledge|email|essay|poem|news"
    r"|(pre|post)_text|table_(html|md|markdown|csv|data|text)|supports"
)
"""What a `question` is often about. Beside a `prompt`, these more often describe the row."""
_SEED = r"(\w+_)?(seed|summary|explanation|label)(_\w+)?"
_ACCOUNTED_FOR = (
    rf"{DESCRIPTIVE}|{LINEAGE}|{REFERENCE}|{TRACE}|{_SEED}|(\w+_)?({ANSWER_WORD}|{PROMPT})s?(_\w+)?"
    r"|(\w+_)?(distractor|description|justification|hint)s?(_\w+)?|images?|videos?|audios?|history"
    r"|(\w+_)?(equation|formula|number|concept|discipline|sub(topic|categor|field|domain)\w*)s?"
)
_POINTS_AT_A_TEXT = re.compile(
    r"(?i)\b(according to|based on|from|in|using) (the|this|these) (\w+ )?"
    r"(reference|passage|text|document|article|context|excerpt|source)"
    "|根据(以上|上述|下列|以下|所给|材料|文)|参考(资料|材料|信息|文)"
)
_BESIDE_ALL = "(context|document|passage)s?"
_SAMPLE = 60
"""So many characters of a passage show that a turn has it, even if cut short or wrapped anew."""


def passage_check(names: Names) -> Check | None:
    """Asks about a text that a flat row's answer may rest on, such as `movie_scene`."""
    keys = names.like(_PASSAGE_LIKE, unless=f"{DESCRIPTIVE}|{LINEAGE}|{PASSAGE}|{ANSWER}|{_SEED}")
    if names.turns or names.is_alpaca or names.has_sides:
        return None
    if names.prompt in ("question", "query", "input"):
        keys += names.like(_ASKED_ABOUT, unless=PASSAGE)
    # A mere word or number seldom follows from the question alone, so any other prose counts.
    has_result = names.prompt in ("question", "query") and names.first(flat.ANSWER_KEYS) == "answer"
    unknown = names.like(".*", unless=_ACCOUNTED_FOR) if has_result else []

    def ask(record: Record, reading: Reading) -> Record:
        for key in keys + unknown if record.outline.task == "sft" else ():
            is_due = key in record.columns and _is_left_out(record.columns[key], record)
            if is_due and (key in keys or not (record.media or has_prose(record.turns[-1].text))):
                raise _may_rest_on(key, names)
        return record

    return ask if keys or unknown else None


def reference_check(names: Names) -> Check | None:
    """Asks about a `reference` that seems to be a passage, and not an answer to grade against."""
    keys = names.like("references?(_texts?)?|refs")
    is_flat = not (names.turns or names.has_sides)
    is_gold = is_flat and names.first(flat.ANSWER_KEYS) in ("answer", "output")

    def is_passage(value: Any, turns: list[Turn]) -> bool:
        if not isinstance(value, str):
            return is_flat and isinstance(value, list)
        # A prompt that is long may itself have the text to which it points.
        asked = (t.text for t in turns if t.role == USER and len(t.text) < max(len(value), 200))
        is_long = is_gold and len(value) > 1.5 * len(turns[-1].text)
        return is_long or any(map(_POINTS_AT_A_TEXT.search, asked))

    def ask(record: Record, reading: Reading) -> Record:
        for key in keys if record.outline.task != "prompt" else ():
            value = record.columns.get(key)
            if is_passage(value, record.turns) and _is_left_out(value, record):
                raise _may_rest_on(key, names)
        return record

    return ask if keys else None


def context_check(names: Names) -> Check | None:
    """Asks about a passage beside a whole conversation, and warns of lesser parts of a prompt."""
    if names.turns:
        parts = names.like(_BESIDE_ALL + ("" if names.has_answer else "|instructions?"))
        keys = names.like(f"{_BESIDE_ALL}|history")
    elif names.is_alpaca:
        parts, keys = names.like(_BESIDE_ALL), names.like(f"{_BESIDE_ALL}|question")
    else:
        is_query = names.prompt == "query"
        parts, keys = (names.like(k) if is_query else [] for k in ("input", "input|question"))

    def look(record: Record, reading: Reading) -> Record:
        for key in () if reading.forced else parts:
            if _is_left_out(record.columns.get(key), record):
                raise _may_rest_on(key, names)
        for key in keys:
            value = record.columns.get(key)
            if value and not is_copy(value, record):
                reading.warn(UnreadColumn(f"`{key}` is carried, and is not in the conversation"))
        return record

    return look if parts or keys else None


def placeholder_check(names: Names) -> Check | None:
    """Asks about an address beside an `<image>` for which the row has no image."""
    keys = names.like(r"(\w+_)?(url|uri|link|path|file)s?")

    def ask(record: Record, reading: Reading) -> Record:
        if "placeholder" not in record.outline.traits or record.media:
            return record
        asked = next((turn.text.strip() for turn in record.turns if turn.role == USER), "")
        key = next(filter(record.columns.get, keys), None)
        if key and (asked.startswith("<image>") or asked.endswith("<image>")):
            raise AmbiguousRow(
                f"the prompt has an <image>, which `{key}` may name."
                f" Read it with {map_option(key, 'images')}"
            )
        return record

    return ask if keys else None


def is_copy(value: Any, record: Record) -> bool:
    """Tells whether a text is a part of a turn, or the whole prompt under a template."""
    texts = [turn.text for turn in record.all_turns]
    return isinstance(value, str) and (
        any(value in text for text in texts)
        or (all(text in value for text in texts) and "template" in tags_in(value))
    )


def _is_left_out(value: Any, record: Record) -> bool:
    """Tells whether a value holds prose, the longest of which the conversation does not have."""
    passage = max(_prose_in(decoded(value)), key=len, default=None)
    if passage is None or is_copy(passage, record):
        return False
    given = [turn.reasoning or "" for turn in record.all_turns]
    given += [turn.text for turn in record.all_turns if turn.role != ASSISTANT]
    return "".join(passage.split())[:_SAMPLE] not in "".join("".join(given).split())


def _prose_in(value: Any) -> list[str]:
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in _prose_in(item)]
    return [value] if has_prose(value) else []


def _may_rest_on(key: str, names: Names) -> AmbiguousRow:
    field = "system" if names.turns else "input" if names.is_alpaca else "context"
    return AmbiguousRow(
        f"the answer may rest on `{key}`, which is not in the prompt."
        f" Add it with {map_option(key, field)}, or only carry it: {map_option(key, 'note')}"
    )
