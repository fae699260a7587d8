"""Looks at the columns that a reader has left, so that no answer or trace is lost among them."""

import functools
import re
from collections.abc import Callable
from typing import Any

from beam_fmt.formats.layouts import catalogue, grounds
from beam_fmt.formats.layouts.names import (
    ANSWER,
    DESCRIPTIVE,
    LINEAGE,
    NOT_AN_ANSWER,
    OPTIONS,
    PROMPT,
    REFERENCE,
    TRACE,
    Check,
    Names,
    has_prose,
    is_named,
    map_option,
)
from beam_fmt.formats.read import columns
from beam_fmt.formats.read.faults import AmbiguousRow, UnreadAnswer
from beam_fmt.formats.read.reading import Reading
from beam_fmt.model.outline import changed
from beam_fmt.model.record import ASSISTANT, USER, Record, Turn, answer_start
from beam_fmt.model.tags import tags_in, text_traits

_NOT_A_TRACE = (
    r"(\w+_)?(has|is|use|enable|enabled|with|no|num|max|judge|judgment|eval|grade|grader|score"
    r"|rating|preference|label|quality|difficulty|reward|critique|chosen|rejected|original)_\w+"
)
_JUDGED = r"(\w+_)?(score|rating|verdict|judge|judgment|judgement|grade)s?"
_WRITTEN = (
    "code|sql|program|summary|translation|caption|explanation|choices|candidates|result|cmd|command"
    "|bash|regex|cypher|sparql|expression|equation|formula|smiles|action|(formal_)?proof"
)
_ALWAYS_ASKED = (
    r"answers?_\w+|correct(_(option|choice|letter))?|ideal|patch|inferences|rollouts"
    "|predictions?|calling"
)
_ONLY_LAST = (
    r"(?=.*(only|train|loss|learn))((train|loss|learn|use|on|only)_)*(last|final)_"
    r"(turn|round|answer|response|message|assistant)(_(turn|message|only|loss))*|mask_history"
)
_GRADES_NOTHING = r"(\w+_)?rewards?(_\d+)?|\w+_(id|score|rate|count|split|set)"
_MAY_GRADE = "answer|solution|target|label|answers|final_answer"
_SWITCH = re.compile(r"[\w-]{0,20}", re.ASCII)
_THINK_TAGS = re.compile(r"\A\s*<(think|thinking|reasoning|thought)>\s*|\s*</\w+>\s*\Z")


def checks_for(names: Names) -> tuple[Check, ...]:
    """Gives what must be looked at in the records of rows that have these columns."""
    found = (
        _trace_check(names),
        _side_traces_check(names),
        _explanation_check(names),
        _wrong_answer_check(names),
        grounds.passage_check(names),
        grounds.reference_check(names),
        grounds.context_check(names),
        _last_answer_check(names),
        grounds.placeholder_check(names),
    )
    return tuple(check for check in found if check)


def _trace_check(names: Names) -> Check | None:
    """Makes a column such as `cot` the reasoning of the last answer, unless that has some."""
    keys = names.like("reasoning_content") or names.like(TRACE, unless=_NOT_A_TRACE)
    if known := catalogue.name_for(names):
        keys = [key for key in keys if key not in catalogue.entries()[known].switches]
    if not keys or names.has_sides:
        return None
    vague = names.like("reasoning|rationale|thinking|think|cot")
    judged = names.like(_JUDGED) if names.like("reasoning|rationale") == keys else []

    def read(record: Record, reading: Reading) -> Record:
        last = record.turns[-1] if record.turns else None
        if last is None or last.role != ASSISTANT or _has_reasoning(last):
            return record
        traces = {key: text for key in keys if (text := _as_trace(record.columns.get(key)))}
        for key in vague:
            if key in traces and (_SWITCH.fullmatch(traces[key]) or traces[key] in last.text):
                del traces[key]
        if not traces:
            if key := next((k for k in keys if _is_nested_prose(record.columns.get(k))), ""):
                raise AmbiguousRow(
                    f"`{key}` may hold the answer's reasoning, but is not text. Use a path, as in"
                    f" --map {key}.*.text=reasoning_content, or only carry it: --map {key}=note"
                )
            return record
        (key, trace), *others = traces.items()
        if others or judged:
            doubt = f"so may `{others[0][0]}`" if others else f"may explain `{judged[0]}`"
            raise AmbiguousRow(
                f"`{key}` may be the answer's reasoning, but {doubt}. Read it with"
                f" {map_option(key, 'reasoning_content')},"
                f" or only carry it: {map_option(key, 'note')}"
            )
        reading.note("reasoning-column")
        del record.columns[key]
        return changed(record, turns=[*record.turns[:-1], last.changed(reasoning=trace)])

    return read


def _side_traces_check(names: Names) -> Check | None:
    """Makes columns such as `chosen_cot` and `rejected_cot` the reasoning of a pair's sides."""
    traces = names.like(TRACE, unless=r"\w*rationale\w*")
    keys = {side: key for key in traces for side in ("chosen", "rejected") if side in key.lower()}

    def read(record: Record, reading: Reading) -> Record:
        for side, key in keys.items():
            turns, trace = getattr(record, side), _as_trace(record.columns.get(key))
            if turns and trace and turns[-1].role == ASSISTANT and not _has_reasoning(turns[-1]):
                del record.columns[key]
                record = changed(
                    record, **{side: [*turns[:-1], turns[-1].changed(reasoning=trace)]}
                )
        return record

    return read if len(keys) == 2 else None


