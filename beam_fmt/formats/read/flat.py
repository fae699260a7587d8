"""Reads rows whose prompt and answer are columns, such as Alpaca's and TRL's."""

from collections.abc import Set
from typing import Any

from beam_fmt.core.jsontext import Row
from beam_fmt.formats.read import pairs, rendered, replies
from beam_fmt.formats.read.faults import AmbiguousRow, InvalidField, RawTextAsChat, StepwiseRow
from beam_fmt.formats.read.reading import Reader, Reading, ReadRow, as_list, kind_of
from beam_fmt.formats.read.turns import read_turn, read_turns
from beam_fmt.model.record import ASSISTANT, USER, PlainTurn, Record, Turn
from beam_fmt.model.tags import OPENERS, tags_in

PROMPT_ALIASES = ("prompt", "question", "problem", "input")
PROMPT_KEYS = ("instruction", "query", *PROMPT_ALIASES)
ANSWER_ALIASES = (
    *("completion", "answer", "solution", "target", "targets", "answers", "answer_key"),
    *("text", "content"),
)
ANSWER_KEYS = ("output", "response", *ANSWER_ALIASES)


def flat_reader(keys: Set[str], reading: Reading) -> ReadRow:
    """Decides which column is which, and gives the function that reads rows with these keys."""
    source, prompt_key, input_key = prompt_columns(keys)
    answer_key = _answer_column(keys, source, prompt_key, reading)
    if answer_key is None and {"completions", "labels"} <= keys:
        raise StepwiseRow("`completions` and `labels` are steps, not a conversation")
    has_history = "history" in keys
    if source == "query-response" and prompt_key == "prompt":
        if "reward_model" in keys or "data_source" in keys:
            source = "verl"
        elif answer_key in (None, "completion"):
            source = "trl"
    may_be_reference = answer_key in ANSWER_ALIASES[1:] and reading.answer_as != "response"
    empty_is_absent = source == "data-juicer" or reading.forced == "data-juicer"

    def read(row: Row, reading: Reading) -> Record:
        turns = _read_history(row.pop("history"), reading) if has_history else []
        prompt = row.pop(prompt_key)
        addition: Any = None
        if input_key and (addition := row.pop(input_key)) != "":
            if not (isinstance(prompt, str) and isinstance(addition, str)):
                prompt, addition = (
                    read_turn(USER, part, reading).text for part in (prompt, addition)
                )
            if prompt:
                prompt = prompt + "\n" + addition
            else:
                prompt, addition = addition, None if source == "data-juicer" else addition
        listed = None
        may_be_turns = not isinstance(prompt, str) or prompt.startswith(OPENERS)
        if may_be_turns and (not isinstance(prompt, str) or _has_listed_answer(row)):
            listed = _turn_list(prompt, reading)
        if listed:
            turns += read_turns(listed, prompt_key, reading)
        else:
            turns.append(asked := read_turn(USER, prompt, reading))
            is_marked = may_be_turns or type(asked) is not PlainTurn
            if is_marked and (not addition or addition.startswith(OPENERS)):
                turns[-1:] = _unrendered(asked, row, answer_key, reading)
                addition = addition if turns[-1] is asked else None
        # Beside a list of turns, as in TRL's and verl's prompts, a `solution` is a reference.
        if answer_key and not (listed and may_be_reference):
            answer = row.pop(answer_key)
            if isinstance(answer, str) and answer_key != "completion":
                if answer or not empty_is_absent:
                    turns.append(read_turn(ASSISTANT, answer, reading))
            else:
                turns = _with_answer(turns, answer, answer_key, row, bool(listed), reading)
        return Record(turns, row, source, addition)

    return read


FLAT = Reader(PROMPT_KEYS, flat_reader, rank=60)


def prompt_columns(keys: Set[str]) -> tuple[str, str, str | None]:
    """Gives the format that these keys suggest, the prompt's key, and the key of its input."""
    if "query" in keys:
        both = "instruction" in keys
        return (
            ("data-juicer", "instruction", "query") if both else ("query-response", "query", None)
        )
    if "instruction" in keys:
        # Dolly calls the input its context, and its answers make no sense without it.
        dolly = "context" if {"context", "response"} <= keys else None
        return "alpaca", "instruction", "input" if "input" in keys else dolly
    first, *others = (key for key in PROMPT_ALIASES if key in keys)
    if others:
        raise AmbiguousRow(
            f"`{first}` and `{others[0]}` could each be the prompt. Choose with"
            f" --map {first}=query, or join them: --map {first}=instruction --map {others[0]}=input"
        )
    return "query-response", first, None


