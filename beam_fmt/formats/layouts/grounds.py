"""Asks about a text or an image that the answer may rest on, and that a reader has only carried."""

import re
from typing import Any

from beam_fmt.formats.layouts.names import (
    ANSWER,
    DESCRIPTIVE,
    LINEAGE,
    PASSAGE,
    Check,
    Names,
    has_prose,
    map_option,
)
from beam_fmt.formats.read.faults import AmbiguousRow, UnreadColumn
from beam_fmt.formats.read.reading import Reading, decoded
from beam_fmt.model.record import USER, Record
from beam_fmt.model.tags import tags_in

_PASSAGE_LIKE = (
    r"(\w+_)?(passage|context|document|paragraph|evidence|scene|subtitle)s?(_\w+)?|references"
    "|(reference|ref|supporting|retrieved|source)_(doc|article|fact|material|chunk)s?"
)
_ASKED_ABOUT = (
    r"(\w+_)?(abstract|plot|story|narrative|situation|tweet|para|theory|premise|contract|excerpt"
    r"|chunk|article|dialogue|report|review|fact)s?(_text)?|code|create_table\w*|ddl"
    "|source_text|case(_text)?|transcript|policy|knowledge|email|essay|poem|news"
)
"""What a `question` is often about. Beside a `prompt`, these more often describe the row."""
_SEED = r"(\w+_)?(seed|summary|explanation|label)(_\w+)?"
_POINTS_AT_A_TEXT = re.compile(
    r"(?i)\b(according to|based on|from|in|using) (the|this|these) (\w+ )?"
    r"(reference|passage|text|document|article|context|excerpt|source)|\breferences?\b"
    "|根据(以上|上述|下列|以下|所给|材料|文)|参考"
)
_SAMPLE = 60
"""So many characters of a passage show that a turn has it, even if cut short or wrapped anew."""


def passage_check(names: Names) -> Check | None:
    """Asks about a text that a flat row's answer may rest on, such as `movie_scene`."""
    keys = names.like(_PASSAGE_LIKE, unless=f"{DESCRIPTIVE}|{LINEAGE}|{PASSAGE}|{ANSWER}|{_SEED}")
    if names.prompt in ("question", "query", "input"):
        keys += names.like(_ASKED_ABOUT, unless=PASSAGE)
    if not keys or names.turns or names.is_alpaca or names.has_sides:
        return None

    def ask(record: Record, reading: Reading) -> Record:
        for key in keys if record.outline.task == "sft" else ():
            if _is_left_out(record.columns.get(key), record):
                raise _may_rest_on(key, "context")
        return record

    return ask


def reference_check(names: Names) -> Check | None:
    """Asks about a `reference` that lists passages, or to which the prompt points."""
    keys = names.like("references?(_texts?)?|refs")
    field = "system" if names.turns else "input" if names.is_alpaca else "context"

    def ask(record: Record, reading: Reading) -> Record:
        for key in keys if record.outline.task != "prompt" else ():
            if not (value := record.columns.get(key)):
                continue
            is_listed = isinstance(value, list) and not (names.turns or names.has_sides)
            asked = (turn.text for turn in record.turns if turn.role == USER)
            is_needed = is_listed or any(map(_POINTS_AT_A_TEXT.search, asked))
            if is_needed and _is_left_out(value, record):
                raise _may_rest_on(key, field)
        return record

    return ask if keys else None


def context_check(names: Names) -> Check | None:
    """Asks about a passage beside a whole conversation, and warns of lesser parts of a prompt."""
    if names.turns or names.is_alpaca:
        passages = names.like("(context|document|passage)s?")
        keys = passages + names.like("history" if names.turns else "question")
    else:
        passages, keys = [], names.like("input|question") if names.prompt == "query" else []

    def look(record: Record, reading: Reading) -> Record:
        for key in keys:
            value = record.columns.get(key)
            if key in passages and not reading.forced and _is_left_out(value, record):
                raise _may_rest_on(key, "system" if names.turns else "input")
            if value and not is_copy(value, record):
                reading.warn(UnreadColumn(f"`{key}` is carried, and is not in the conversation"))
        return record

    return look if keys else None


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
    """Tells whether a value holds prose, and the conversation has none of that."""
    if not (passages := _prose_in(decoded(value))):
        return False
    parts = [part for turn in record.all_turns for part in (turn.text, turn.reasoning or "")]
    said = "".join("".join(parts).split())
    samples = ("".join(text[: 4 * _SAMPLE].split())[:_SAMPLE] for text in passages)
    return not any(sample in said for sample in samples) and not is_copy(value, record)


def _prose_in(value: Any) -> list[str]:
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in _prose_in(item)]
    return [value] if has_prose(value) else []


def _may_rest_on(key: str, field: str) -> AmbiguousRow:
    return AmbiguousRow(
        f"the answer may rest on `{key}`, which is not in the prompt."
        f" Add it with {map_option(key, field)}, or only carry it: {map_option(key, 'note')}"
    )