def _explanation_check(names: Names) -> Check | None:
    """Asks about an explanation beside a short answer, since either may be what is to be learnt."""
    keys = names.like("explanation|exp|(solution_)?steps|derivation|workings?|analysis|解析")
    if not keys or names.turns or names.has_sides or names.first(("response", "output")):
        return None

    def ask(record: Record, reading: Reading) -> Record:
        is_short = record.outline.task == "sft" and not has_prose(record.turns[-1].text)
        if is_short and has_prose(record.columns.get(key := keys[0])):
            raise AmbiguousRow(
                f"the answer is short, and `{key}` works it out. Use --map {key}=reasoning_content"
                f" or --map {key}=response, or only carry it: --map {key}=note"
            )
        return record

    return ask


def _wrong_answer_check(names: Names) -> Check | None:
    """Asks about a `question` whose `answer` has the label 0, as where answers are selected."""

    def ask(record: Record, reading: Reading) -> Record:
        if record.outline.task == "sft" and record.columns.get("label") in (0, "0"):
            raise AmbiguousRow(
                "`label` is 0, which may mark the answer as wrong."
                " If so, use --map label=kto_tag. Or only carry it: --map label=note"
            )
        return record

    is_labelled = names.prompt == "question" and names.has_all(("answer", "label"))
    return ask if is_labelled and not (names.turns or names.like(OPTIONS)) else None


def _last_answer_check(names: Names) -> Check | None:
    """Gives weight 0 to the earlier answers of a row with a flag such as `only_last_turn`."""
    flags = names.like(_ONLY_LAST)
    keys = flags or names.like("loss_scale|train_on(_what)?")

    def weigh(record: Record, reading: Reading) -> Record:
        flag, turns = record.columns.get(keys[0]), record.turns
        if not (flag in (True, "true", "True") if flags else str(flag).startswith("last")):
            return record
        del record.columns[keys[0]]
        end = len(turns) if record.chosen else answer_start(turns)
        if "round" in f"{keys[0]}{flag}":  # A round has all that follows the last prompt.
            end = max((at for at, turn in enumerate(turns) if turn.role == USER), default=0)
        earlier = [t.changed(weight=0.0) if t.role == ASSISTANT else t for t in turns[:end]]
        return changed(record, turns=earlier + turns[end:])

    return weigh if keys else None


def _is_nested_prose(value: Any) -> bool:
    return isinstance(value, list | dict) and has_prose(value)


def _has_reasoning(turn: Turn) -> bool:
    return turn.reasoning is not None or "inline-reasoning" in text_traits(turn)


def _as_trace(value: Any) -> str | None:
    if isinstance(value, list) and all(isinstance(step, str) for step in value):
        value = "\n".join(value)
    if not isinstance(value, str):
        return None
    if tags_in(value):
        return _THINK_TAGS.sub("", value) if _THINK_TAGS.match(value) else value.strip() and value
    return value


@functools.lru_cache(1024)
def prompt_guard(given: tuple[str, ...]) -> Callable[[Record], None]:
    """Gives a function that rejects a bare prompt if a column beside it may hold its answer."""
    names = Names(given)
    known = {*columns.KEYS, "history", names.turns} - {"label"}
    is_graded = bool(names.like(REFERENCE, unless=_GRADES_NOTHING))
    named = names.like(f"{ANSWER}|{_WRITTEN}", unless=f"{REFERENCE}|{NOT_AN_ANSWER}")
    named += names.like(_ALWAYS_ASKED, unless=f"{DESCRIPTIVE}|{REFERENCE}")
    harmless = f"{DESCRIPTIVE}|{LINEAGE}" + (f"|{PROMPT}" if names.turns else "")
    others = [] if is_graded else names.like(".*", unless=harmless)
    keys = [key for key in dict.fromkeys((*named, *others)) if key not in known]
    if is_graded or names.prompt == "prompt":
        # Beside a reward's data, or a list of turns in `prompt` as TRL has it, these only grade.
        graders = f"{_MAY_GRADE}|{_WRITTEN}" if is_graded else "answer|solution"
        keys = [key for key in keys if not is_named(key, graders)]
    certain = {key for key in named if not is_named(key, _MAY_GRADE) or not names.turns}

    def guard(record: Record) -> None:
        for key in sorted(keys, key=lambda key: not has_prose(record.columns.get(key))):
            value = record.columns.get(key)
            if value is None or value in ("", [], {}):
                continue
            is_seen = key == "label" and (record.media or isinstance(value, list))
            if (
                key in certain
                or is_seen
                or (has_prose(value) and not grounds.is_copy(value, record))
            ):
                raise _unread(key, names)

    return guard


def _unread(key: str, names: Names) -> UnreadAnswer:
    ending = "or keep only prompts with --task prompt"
    if names.prompt and is_named(key, PROMPT):
        return UnreadAnswer(
            f"the row has no answer, and `{key}` or `{names.prompt}` may be one."
            f" Name both with --map COLUMN=instruction --map COLUMN=output, {ending}"
        )
    return UnreadAnswer(
        f"the row has no answer, but `{key}` may hold one. Read it with"
        f" {map_option(key, 'response')}, {ending}"
    )
