"""The `vertex` format is what Gemini tuning on Vertex AI takes."""

import re
from typing import Any

from beam_fmt.core import jsontext
from beam_fmt.core.jsontext import Row
from beam_fmt.core.problems import Problem
from beam_fmt.formats import structure as s
from beam_fmt.formats.format import ANSWERED, MEDIA, Format
from beam_fmt.formats.read import lists
from beam_fmt.formats.read.parts import unwrapped_result
from beam_fmt.formats.tool_schemas import ToolDialect, once_per_tool
from beam_fmt.formats.write.columns import stated_type
from beam_fmt.model import media, tools
from beam_fmt.model.record import ASSISTANT, TOOL, Media, Record, Turn

_TOOLS = ToolDialect(
    names=re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,63}"),
    names_in_words="up to 64 letters, digits, _, . and - that start with a letter or _",
    keys={"name", "description", "parameters", "response", "parametersJsonSchema"},
    needs_unique_names=True,
    parameter_names=re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}"),
    is_openapi=True,
)
_VIDEOS = {
    "mp4": "MP4",
    "quicktime": "MOV",
    "mov": "MOV",
    "webm": "WebM",
    "x-flv": "FLV",
    "mpeg": "MPEG",
    "mpegps": "MPEG",
    "mpg": "MPEG",
    "wmv": "WMV",
    "3gpp": "3GPP",
}
_SOUNDS = {
    "wav": "WAV",
    "mpeg": "MP3",
    "mp3": "MP3",
    "mpga": "MP3",
    "aac": "AAC",
    "x-aac": "AAC",
    "flac": "FLAC",
    "ogg": "Ogg",
    "opus": "Opus",
    "m4a": "M4A",
    "mp4": "M4A",
    "aiff": "AIFF",
    "pcm": "PCM",
    "webm": "WebM",
}
_declaration = once_per_tool(tools.retyped)


def _file(item: Media, stated: Row) -> Row:
    reference, mime = str(item.reference), stated_type(item, stated)
    clip = {"videoMetadata": stated["clip"]} if stated.get("clip") else {}
    if reference.startswith("data:"):
        return {"inlineData": {"mimeType": mime, "data": reference.partition(",")[2]}, **clip}
    return {"fileData": {"mimeType": mime, "fileUri": reference}, **clip}


def _response(text: str) -> Any:
    """A result that is a JSON object stays one, if it would read back as the same text."""
    try:
        value = jsontext.decode(text) if text.startswith("{") else None
    except Problem:
        value = None
    return value if value and unwrapped_result(value) == text else {"output": text}


def _parts(turn: Turn) -> list[Row]:
    if turn.role == TOOL:
        return [{"functionResponse": {"name": turn.tool_name, "response": _response(turn.text)}}]
    if not (turn.media or turn.calls or turn.reasoning):
        return [{"text": turn.text}]
    stated = iter(media.details(turn))
    return [
        *([{"text": turn.reasoning, "thought": True}] if turn.reasoning else ()),
        *(
            _file(p, next(stated)) if isinstance(p, Media) else {"text": p}
            for p in media.pieces(turn)
        ),
        *({"functionCall": {"name": call.name, "args": call.arguments}} for call in turn.calls),
    ]


def _contents(turns: list[Turn]) -> list[Row]:
    contents: list[Row] = []
    for turn in turns:
        role = "model" if turn.role == ASSISTANT else "user"
        if turn.role == TOOL and contents[-1]["role"] == role:
            contents[-1]["parts"] += _parts(turn)
        else:
            contents.append({"role": role, "parts": _parts(turn)})
    return contents


def _write(record: Record) -> Row:
    turns = list(record.turns) if record.outline.bare else tools.linked(record.turns)
    row: Row = {}
    if turns[0].is_system and (system := turns.pop(0)).text:
        row["systemInstruction"] = {"role": "system", "parts": _parts(system)}
    row["contents"] = _contents(turns)
    if record.chosen and record.rejected:
        row["completions"] = [
            {"score": score, "completion": _contents(side)[0]}
            for score, side in ((1, record.chosen), (0, record.rejected))
        ]
    if record.tools:
        row["tools"] = [{"functionDeclarations": list(map(_declaration, record.tools))}]
    return row


_OTHER_PARTS = (
    "fileData|file_data|inlineData|inline_data"
    "|functionCall|function_call|functionResponse|function_response"
)
_PARTS = s.list_of(s.if_has("text", s.fields({"text": s.TEXT}), s.fields({_OTHER_PARTS: s.OBJECT})))
_CONTENT = s.turn({"role?": s.one_of("user", "model"), "parts": _PARTS})
_ROW = s.row(
    {
        "contents": s.list_of(_CONTENT),
        "systemInstruction|system_instruction?": s.fields({"parts": _PARTS}),
        "completions?": s.list_of(s.fields({"score": s.ANY, "completion": _CONTENT})),
        "tools?": s.list_of(
            s.fields({"functionDeclarations|function_declarations": s.list_of(s.OBJECT)})
        ),
        "toolConfig|tool_config?": s.OBJECT,
    }
)

FORMATS = (
    Format(
        name="vertex",
        summary="Gemini tuning on Vertex AI: `contents` of `parts`; SFT and preference.",
        family="contents",
        readers=(lists.CONTENTS,),
        fast_path=True,
        aliases=("gemini",),
        write=_write,
        check_row=_ROW,
        holds={"system", "tools", "reasoning", "preference", *MEDIA},
        refuses=ANSWERED
        | {"missing-result", "long-pair", "media-in-pair", "media-outside-prompt"}
        | {"empty-turn", "video-frames", "too-many-images", "too-many-videos", "too-many-audios"},
        tool_dialect=_TOOLS,
        reasoning="field",
        carry=None,
        takes={media.DETAILS, "clip"},
        shard_size=10**9,
        containers=("jsonl",),
        compressible=False,
        references={"gs", "url"},
        image_types={"JPEG", "PNG", "WEBP"},
        max_images=30,
        max_videos=1,
        max_audios=1,
        media_types={f"video/{subtype}": name for subtype, name in _VIDEOS.items()}
        | {f"audio/{subtype}": name for subtype, name in _SOUNDS.items()},
        hosted=True,
    ),
)
