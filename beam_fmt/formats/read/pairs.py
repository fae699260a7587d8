"""Reads every spelling of a preference pair as a prompt and two continuations."""

import re
from typing import Any

from beam_fmt.core import jsontext
from beam_fmt.core.jsontext import Row
from beam_fmt.core.problems import Problem
from beam_fmt.formats.read import media, rendered
from beam_fmt.formats.read.faults import AmbiguousPair, IncompletePair, InvalidField
from beam_fmt.formats.read.reading import Reading, as_list, pop_first
from beam_fmt.formats.read.turns import read_turn, read_turns
from beam_fmt.model.media import References
from beam_fmt.model.record import (
    ASSISTANT,
    TOOL,
    USER,
    PlainTurn,
    Record,
    Turn,
    answer_start,
    split_shared,
)
from beam_fmt.model.roles import SPEAKERS
from beam_fmt.model.tags import tags_in

CHOSEN = ("chosen", "chosen_messages", "preferred_output", "chosen_response")
REJECTED = ("rejected", "rejected_messages", "non_preferred_output", "rejected_response")
SWIFT_MEDIA = ("rejected_images", "rejected_videos", "rejected_audios")
KEYS = frozenset((*CHOSEN, *REJECTED, *SWIFT_MEDIA, "rejected_tools"))
_ROLE_KEY = re.compile(r"""["'](?:role|from)["']\s*:""")


def read_pair(row: Row, record: Record, references: References, reading: Reading) -> None:
    """Moves the row's pair, if it has one, into the record. It may place the `references`."""
    names = [next(filter(row.__contains__, keys), None) for keys in (CHOSEN, REJECTED)]
    if names == [None, "rejected"] and isinstance(row["rejected"], bool):
        return
    chosen, rejected = [_read_side(row.pop(n), n, reading) if n else None for n in names]
    if chosen is None and names[1] in (None, "rejected_response", "rejected_messages"):
        _read_swift_pair(row, record, rejected, references)
        if record.chosen is not None:
            reading.saw("swift-messages")
    elif chosen is None and rejected is None:
        return
    elif chosen is None or rejected is None:
        has, lacks = ("chosen", "rejected") if rejected is None else ("rejected", "chosen")
        raise IncompletePair(f"there is a `{has}` answer but no `{lacks}`")
    else:
        _join(record, *_trajectories(record.turns, chosen, rejected, reading))
        if not record.turns and not any(turn.role == USER for turn in record.all_turns):
            raise AmbiguousPair("the pair has no prompt. Name it with --map COLUMN=prompt")


def _read_side(value: Any, name: str, reading: Reading) -> list[Turn] | None:
    if value == [] or (value == "" and name == "rejected_response"):
        return None
    if isinstance(value, str) and not name.endswith("_messages"):
        return [read_turn(ASSISTANT, value, reading)]
    items = value if isinstance(value, list) else [value]
    first = items[0][0] if isinstance(items[0], list) and items[0] else items[0]
    if name.endswith("_messages") or is_turn(first):
        return read_turns(value if isinstance(value, str) else items, name, reading) or None
    if all(isinstance(item, str) for item in items) and not reading.values_as_text:
        if len(items) > 1:
            raise AmbiguousPair(f"`{name}` lists several answers. Take one: --map {name}.0={name}")
        value = items[0]
    return [read_turn(ASSISTANT, value, reading)]


def is_turn(item: Any) -> bool:
    """Tells whether a value looks like a message, with a role and content."""
    return (
        isinstance(item, dict)
        and (item.get("role") is not None or item.get("from") is not None)
        and (
            not item.keys().isdisjoint(("content", "value", "parts", "tool_calls"))
            or ("text" in item and str(item.get("role") or item.get("from")) in SPEAKERS)
        )
    )


def turns_in_text(text: str) -> list[Any] | None:
    """Gives the turns of a conversation that was stored as text, as tables and EasyDistill do."""
    if not text.startswith(("[{", "[\n")):
        return None
    try:
        items = jsontext.from_text(text)
    except jsontext.RepeatedKey:
        if _ROLE_KEY.search(text):
            raise
        return None
    except Problem:
        return None
    return items if isinstance(items, list) and items and all(map(is_turn, items)) else None


def _trajectories(
    prompt: list[Turn], chosen: list[Turn], rejected: list[Turn], reading: Reading
) -> tuple[list[Turn], list[Turn]]:
    """Two answers that are each a dumped conversation are two conversations."""
    if len(chosen) != 1 or len(rejected) != 1:
        return chosen, rejected
    texts = {"chosen": chosen[0].text, "rejected": rejected[0].text}
    first, second = map(turns_in_text, texts.values())
    if type(chosen[0]) is not PlainTurn and "template" in tags_in(chosen[0].text) and not first:
        first, second = map(rendered.conversation_in, texts.values())
    if first and second:
        sides = read_turns(first, "chosen", reading), read_turns(second, "rejected", reading)
        return sides if _replies_to(prompt, sides[0]) else (chosen, rejected)
    other = "rejected" if first else "chosen"
    if len(first or second or ()) > 1 and texts[other].startswith(("[]", "[{")):
        raise IncompletePair(f"one side is a dumped conversation, but `{other}` is empty or cut")
    return chosen, rejected


