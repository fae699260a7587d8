"""The `hermes` format is ShareGPT with tools, calls and results as tags in the text."""

import re
from collections.abc import Iterable

from beam_fmt.core.jsontext import Row
from beam_fmt.formats import structure as s
from beam_fmt.formats.format import ANSWERED, FROM_VALUE, DatasetInfo, Format
from beam_fmt.formats.read import lists
from beam_fmt.formats.read.tool_tags import TOOLS_PREAMBLE
from beam_fmt.formats.write.columns import RESERVED_IN_CHATS
from beam_fmt.formats.write.conversations import (
    Item,
    escaped,
    items_with_tools,
    plain_items,
    with_calls,
)
from beam_fmt.model import tools
from beam_fmt.model.record import ASSISTANT, SYSTEM, USER, Record, Turn

_TAGS = {
    SYSTEM: re.compile(r"<tools>\s*[\[{]"),
    USER: re.compile(r"\A\s*<tool_response>"),
    ASSISTANT: re.compile("<tool_call>"),
}


def _write(record: Record) -> Row:
    if "tools" not in record.outline.traits:
        return {"conversations": plain_items(record.turns)}
    turns = tools.linked(record.turns)
    if record.tools:
        system = [turns.pop(0).text] if turns[0].is_system else []
        text = "\n\n".join(filter(None, [*system, _tools_block(record.tools)]))
        turns.insert(0, Turn(SYSTEM, text))
    return {"conversations": items_with_tools(turns, _calls, _results)}


def _calls(turn: Turn) -> Item:
    return Item("gpt", with_calls(turn.text, list(map(tools.call_object, turn.calls))))


def _results(results: Iterable[Turn]) -> Item:
    return Item("tool", "\n".join(map(_result_block, results)))


def _result_block(turn: Turn) -> str:
    result = {"name": turn.tool_name, "content": turn.text}
    return f"<tool_response>\n{escaped(result)}\n</tool_response>"


def _tools_block(definitions: list[tools.Tool]) -> str:
    return f"{TOOLS_PREAMBLE}<tools>\n{escaped(tools.wrapped(definitions))}\n</tools>"


def _has_tool_tag(turn: Turn) -> bool:
    return turn.role in _TAGS and bool(_TAGS[turn.role].search(turn.text))


def _shows_tools(row: Row) -> bool:
    is_needed = row.get("tools") not in (None, "", "[]", [])
    return not is_needed or any("<tools>" in text for text in s.item_texts(row)[:1])


_ROW = s.all_of(
    s.row({"conversations": s.items("system", "human", "gpt", "tool"), "tools?": s.ANY}),
    s.must("have its tools in a <tools> block of the system turn", _shows_tools),
)

FORMATS = (
    Format(
        name="hermes",
        summary="Hermes function calling: tools, calls and results as tags in the text.",
        family="conversations",
        readers=(lists.CONVERSATIONS,),
        fast_path=True,
        write=_write,
        check_row=_ROW,
        holds={"system", "tools"},
        refuses=ANSWERED | {"literal-tool-tag"},
        has_tool_tag=_has_tool_tag,
        reserved=RESERVED_IN_CHATS,
        llamafactory=DatasetInfo({"messages": "conversations"}, FROM_VALUE),
    ),
)
