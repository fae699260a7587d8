"""The `messages` format has role and content turns, and holds all that any format does."""

from beam_fmt.core import jsontext
from beam_fmt.core.jsontext import Row
from beam_fmt.formats import structure as s
from beam_fmt.formats.format import MEDIA, ROLE_CONTENT, DatasetInfo, Format
from beam_fmt.formats.read import lists, transcripts
from beam_fmt.formats.write.columns import RESERVED, with_media_and_label
from beam_fmt.model import tools
from beam_fmt.model.record import Call, PlainTurn, Record, Turn


def _call(call: Call) -> Row:
    function = {"name": call.name, "arguments": jsontext.to_text(call.arguments)}
    if call.id:
        return {"id": call.id, "type": "function", "function": function}
    return {"type": "function", "function": function}


def message(turn: Turn) -> Row:
    """Gives a turn as an item of `messages`, with all its details."""
    item: Row = {"role": turn.role, "content": turn.text}
    if type(turn) is PlainTurn:
        return item
    if turn.reasoning is not None:
        item["reasoning_content"] = turn.reasoning
    if turn.calls:
        item["tool_calls"] = [_call(call) for call in turn.calls]
    if turn.call_id:
        item["tool_call_id"] = turn.call_id
    if turn.tool_name:
        item["name"] = turn.tool_name
    if turn.weight is not None:
        item["weight"] = int(turn.weight) if turn.weight.is_integer() else turn.weight
    return {**item, **turn.extra, **item} if turn.extra else item


def _write(record: Record) -> Row:
    bare = record.outline.bare
    row: Row = {"messages": record.turns if bare else [message(turn) for turn in record.turns]}
    if record.chosen and record.rejected:
        row["chosen"] = [message(turn) for turn in record.chosen]
        row["rejected"] = [message(turn) for turn in record.rejected]
    if record.tools:
        row["tools"] = tools.wrapped(record.tools)
    return with_media_and_label(row, record)


_MEDIA_PARTS = dict.fromkeys(("image_url", "image", "video", "audio"), s.ANY)
_PART = s.by("type", {"text": s.fields({"text": s.TEXT}), **_MEDIA_PARTS})
_MESSAGES = s.list_of(
    s.fields(
        {
            "role": s.one_of("system", "developer", "user", "assistant", "tool"),
            "content?": s.text_or(s.list_of(_PART)),
        }
    )
)
_ROW = s.all_of(
    s.row(
        {
            "messages": _MESSAGES,
            "chosen?": _MESSAGES,
            "rejected?": _MESSAGES,
            "tools?": s.text_or(s.list_of(s.OBJECT)),
            **s.MEDIA_COLUMNS,
        }
    ),
    s.fields({"messages": s.list_of(s.if_has("tool_calls", s.ANY, s.fields({"content": s.ANY})))}),
)

FORMATS = (
    Format(
        name="messages",
        summary="Role and content turns. Lossless: it holds all that any format does.",
        family="messages",
        readers=(
            lists.MESSAGES,
            transcripts.SIDES,
        ),
        fast_path=True,
        write=_write,
        check_row=_ROW,
        holds={
            "system",
            "tools",
            "reasoning",
            "weights",
            "preference",
            "labels",
            "turn-keys",
            *MEDIA,
        },
        reasoning="keep",
        reserved=RESERVED,
        mixes_tasks=True,
        llamafactory=DatasetInfo({"messages": "messages"}, ROLE_CONTENT, media=True, labels=True),
    ),
)
