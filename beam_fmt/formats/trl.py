"""The `trl` formats are Hugging Face TRL's conversational data set types."""

from dataclasses import replace
from functools import partial
from typing import Any

from beam_fmt.core import jsontext
from beam_fmt.core.jsontext import Row
from beam_fmt.formats import structure as s
from beam_fmt.formats.format import ROLE_CONTENT, TRAINERS_REFUSE, DatasetInfo, Format
from beam_fmt.formats.read import flat, lists, transcripts
from beam_fmt.formats.read.flat import PROMPT_KEYS
from beam_fmt.formats.write import rounds
from beam_fmt.formats.write.columns import with_media_and_label
from beam_fmt.model import media, tools
from beam_fmt.model.outline import Outline
from beam_fmt.model.record import SYSTEM, Media, Record, Turn, answer_start

# With these, TRL's trainers take a row for one that is already tokenised.
_TOKENISED = ("input_ids", "labels", "attention_mask", "completion_mask", "assistant_masks")


def _messages(turns: list[Turn], with_parts: bool) -> list[Any]:
    items = []
    for turn in tools.linked(turns):
        item: Row = {"role": SYSTEM if turn.is_system else turn.role, "content": turn.text}
        if turn.reasoning is not None:
            item["reasoning_content"] = turn.reasoning
        if turn.calls:
            item["tool_calls"] = [
                {"type": "function", "function": tools.call_object(call)} for call in turn.calls
            ]
        if turn.tool_name:
            item["name"] = turn.tool_name
        if with_parts:
            item["content"] = [
                {"type": "image"} if isinstance(piece, Media) else {"type": "text", "text": piece}
                for piece in media.pieces(turn)
            ]
        items.append(item)
    return items


def _write(record: Record, *, as_completion: bool = False) -> Row:
    outline = record.outline
    chosen, *others = (
        turns if outline.bare else _messages(turns, "images" in outline.traits)
        for turns in record.conversations
    )
    row: Row
    if others:
        at = len(record.turns)
        row = {"prompt": chosen[:at], "chosen": chosen[at:], "rejected": others[0][at:]}
    elif outline.task == "prompt":
        row = {"prompt": chosen}
    elif as_completion or outline.task == "kto" or "weights" in outline.traits:
        at = answer_start(record.turns)
        row = {"prompt": chosen[:at], "completion": chosen[at:]}
    else:
        row = {"messages": chosen}
    if record.tools:
        row["tools"] = jsontext.to_text(tools.wrapped(record.tools))
    return with_media_and_label(row, record)


def _dataset_type(outline: Outline) -> int:
    """Pairs and labelled rows are other tasks, which are kept apart anyway."""
    if outline.task == "prompt":
        return 2
    return int(outline.task == "sft" and "weights" in outline.traits)


def _row_check(*types: str) -> s.Check:
    """Checks that a row is of one of these data set types, each given by its keys."""
    type_keys = ("messages", "prompt", "completion", "chosen", "rejected")

    def is_of_one_type(row: Row) -> bool:
        keys = [key for key in type_keys if row.get(key) is not None]
        is_text = {isinstance(row[key], str) for key in keys}
        is_labelled = row.get("label") is not None and "completion" not in keys
        return " ".join(keys) in types and len(is_text) == 1 and not is_labelled

    def has_no_placeholder(row: Row) -> bool:
        lists = (row[key] for key in type_keys if isinstance(row.get(key), list))
        contents = (turn.get("content") for turns in lists for turn in turns)
        return not (row.get("images") or row.get("image")) or not any(
            isinstance(content, str) and "<image>" in content for content in contents
        )

    sides = {f"{key}?": s.text_or(MESSAGES) for key in type_keys[1:]}
    columns = {
        "messages?": MESSAGES,
        **sides,
        "tools?": s.text_or(s.list_of(s.OBJECT)),
        "images|image?": s.ANY,
    }
    return s.all_of(
        s.must("have the keys of one of TRL's types, all text or all lists", is_of_one_type),
        s.row(columns, {"output", "response", "history"}),
        s.must("have image parts in place of <image>", has_no_placeholder),
    )


_CONTENT = s.text_or(s.list_of(s.by("type", {"text": s.fields({"text": s.TEXT}), "image": s.ANY})))
_CALL = s.fields({"function": s.fields({"name": s.TEXT, "arguments": s.OBJECT})})
_ANSWER = s.turn(
    {"content?": _CONTENT, "tool_calls?": s.list_of(_CALL), "reasoning_content|thinking?": s.TEXT}
)
_OTHER = s.fields({"content": _CONTENT})
MESSAGES = s.list_of(
    s.by(
        "role",
        {**dict.fromkeys(("system", "developer", "user", "tool"), _OTHER), "assistant": _ANSWER},
    )
)
_WITH_PROMPT = ("prompt completion", "prompt chosen rejected", "chosen rejected")

TRL = Format(
    name="trl",
    summary="Hugging Face TRL: `messages`, or a `prompt` with a pair or a `completion`.",
    family="prompt",
    readers=(lists.MESSAGES, flat.FLAT, transcripts.SIDES),
    fast_path=True,
    write=_write,
    holds={"system", "tools", "reasoning", "images", "weights", "preference", "labels"},
    refuses=TRAINERS_REFUSE
    | {"diverging-pair", "media-outside-prompt", "media-in-sides", "inner-weights"},
    prompts_in_sides=True,
    reserved=rounds.RESERVED_IN_ROUNDS
    | {*PROMPT_KEYS, "completion", "label", "text", "output", "response", *_TOKENISED},
    references={"path", "data"},
    trainer="TRL",
)

FORMATS = (
    replace(
        TRL,
        aliases=("openai_messages", "unsloth"),
        dataset_type=_dataset_type,
        check_row=_row_check("messages", "prompt", *_WITH_PROMPT),
        llamafactory=DatasetInfo({"messages": "messages"}, ROLE_CONTENT),
    ),
    replace(
        TRL,
        name="trl-completion",
        summary="TRL's `prompt` and `completion` for every SFT row,"
        " which trains on the last answer only.",
        write=partial(_write, as_completion=True),
        check_row=_row_check(*_WITH_PROMPT),
        refuses=TRL.refuses | {"no-answer", "earlier-answers"},
    ),
)
