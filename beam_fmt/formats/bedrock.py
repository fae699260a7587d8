"""The `bedrock` format is what Amazon Bedrock takes for tuning Nova models."""

import re

from beam_fmt.core.jsontext import Row
from beam_fmt.formats import structure as s
from beam_fmt.formats.format import ANSWERED, Format
from beam_fmt.formats.read import lists
from beam_fmt.formats.tool_schemas import ToolDialect, once_per_tool
from beam_fmt.formats.write.columns import stated_type
from beam_fmt.model import media, tools
from beam_fmt.model.record import ASSISTANT, TOOL, USER, Media, Record, Turn

_FORMAT_NAMES = {"quicktime": "mov", "x-matroska": "mkv"}
_RESERVED = (
    "system:",
    "user:",
    "bot:",
    "assistant:",
    "thought:",
    "[eos]",
    "<unk>",
    "<image>",
    "<video>",
)
_TOOLS = ToolDialect(
    keys={"name", "description", "parameters"}, needs_description=True, needs_unique_names=True
)


def _file(item: Media, stated: Row) -> Row:
    subtype = stated_type(item, stated).partition("/")[2]
    owner = {"bucketOwner": stated["bucket_owner"]} if stated.get("bucket_owner") else {}
    source = {"s3Location": {"uri": item.reference, **owner}}
    return {item.kind: {"format": _FORMAT_NAMES.get(subtype, subtype), "source": source}}


def _blocks(turn: Turn) -> list[Row]:
    if turn.role == TOOL:
        result = {"toolUseId": turn.call_id, "content": [{"text": turn.text}]}
        failed = {"status": "error"} if turn.extra and turn.extra.get("is_error") else {}
        return [{"toolResult": result | failed}]
    if not (turn.media or turn.calls or turn.reasoning):
        return [{"text": turn.text}]
    stated = iter(media.details(turn))
    thought = {"reasoningContent": {"reasoningText": {"text": turn.reasoning}}}
    return [
        *([thought] if turn.reasoning else ()),
        *(
            _file(p, next(stated)) if isinstance(p, Media) else {"text": p}
            for p in media.pieces(turn)
        ),
        *(
            {"toolUse": {"toolUseId": c.id, "name": c.name, "input": c.arguments}}
            for c in turn.calls
        ),
    ]


@once_per_tool
def _tool(tool: tools.Tool) -> Row:
    spec = {key: value for key, value in tool.items() if key != "parameters"}
    schema = tool.get("parameters") or {"type": "object", "properties": {}}
    return {"toolSpec": {**spec, "inputSchema": {"json": schema}}}


def _write(record: Record) -> Row:
    wholes = [
        turns if record.outline.bare else tools.linked(turns) for turns in record.conversations
    ]
    turns = wholes[0][: len(record.turns)]
    row: Row = {"schemaVersion": "bedrock-conversation-2024"}
    if turns[0].is_system and (system := turns.pop(0)).text:
        row["system"] = _blocks(system)
    items: list[Row] = []
    for turn in turns:
        if turn.role == TOOL and items[-1]["role"] == USER:
            items[-1]["content"] += _blocks(turn)
        else:
            role = ASSISTANT if turn.role == ASSISTANT else USER
            items.append({"role": role, "content": _blocks(turn)})
    if record.chosen:
        candidates = [
            {"content": _blocks(whole[-1]), "preferenceLabel": label}
            for whole, label in zip(wholes, ("preferred", "non-preferred"), strict=True)
        ]
        items.append({"role": ASSISTANT, "candidates": candidates})
    row["messages"] = items
    if record.tools:
        row["toolConfig"] = {"tools": [_tool(tool) for tool in record.tools]}
    return row


def _alternates(messages: list[Row]) -> bool:
    return [each["role"] for each in messages] == [USER, ASSISTANT] * (len(messages) // 2)


_TEXT_BLOCK = s.fields({"text": s.TEXT}, lambda key, _: key == "type")
_OTHER_BLOCK = s.fields({"image|video|reasoningContent|toolUse|toolResult": s.OBJECT})
_CONTENT = s.turn({"content": s.list_of(s.if_has("text", _TEXT_BLOCK, _OTHER_BLOCK))})
_ANSWER = s.if_has("candidates", s.fields({"candidates": s.list_of(_CONTENT)}), _CONTENT)
_MESSAGES = s.all_of(
    s.list_of(s.by("role", {USER: _CONTENT, ASSISTANT: _ANSWER})),
    s.must("alternate between user and assistant", _alternates),
)
_ROW = s.row({"messages": _MESSAGES, "system?": s.list_of(_TEXT_BLOCK), "toolConfig?": s.OBJECT})

FORMATS = (
    Format(
        name="bedrock",
        summary="Amazon Bedrock (Nova) tuning: `messages` of untyped blocks; SFT and DPO.",
        family="messages",
        readers=(lists.MESSAGES,),
        fast_path=True,
        aliases=("nova",),
        write=_write,
        check_row=_ROW,
        holds={"system", "tools", "reasoning", "preference", "images", "videos"},
        refuses=ANSWERED
        | {"missing-result", "long-pair", "media-outside-prompt", "empty-turn", "video-frames"}
        | {"literal-placeholder", "reserved-word", "crowded-turn", "too-many-videos"}
        | {"video-in-pair", "tools-in-pair"},
        tool_dialect=_TOOLS,
        reserved_words=_RESERVED,
        reasoning="field",
        carry=None,
        takes={media.DETAILS},
        containers=("jsonl",),
        suffixes={".jsonl"},
        compressible=False,
        row_limits=(8, 20_000),
        references={"s3"},
        image_types={"JPEG", "PNG", "GIF", "WEBP"},
        max_turn_images=10,
        path_rule=(re.compile(r"s3://[\w\-/.]+"), "letters, digits and _-/."),
        max_videos=1,
        needs_bucket_owner=True,
        media_types={
            "video/mp4": "MP4",
            "video/quicktime": "MOV",
            "video/x-matroska": "MKV",
            "video/webm": "WebM",
        },
        hosted=True,
    ),
)
