"""Replaces the private values of a record by placeholders."""

import re
from collections import Counter
from itertools import islice
from typing import Any

from msgspec.structs import replace

from beam_fmt.core import jsontext
from beam_fmt.core.problems import Problem
from beam_fmt.model.outline import changed, with_each_turn
from beam_fmt.model.record import Record, Turn
from beam_fmt.quality.private import MOST_RECALLED, Finder, finder, label
from beam_fmt.quality.texts import is_telling, placed_texts, with_key

_NUMBERS = ("phone", "card", "bank-account", "national-id")


class Redaction:
    """One row's redaction. Equal values get the same placeholder, such as `[EMAIL_1]`."""

    def __init__(self, finder: Finder, record: Record, form: str = "[{}_{}]") -> None:
        """`form` makes a placeholder of a type and a number."""
        self._finder, self._record, self._form = finder, record, form
        self._placeholders: dict[str, str] = {}
        self._by_exact_text: dict[str, str] = {}
        self.types: Counter[str] = Counter()
        """How many distinct values of each type the row has."""
        for _, key, text in placed_texts(record):
            finder.replaced(with_key(key, text), self._placeholder)

    def redacted(self) -> Record:
        """Gives the record with every value replaced."""
        if not self.types:
            return self._record
        record = with_each_turn(self._record, self._turn)
        split = record.alpaca_input and self._text(record.alpaca_input)
        keeps_split = split and any(turn.text.endswith(split) for turn in record.turns)
        return changed(
            record,
            columns=self._value(record.columns),
            tools=self._value(record.tools),
            alpaca_input=split if keeps_split else None,
        )

    def _placeholder(self, kind: str, value: str) -> str:
        same = re.sub(r"\W", "", value) if kind in _NUMBERS else value
        same = same.lower() if kind == "email" else same
        if same not in self._placeholders:
            self.types[kind] += 1
            self._placeholders[same] = self._form.format(label(kind), self.types[kind])
        return self._by_exact_text.setdefault(value, self._placeholders[same])

    def _turn(self, turn: Turn) -> Turn:
        return turn.changed(
            text=self._text(turn.text),
            reasoning=turn.reasoning and self._text(turn.reasoning),
            calls=tuple(replace(c, arguments=self._value(c.arguments)) for c in turn.calls),
            extra=self._value(turn.extra),
        )

    def _value(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {self._text(name): self._value(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._value(item, key) for item in value]
        if isinstance(value, str):
            return self._text(value, key)
        if is_telling(key, value) or (type(value) is int and str(value) in self._by_exact_text):
            text = self._text(str(value), key)
            return value if text == str(value) else text
        return value

    def _text(self, text: str, key: str = "") -> str:
        prefix = with_key(key, "")
        new = self._finder.replaced(prefix + text, self._placeholder)
        new = new.removeprefix(self._finder.replaced(prefix, self._placeholder))
        for value, placeholder in islice(self._by_exact_text.items(), MOST_RECALLED):
            if value in new:
                new = _replace_whole(new, value, placeholder)
        return text if new == text else self._still_json(text, new)

    def _still_json(self, old: str, new: str) -> str:
        """A tool's result is often JSON, where a placeholder for a bare number needs quotes."""
        if _decoded(new) is None and (value := _decoded(old)) is not None:
            quoted = re.sub(r'("(?:[^"\\]|\\.)*+")|\[[A-Z][A-Z_]+\d*\]', _in_quotes, new)
            return quoted if _decoded(quoted) is not None else jsontext.to_text(self._value(value))
        return new


def for_display(row: Record | jsontext.Row) -> Any:
    """Gives a record or a row with `[EMAIL]` and the like in place of its private values.

    Call it before the row is cut or taken apart, since one text can say what a value in another is.
    """
    if isinstance(row, dict):
        return for_display(Record([], row)).columns
    return Redaction(finder(), row, "[{}]").redacted()


def _in_quotes(found: re.Match[str]) -> str:
    return found[1] or f'"{found[0]}"'


def _decoded(text: str) -> Any:
    try:
        return jsontext.decode(text) if text.lstrip().startswith(("{", "[")) else None
    except Problem:
        return None


def _replace_whole(text: str, value: str, placeholder: str) -> str:
    """Replaces a value, except where it is only a part of a longer number."""
    first, *rest = text.split(value)
    pieces = [first]
    for after in rest:
        is_part = value.isdigit() and (pieces[-1][-1:].isdigit() or after[:1].isdigit())
        pieces += value if is_part else placeholder, after
    return "".join(pieces)
