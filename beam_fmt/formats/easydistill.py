"""EasyDistill 2's SFT row, and the flat row that its stages take. `shapes/` has its other rows."""

from beam_fmt.core.jsontext import Row
from beam_fmt.core.problems import Problem
from beam_fmt.formats import structure as s
from beam_fmt.formats.format import (
    ALTERNATING,
    ROLE_CONTENT,
    TRAINERS_REFUSE,
    DatasetInfo,
    Format,
    nested_under,
)
from beam_fmt.formats.openai import CONTENT, message_with_parts
from beam_fmt.formats.read import distilled, flat, lists
from beam_fmt.formats.write.rounds import RESERVED_IN_ROUNDS
from beam_fmt.model import media
from beam_fmt.model.record import USER, Record

_under_metadata = nested_under("metadata")


class NotOneExchange(Problem):
    """A flat EasyDistill row holds one prompt with its images, and at most one reply of text.

    Fix: use `--to easydistill` for whole conversations.
    """


def _write(record: Record) -> Row:
    turns = record.turns
    row: Row = {
        "messages": turns if record.outline.bare else [message_with_parts(t) for t in turns]
    }
    row |= _under_metadata(record.columns) if record.columns else {}
    if "images" in record.outline.traits:
        # EasyDistill's rewriters and judges look for a prompt's images there, and not in its parts.
        images = [each.reference for turn in turns if turn.role == USER for each in turn.media]
        metadata = row.get("metadata") or {}
        if images and isinstance(metadata, dict) and not metadata.get("images"):
            row["metadata"] = {**metadata, "images": images}
    return row


def _write_flat(record: Record) -> Row:
    row: Row = {}
    turns = list(record.turns)
    if turns[0].is_system:
        row["system"] = turns.pop(0).text
    prompt, *replies = turns
    if len(replies) > 1:
        raise NotOneExchange(f"the conversation has {len(turns)} turns")
    if any(turn.media for turn in record.turns if turn is not prompt):
        raise NotOneExchange("an image is outside the prompt")
    pieces = list(media.pieces(prompt)) if prompt.media else [prompt.text]
    if pieces[:-1] == list(prompt.media) and isinstance(pieces[-1], str):
        images = {"images": [each.reference for each in prompt.media]} if prompt.media else {}
        row = {"instruction": pieces[-1], **row, **images}
    else:  # `images` would go before the text.
        row = {"instruction": message_with_parts(prompt)["content"], **row}
    return row | {"response": replies[0].text} if replies else row


_PROMPT = s.fields({"content": CONTENT})
_ROLES = dict.fromkeys(("system", "developer", "user"), _PROMPT)
_ROW = s.row(
    {"messages": s.list_of(s.by("role", {**_ROLES, "assistant": s.turn({"content": CONTENT})}))}
)

FORMATS = (
    Format(
        name="easydistill",
        summary="EasyDistill 2 SFT rows: messages with image parts, and `metadata`.",
        family="messages",
        readers=(
            lists.MESSAGES,
            distilled.DISTILLED,
        ),
        fast_path=True,
        write=_write,
        check_row=_ROW,
        holds={"system", "images", "turn-keys"},
        refuses=TRAINERS_REFUSE | {"no-answer"},
        reasoning="markers",
        carry=lambda _: {},  # `write` has placed them.
        references={"path", "file", "url", "data"},
        llamafactory=DatasetInfo({"messages": "messages"}, ROLE_CONTENT),
    ),
    Format(
        name="easydistill-flat",
        summary="EasyDistill 2 seed rows: `instruction`, with `system`, `images` and `response`.",
        family="instruction",
        fast_path=True,
        write=_write_flat,
        check_row=s.row(
            {"instruction": CONTENT, "system?": s.TEXT, "images?": s.FILES, "response?": s.TEXT}
        ),
        holds={"system", "images"},
        refuses=ALTERNATING,
        reasoning="markers",
        # EasyDistill's own stages read `answer` and `solution` beside a prompt.
        reserved=RESERVED_IN_ROUNDS
        | {"instruction", "input", "query", *flat.ANSWER_KEYS} - {"answer", "solution"},
        containers=("jsonl",),
        compressible=False,
        references={"path", "file", "url", "data"},
    ),
)
