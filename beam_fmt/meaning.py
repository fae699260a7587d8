"""When two records are the same: what is left once every accident of a format is taken away."""

from typing import Any

from beam_fmt import jsontext, reasoning
from beam_fmt.record import SYSTEM, Call, Media, Prose, Record, Turn, split_shared


def meaning(record: Record) -> list[Any]:
    """A value that `jsontext.encode_sorted` turns into the same bytes for the same conversation.

    Columns, call ids, unknown turn keys, an empty system prompt, the spelling of reasoning and
    Alpaca's split play no part. Media that have been read count by their content.
    """
    conversations = [
        [plain_turn(turn) for turn in turns if turn.content or not turn.is_system]
        for turns in record.conversations
    ]
    parts = split_shared(*conversations) if len(conversations) > 1 else conversations
    tools = [with_properties(tool) for tool in record.tools or ()]
    return [[[_values(turn) for turn in turns] for turns in parts], tools, record.label]


def same(first: Record, second: Record) -> bool:
    return jsontext.encode_sorted(meaning(first)) == jsontext.encode_sorted(meaning(second))


def plain_turn(turn: Turn) -> Turn:
    role = SYSTEM if turn.is_system else turn.role
    if type(turn) is Prose:
        return turn if role == turn.role else Prose(role, turn.content)
    thought, text = reasoning.separated(turn)
    if thought is not None:
        thought, text = thought.strip(), text.strip()
    elif turn.calls:
        text = text.rstrip()
    calls = tuple(Call(call.name, call.arguments) for call in turn.calls)
    media = tuple(Media(item.kind, item.digest or item.reference) for item in turn.media)
    return Turn(role, text, thought, calls, media, turn.weight)


def _values(turn: Turn) -> tuple[Any, ...]:
    details = (turn.reasoning, turn.calls, turn.media, turn.weight)
    return (turn.role, turn.content, *(() if details == (None, (), (), None) else details))


def with_properties(tool: dict[str, Any]) -> dict[str, Any]:
    """A tool that takes no arguments, spelled out. Any other tool, as it is."""
    parameters = tool.get("parameters") or {}
    if isinstance(parameters, dict) and parameters.keys() <= {"type", "required", "description"}:
        return {**tool, "parameters": {"type": "object", **parameters, "properties": {}}}
    return tool