def _answer_column(keys: Set[str], source: str, prompt_key: str, reading: Reading) -> str | None:
    if not keys.isdisjoint(pairs.CHOSEN):
        return None
    for key in ("output", "response") if source == "alpaca" else ("response", "output"):
        if key in keys:
            return key
    if prompt_key == "prompt" and ("completion" in keys or "reward_model" in keys):
        return "completion" if "completion" in keys else None
    if "answer" in keys and reading.answer_as == "response":
        return "answer"
    found = [key for key in ANSWER_ALIASES if key in keys]
    if reading.answer_as == "reference":
        found = [key for key in found if key != "answer"]
    elif prompt_key == "problem" and "answer" in found:
        raise AmbiguousRow(
            "the `answer` beside a `problem` may be a response to train on or a reference to check"
            " against. Say which with --answer-as response|reference"
        )
    if len(found) > 1:
        raise AmbiguousRow(
            f"`{found[0]}` and `{found[1]}` could each be the answer."
            f" Choose with --map {found[0]}=response or --map {found[1]}=response"
        )
    return found[0] if found else None


def _unrendered(asked: Turn, row: Row, answer_key: str | None, reading: Reading) -> list[Turn]:
    """Splits a prompt that is under a chat template, and strips its answers' end tokens."""
    is_marked = asked.text.startswith(OPENERS) or "template" in tags_in(asked.text)
    if asked.media or not (is_marked and (messages := rendered.prompt_in(asked.text))):
        return [asked]
    reading.note("rendered-text")
    for key in ("system", answer_key or "", *pairs.CHOSEN, *pairs.REJECTED):
        if isinstance(row.get(key), str):
            row[key] = rendered.answer_in(row[key], asked.text)
    return read_turns(messages, "prompt", reading)


def _has_listed_answer(row: Row) -> bool:
    """A prompt that looks like a list is text, unless a table made text of its answers too."""
    answer = row.get("completion") or row.get("chosen")
    return isinstance(answer, str) and pairs.turns_in_text(answer) is not None


def _turn_list(value: Any, reading: Reading) -> list[Any] | None:
    """Gives the turns in a cell, unless it is data that merely has a `role`."""
    if isinstance(value, str):
        value = pairs.turns_in_text(value)
    items = _only_list_in(value) if isinstance(value, list) else [value]
    if not (items and pairs.is_turn(items[0])):
        return None
    role = items[0].get("role") or items[0].get("from")
    return items if str(role).lower() in reading.roles else None


def _only_list_in(items: list[Any]) -> list[Any]:
    """Unwraps `[[...]]`, which some sets write to leave room for more rounds or answers."""
    return items[0] if len(items) == 1 and isinstance(items[0], list) else items


def _with_answer(
    turns: list[Turn], answer: Any, key: str, row: Row, listed_prompt: bool, reading: Reading
) -> list[Turn]:
    listed = (listed_prompt or not isinstance(answer, str)) and _turn_list(answer, reading)
    if listed := (not isinstance(answer, str) and replies.messages_in(answer, key)) or listed:
        closing = read_turns(listed, key, reading)
        if turns[-1].role == USER and (closing[0].role == USER or closing[0].is_system):
            return _restated(turns, closing, key)
    else:
        is_listed = isinstance(answer, list) and not reading.values_as_text
        if is_listed and _are_texts(answer := _only_list_in(answer)):
            if len(answer) > 1:
                raise AmbiguousRow(
                    f"`{key}` lists {len(answer)} answers. Take one with --map {key}.0=response,"
                    f" or make a pair with --map {key}.0=chosen --map {key}.1=rejected"
                )
            answer = answer[0]
        closing = [read_turn(ASSISTANT, answer, reading)]
        if key == "completion" and not listed_prompt:
            reading.warn(
                RawTextAsChat("`prompt` and `completion` became a user turn and an answer")
            )
    if key == "completion" and not isinstance(row.get("label"), bool):
        # TRL trains on the completion alone.
        turns = [turn.changed(weight=0.0) if turn.role == ASSISTANT else turn for turn in turns]
    return turns + closing


def _restated(prompt: list[Turn], whole: list[Turn], key: str) -> list[Turn]:
    """An answer's column may hold the whole conversation, if that has the row's prompt too."""
    if all(any(map(turn.matches, whole)) for turn in prompt):
        return whole
    raise AmbiguousRow(
        f"`{key}` is a conversation that does not have the row's prompt."
        f" To read it alone, use --map {key}=messages"
    )


def _are_texts(items: list[Any]) -> bool:
    return bool(items) and all(isinstance(item, str) for item in items)


def _read_history(history: Any, reading: Reading) -> list[Turn]:
    rounds = as_list(history, "history")
    if rounds and not isinstance(rounds[0], list):
        return read_turns(rounds, "history", reading)
    turns: list[Turn] = []
    for item in rounds:
        if not isinstance(item, list) or len(item) != 2:
            found = f"a list of {len(item)}" if isinstance(item, list) else kind_of(item)
            raise InvalidField(f"each of `history` must be a prompt and an answer, not {found}")
        turns += read_turn(USER, item[0], reading), read_turn(ASSISTANT, item[1], reading)
    return turns
