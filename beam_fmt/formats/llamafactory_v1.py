"""The `llamafactory-v1` format makes every content a list of typed blocks."""

from typing import Any

from beam_fmt.core import jsontext
from beam_fmt.core.jsontext import Row
from beam_fmt.formats import structure as s
from beam_fmt.formats.format import MEDIA, TRAINERS_REFUSE, Format
from beam_fmt.formats.read import lists, transcripts
from beam_fmt.model import media, tools
from beam_fmt.model.record import ASSISTANT, SYSTEM, Media, Record, Turn


def _message(turn: Turn) -> Row:
    blocks: list[tuple[str, Any]] = []
    if turn.reasoning is not None:
        blocks.append(("reasoning", turn.reasoning))
    if turn.media:
        blocks += (
            (f"{piece.kind}_url", piece.reference) if isinstance(piece, Media) else ("text", piece)
            for piece in media.pieces(turn)
        )
    elif turn.text or not turn.calls:
        blocks.append(("text", turn.text))
    for call in turn.calls:
        blocks.append(("tool_call", jsontext.to_text(tools.call_object(call))))
    return {
        "role": SYSTEM if turn.is_system else turn.role,
        "content": [{"type": kind, "value": value} for kind, value in blocks],
        "loss_weight": float(turn.role == ASSISTANT) if turn.weight is None else turn.weight,
    }


def _write(record: Record) -> Row:
    keys = ("chosen_messages", "rejected_messages") if record.chosen else ("messages",)
    row: Row = {
        key: [_message(turn) for turn in turns]
        for key, turns in zip(keys, record.conversations, strict=True)
    }
    if record.tools:
        row["tools"] = jsontext.to_text(tools.wrapped(record.tools))
    return row


def _as_extra_info(columns: dict[str, Any]) -> dict[str, Any]:
    is_text = columns.keys() == {"extra_info"} and isinstance(columns["extra_info"], str)
    return columns if is_text else {"extra_info": jsontext.to_text(columns)}


_BLOCK_TYPES = ("text", "reasoning", "tool_call", "image_url", "video_url", "audio_url")
_BLOCKS = s.list_of(s.fields({"type": s.one_of(*_BLOCK_TYPES), "value": s.TEXT}))
_ROLE = s.one_of("system", "user", "assistant", "tool")
_MESSAGES = s.list_of(s.turn({"role": _ROLE, "content": _BLOCKS, "loss_weight?": s.ANY}))
_ROW = s.if_has(
    "chosen_messages",
    s.row({"chosen_messages": _MESSAGES, "rejected_messages": _MESSAGES, "tools?": s.TEXT}),
    s.row({"messages": _MESSAGES, "tools?": s.TEXT}),
)

FORMATS = (
    Format(
        name="llamafactory-v1",
        summary="LLaMA-Factory v1: `messages` of typed blocks, with a `loss_weight` each.",
        family="messages",
        readers=(
            lists.MESSAGES,
            transcripts.SIDES,
        ),
        fast_path=True,
        write=_write,
        check_row=_ROW,
        holds={"system", "tools", "reasoning", "weights", "preference", *MEDIA},
        refuses=TRAINERS_REFUSE | {"no-answer", "video-frames"},
        reasoning="field",
        carry=_as_extra_info,
        references={"path", "url"},
        trainer="LLaMA-Factory",
        config="llamafactory-v1",
    ),
)