def _replies_to(prompt: list[Turn], side: list[Turn]) -> bool:
    """Gives False where the dumped conversation is itself the answer, as to "write a chat log"."""
    if not prompt or side[0].role != USER:
        return True
    asked = prompt[answer_start(prompt) - 1].text
    return any(
        asked in turn.text or "</tool_" in turn.text or "</answer>" in turn.text for turn in side
    )


def _starts_with(turns: list[Turn], start: list[Turn]) -> bool:
    return len(start) <= len(turns) and all(map(Turn.matches, start, turns))


def _join(record: Record, chosen: list[Turn], rejected: list[Turn]) -> None:
    prompt = record.turns
    if prompt and prompt[-1].role != ASSISTANT and chosen[0].role == rejected[0].role == ASSISTANT:
        record.chosen, record.rejected = chosen, rejected
        return
    asked = prompt[: answer_start(prompt)]
    answer = prompt[len(asked) :]
    if answer and _starts_with(answer[::-1], chosen[::-1][: len(answer)]):
        prompt = asked  # The row's conversation repeats the chosen answer.
    sides = [_whole(prompt, side, record) for side in (chosen, rejected)]
    if prompt and [whole[len(prompt) :] for whole in sides] == [chosen, rejected]:
        record.turns, record.chosen, record.rejected = prompt, chosen, rejected
    else:
        record.turns, record.chosen, record.rejected = split_shared(*sides)


def _whole(prompt: list[Turn], side: list[Turn], record: Record) -> list[Turn]:
    """Gives the whole conversation of one side, which may or may not restate the prompt."""
    restates = side[0].role == USER or side[0].is_system
    if prompt and prompt[-1].role == ASSISTANT and side[0].role == ASSISTANT:
        raise AmbiguousPair("the prompt ends in an answer that is not the chosen one")
    if not restates:
        return prompt + side
    if _starts_with(side, prompt):
        return side
    if prompt[-1].role == ASSISTANT:
        return prompt + side
    system = [turn for turn in prompt[:1] if turn.is_system]
    asked = prompt[len(system) :]
    if not _starts_with([turn for turn in side if not turn.is_system], asked):
        if len(asked) > 1:
            raise AmbiguousPair("the answers restate a prompt other than the row's own")
        # A one-line prompt beside whole conversations is their title.
        record.columns.setdefault("prompt_summary", asked[0].text)
    return side if side[0].is_system else system + side


def _read_swift_pair(
    row: Row, record: Record, rejected: list[Turn] | None, references: References
) -> None:
    """ms-swift: the conversation is the chosen side, and `rejected_*` columns vary it."""
    other_media = media.pop_references(row, "rejected_")
    if rejected is None and not other_media:
        return
    chosen = record.turns
    if answer_start(chosen) == len(chosen):
        raise IncompletePair("there is a rejected answer but no chosen one")
    other_tools = row.pop("rejected_tools", None)
    if other_tools and other_tools != row.get("tools"):
        raise AmbiguousPair("`rejected_tools` differs from `tools`")
    if rejected is None:
        rejected = chosen
    elif rejected[0].role in (ASSISTANT, TOOL):
        # One answer replaces the last. More turns replace all that followed the last prompt.
        prompts = [place for place, turn in enumerate(chosen, 1) if turn.role == USER]
        is_answer = len(rejected) == 1 and not rejected[0].calls
        rejected = (
            chosen[: answer_start(chosen) if is_answer else max(prompts, default=0)] + rejected
        )
    elif chosen[0].is_system and not rejected[0].is_system and "system" in row:
        rejected = [chosen[0], *rejected]
    if references or other_media:
        chosen = media.place(chosen, references)
        rejected = media.place(rejected, references | other_media)
        references.clear()
    record.turns, record.chosen, record.rejected = split_shared(chosen, rejected)


def lift_scored(row: Row, items: Any, name: str, label: str) -> None:
    """Turns Vertex's or Bedrock's two marked answers into `chosen` and `rejected`."""
    for item in as_list(items, name):
        mark = item.get(label) if isinstance(item, dict) else None
        if mark not in (1, 0, "preferred", "non-preferred"):
            raise InvalidField(f"each of `{name}` needs a `{label}` that says which is preferred")
        side = "chosen" if mark in (1, "preferred") else "rejected"
        if side in row:
            raise AmbiguousPair(f"`{name}` has more than one {side} answer")
        answer = pop_first(dict(item), "completion", "content")
        is_message = isinstance(answer, dict)
        row[side] = [{**({"content": answer} if not is_message else answer), "role": ASSISTANT}]
