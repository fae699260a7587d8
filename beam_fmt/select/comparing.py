"""Extracts the part of a record that is compared, as one fingerprint or as texts."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xxhash
from msgspec.structs import replace

from beam_fmt.core import jsontext
from beam_fmt.core.batch import Batch
from beam_fmt.core.selection import Entries
from beam_fmt.core.tally import Tally
from beam_fmt.model.equality import meaning, plain_parts
from beam_fmt.model.record import ASSISTANT, SYSTEM, USER, Media, Record, Turn, answer_start
from beam_fmt.select.columns import as_text, column_values
from beam_fmt.select.words import normalized

PROMPT = "prompt"
FINGERPRINT = np.dtype([("high", "<u8"), ("low", "<u8")])
"""All zeros for a row that lacks the column to be compared, and so matches no other."""


class Texts(NamedTuple):
    """Holds what --dedupe near compares of one row."""

    exact: bytes
    """What must be equal: the media and the label."""
    sides: list[str]
    """What must be similar: the prompts, then the answers; of a pair, those of each side."""
    turns: list[tuple[str, str]]
    """The role and text of each turn. The first holds the tools and all system prompts."""


@dataclass(frozen=True)
class Comparison:
    """Says which part of each row is compared, and extracts it."""

    on: str | None = None
    """`PROMPT`, a column, or None for the whole record."""
    normalizes: bool = False
    topic: str = "not-compared"
    """Under which it counts the rows that lack the column."""

    def fingerprints(self, batch: Batch) -> Entries:
        """Gives a 128-bit hash of the compared part of each row."""
        if self.on in (None, PROMPT):
            return fingerprints_of(map(self.describe, batch.items))
        return np.frombuffer(b"".join(map(self._digest, self._cells(batch))), FINGERPRINT)

    def texts(self, batch: Batch) -> list[Texts | None]:
        """Gives the compared texts of each row, or None for one that lacks the column."""
        if self.on in (None, PROMPT):
            return [self._texts(record) for record in batch.items]
        return [
            None if cell is None else Texts(b"", [cell], [(SYSTEM, ""), (USER, cell)])
            for cell in self._cells(batch)
        ]

    def notes(self, tally: Tally) -> Iterable[str]:
        if rows := tally.counts.get(self.topic, {}).get(self.on or ""):
            yield (
                f"`{self.on}` is missing or empty in {rows:,} of the rows, so those were compared"
                " with nothing. Check the name in --dedupe-on."
            )

    def describe(self, record: Record) -> bytes:
        """Gives the bytes that a record's fingerprint is a hash of."""
        parts = plain_parts(record)
        if self.on:
            record, parts = replace(record, label=None), [_prompt(parts)]
        if self.normalizes:
            parts = [[_normalized(turn) for turn in turns] for turns in parts]
        return meaning(record, parts)

    def _cells(self, batch: Batch) -> list[str | None]:
        values = column_values(batch, self.on or "")
        cells = [None if value in (None, "", [], {}) else as_text(value) for value in values]
        if self.on and None in cells:
            batch.tally.count(self.topic, self.on, cells.count(None))
        return cells

    def _digest(self, cell: str | None) -> bytes:
        if cell is None:
            return bytes(FINGERPRINT.itemsize)
        return xxhash.xxh3_128_digest((normalized(cell) if self.normalizes else cell).encode())

    def _texts(self, record: Record) -> Texts:
        parts = plain_parts(record)
        if self.on:
            parts = [_prompt(parts)]
        is_pair = len(parts) > 1
        system = [as_text(record.tools)] if record.tools else []
        sides: list[list[str]] = [[] for _ in range(max(len(parts), 2))]
        turns: list[tuple[str, str]] = []
        media: list[Media] = []
        for number, part in enumerate(parts):
            # The answers before a pair's two sides belong to its prompt.
            answers = sides[number if is_pair else 1]
            for turn in part:
                media += turn.media
                if turn.role == SYSTEM:
                    system.append(turn.text)
                    continue
                text = _words_of(turn)
                turns.append((turn.role, text))
                (answers if turn.role == ASSISTANT else sides[0]).append(text)
        exact = jsontext.encode((media, None if self.on else record.label, len(sides)))
        return Texts(exact, list(map("\n".join, sides)), [(SYSTEM, "\n".join(system)), *turns])


def fingerprints_of(texts: Iterable[bytes]) -> Entries:
    """Hashes each text to a `FINGERPRINT`."""
    return np.frombuffer(b"".join(map(xxhash.xxh3_128_digest, texts)), FINGERPRINT)


def _words_of(turn: Turn) -> str:
    """Gives all that a plain turn says, with its reasoning and calls."""
    if turn.reasoning is None and not turn.calls:
        return turn.text
    calls = [f"{call.name} {_spoken(call.arguments)}" for call in turn.calls]
    return "\n".join([turn.reasoning or "", turn.text, *calls])


def without_placeholders(turn: Turn) -> str:
    """Gives a turn's words without `<image>` and the like, which formats place differently."""
    text = _words_of(turn)
    for kind in {item.kind for item in turn.media}:
        text = text.replace(f"<{kind}>", " ")
    return text


def _spoken(value: Any) -> str:
    """Gives a value as plain words, since a JSON escape would stick to the next word.

    In JSON, an escape such as `\\n` would stick to the next word.
    """
    if isinstance(value, dict):
        return " ".join(f"{key} {_spoken(value[key])}" for key in sorted(value))
    return " ".join(map(_spoken, value)) if isinstance(value, list) else as_text(value)


def _prompt(parts: list[list[Turn]]) -> list[Turn]:
    """Gives all before the last answer. A row that is nothing but an answer is its own prompt."""
    turns = parts[0]
    return turns[: answer_start(turns)] or [turn for part in parts for turn in part]


def _normalized(turn: Turn) -> Turn:
    thought = normalized(turn.reasoning) if turn.reasoning else turn.reasoning
    return Turn(turn.role, normalized(turn.text), thought, turn.calls, turn.media, turn.weight)
