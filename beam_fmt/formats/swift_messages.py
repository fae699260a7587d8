"""The `swift-messages` format is ms-swift's own list of messages."""

from beam_fmt.core import jsontext
from beam_fmt.core.jsontext import Row
from beam_fmt.formats import structure as s
from beam_fmt.formats.format import ALTERNATING, MEDIA, ROLE_CONTENT, DatasetInfo, Format, Rivals
from beam_fmt.formats.read import lists
from beam_fmt.formats.trainers import SWIFT_REFERENCES
from beam_fmt.formats.write.columns import RESERVED_IN_CHATS, media_columns
from beam_fmt.model import tools
from beam_fmt.model.record import ASSISTANT, DEVELOPER, SYSTEM, TOOL, USER, Record, Turn

_ROLES = {DEVELOPER: SYSTEM, TOOL: "tool_response"}


def _messages(turns: list[Turn]) -> list[Row]:
    items: list[Row] = []
    for turn in turns:
        loss: Row = {}
        if turn.weight is not None:
            loss = {"loss_scale": turn.weight} if turn.weight else {"loss": False}
        if turn.text or not turn.calls:
            items.append({"role": _ROLES.get(turn.role, turn.role), "content": turn.text, **loss})
        items += (
            {"role": "tool_call", "content": jsontext.to_text(tools.call_object(call)), **loss}
            for call in turn.calls
        )
    return items


def _write(record: Record) -> Row:
    chosen, *others = record.conversations
    row: Row = {"messages": _messages(chosen)}
    if record.tools:
        row["tools"] = jsontext.to_text(tools.wrapped(record.tools))
    if not record.outline.bare:
        row |= media_columns(chosen)
    if record.chosen and record.rejected:
        sides = record.chosen + record.rejected
        is_plain = not any(turn.calls or turn.media or turn.weight is not None for turn in sides)
        # Releases differ on whether `rejected_response` also replaces calls and their results.
        if len(sides) == 2 and is_plain and record.turns[-1].role == USER:
            row["rejected_response"] = record.rejected[0].text
        else:
            row["rejected_messages"] = _messages(others[0])
            row |= media_columns(others[0], "rejected_")
            if record.tools:
                row["rejected_tools"] = row["tools"]
    if record.label is not None:
        row["label"] = record.label
    return row


def _with_rejected_messages(row: Row) -> Row:
    answer = {"role": ASSISTANT, "content": row.pop("rejected_response")}
    shared = {f"rejected_{key}": row[key] for key in ("tools", *sorted(MEDIA)) if key in row}
    return {**row, "rejected_messages": [*row["messages"][:-1], answer], **shared}


_PART = s.fields({"type": s.TEXT}, lambda key, _: key in ("thinking", "value"))
_CONTENT = s.text_or(s.list_of(_PART))
_LOSS = {"loss?": s.ANY, "loss_scale?": s.ANY}
_TURN = s.turn({"content": _CONTENT, **_LOSS})
_CALLS = s.turn({"content?": _CONTENT, "tool_calls": s.list_of(s.OBJECT), **_LOSS})
_ONE_CALL = s.must("be one call, as JSON", lambda text: text.lstrip().startswith("{"))
_MESSAGES = s.list_of(
    s.by(
        "role",
        {
            **dict.fromkeys(("system", "user", "tool", "tool_response"), _TURN),
            "assistant": s.if_has("tool_calls", _CALLS, _TURN),
            "tool_call": s.turn({"content": s.all_of(s.TEXT, _ONE_CALL), **_LOSS}),
        },
    )
)
_ROW = s.row({"messages": _MESSAGES, "rejected_messages?": _MESSAGES, **s.SWIFT_COLUMNS})

FORMATS = (
    Format(
        name="swift-messages",
        summary="ms-swift's `messages`, with `tool_call` turns, `loss` flags and pairs.",
        family="messages",
        readers=(lists.MESSAGES,),
        fast_path=True,
        aliases=("ms-swift", "swift"),
        write=_write,
        check_row=_ROW,
        holds={"system", "tools", "weights", "preference", "labels", *MEDIA},
        refuses=ALTERNATING | {"weighted-prompt"},
        reserved=RESERVED_IN_CHATS,
        references=SWIFT_REFERENCES,
        # Loading pads a missing `rejected_response` with null, for which ms-swift drops the row.
        rivals=Rivals("rejected_response", "rejected_messages", _with_rejected_messages),
        trainer="ms-swift",
        llamafactory=DatasetInfo({"messages": "messages"}, ROLE_CONTENT, media=True, labels=True),
    ),
)
