"""Writes strict rounds, each a prompt and an answer, as Alpaca and its relatives hold them."""

from beam_fmt.core.jsontext import Row
from beam_fmt.formats.write.columns import RESERVED_IN_CHATS, with_media_and_label
from beam_fmt.model.record import Record

RESERVED_IN_ROUNDS = RESERVED_IN_CHATS | {"history"}
COLUMNS = {"system": "system", "history": "history"}
"""The columns of earlier turns, by their names in dataset_info.json."""


def system_and_texts(record: Record) -> tuple[Row, list[str]]:
    """Gives the system column, and the prompts and answers in turn, with the chosen one last."""
    turns = record.turns + record.chosen if record.chosen else record.turns
    texts = [turn.text for turn in turns]
    if "system" not in record.outline.traits:
        return {}, texts
    return {"system": texts.pop(0)}, texts


def history(texts: list[str]) -> list[list[str]]:
    """Gives the rounds before the last as pairs of a prompt and an answer."""
    return [texts[at : at + 2] for at in range(0, len(texts) - 2, 2)]


def instruction_and_input(record: Record, prompt: str) -> tuple[str, str]:
    """Splits the last prompt as Alpaca had it, or else gives it whole with no input."""
    addition = record.alpaca_input
    if addition:
        if prompt == addition:
            return "", addition
        if prompt.endswith(f"\n{addition}") and len(prompt) > len(addition) + 1:
            return prompt[: -len(addition) - 1], addition
    return prompt, ""


def with_columns(row: Row, record: Record, rejected_key: str = "rejected_response") -> Row:
    """Adds the rejected answer, the media and the label to the row."""
    if record.rejected:
        row[rejected_key] = record.rejected[0].text
    return with_media_and_label(row, record)
