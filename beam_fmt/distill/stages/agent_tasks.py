"""Has a model make tasks with tools from personas, and judge each task's rollouts."""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from typing import ClassVar, TypeVar

import xxhash

from beam_fmt.chat.faults import UnreadableReply
from beam_fmt.core import jsontext
from beam_fmt.core.disk_map import DiskMap
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import option
from beam_fmt.core.problems import excerpt
from beam_fmt.core.wording import clipped
from beam_fmt.distill.calling.model_stage import Forecast
from beam_fmt.distill.calling.parameters import PromptParameters
from beam_fmt.distill.calling.reading import first_json, needed_tag
from beam_fmt.distill.calling.task import RowTask
from beam_fmt.distill.faults import DiscardedTask, OverQuota
from beam_fmt.distill.stage import Positive
from beam_fmt.distill.stages.rewrite import Rewrite
from beam_fmt.distill.values import Content, stringified, wrong_kind
from beam_fmt.formats.shapes.value_types import OBJECTS

_TASK_KEYS = ("task", "fuzzy_task", "task_background", "restriction", "workflow")
_VERDICT = re.compile(
    r"(?P<denial>(?:\bnot|n't|\bno (?:need|reason) to) +)?\b(?P<word>keep|discard)\b", re.IGNORECASE
)

P = TypeVar("P", bound=PromptParameters)


class _Tagged(Rewrite[P]):
    """Reads a column from each tag of the reply. Every tag is needed, and the last counts."""

    defaults: ClassVar = {**Rewrite.defaults, "max_tokens": 8192}
    columns: ClassVar[Mapping[str, str]]
    """The tag of each column. Tag `tools` holds a JSON list."""
    raw_column: ClassVar[str]

    def output(self, reply: str, task: RowTask) -> Row:
        made: Row = {key: needed_tag(reply, tag, last=True) for key, tag in self.columns.items()}
        for key in (key for key, tag in self.columns.items() if tag == "tools"):
            made[key] = _tools(made[key], may_be_empty=key == "checked_tools")
        return task.row | made | {self.raw_column: reply}


def _tools(text: str, *, may_be_empty: bool) -> list[Row]:
    tools = [first_json(text, "{")] if text.startswith("{") else first_json(text, "[")
    is_list = tools is not None and (tools or may_be_empty) and OBJECTS.holds(tools or [{}])
    if not (is_list and all(isinstance(tool.get("name"), str) and tool["name"] for tool in tools)):
        raise UnreadableReply(f"<tools> holds no JSON list of tools with names: {excerpt(text)}")
    return list(tools)


class AgentTaskSynthesis(_Tagged[PromptParameters]):
    """Have a model invent a task for each persona, with tools, a workflow and a restriction."""

    name = "agent-task-synthesis"
    takes = ("agent-persona",)
    parameters = PromptParameters
    prompt, placeholders = "agent_task", ("background_info",)
    columns: ClassVar = {tag: tag for tag in ("task", "tools", "workflow", "restriction")}
    raw_column = "initial_toolset_create"

    def inputs(self, row: Row) -> Mapping[str, Content]:
        return {"background_info": self.first_of(row, "background", "persona")}

    def output(self, reply: str, task: RowTask) -> Row:
        row_id = task.row_id if task.row.get("id") in (None, "") else task.row["id"]
        background = self.first_of(task.row, "background", "persona")
        lineage = {"id": row_id, "background": background, "row_idx": task.number}
        return super().output(reply, task) | lineage


class AgentFuzzyTask(_Tagged[PromptParameters]):
    """Have a model restate each task as a user's vague request, with its details set apart."""

    name = "agent-fuzzy-task"
    takes = ("agent-task",)
    parameters = PromptParameters
    prompt, placeholders = "agent_fuzzy_task", ("initial_task_info",)
    columns: ClassVar = {"fuzzy_task": "task", "task_background": "background"}
    raw_column = "raw_fuzzy_task"

    def inputs(self, row: Row) -> Mapping[str, Content]:
        task = {"task": self.needed(row, "task"), "tools": self.needed_list(row, "tools")}
        return {
            "initial_task_info": jsontext.to_text(task | {"workflow": row.get("workflow") or ""})
        }


class AgentToolCheck(_Tagged[PromptParameters]):
    """Have a model prune each task's tools and add distractors, as `checked_tools`."""

    name = "agent-tool-check"
    takes = ("agent-fuzzy-task",)
    parameters = PromptParameters
    prompt, placeholders = "agent_tool_check", ("task_description", "tool_description")
    columns: ClassVar = {"checked_tools": "tools"}
    raw_column = "raw_tool_check"

    def inputs(self, row: Row) -> Mapping[str, Content]:
        return {
            "task_description": self.first_of(row, "fuzzy_task"),
            "tool_description": jsontext.to_text(self.needed_list(row, "tools")),
        }


class RubricParameters(PromptParameters):
    solution_top_k: Positive = option(default=3, help="How many of a task's rollouts to compare.")


class AgentRubrics(_Tagged[RubricParameters]):
    """Have a judge compare the rollouts of each task, and name the best.

    Rollouts with the same `id` and `fuzzy_task` become one row, wherever they are in the input.
    """

    name = "agent-rubrics"
    takes = ("agent-trajectory",)
    parameters = RubricParameters
    prompt = "agent_rubrics"
    placeholders = (
        *("task_description", "task_background", "high_level_workflow", "restrict_policy"),
        "trajectories_summary",
    )
    columns: ClassVar = {tag: tag for tag in ("alignment_check", "rubrics", "final")}
    raw_column = "raw_rubrics"
    multiplies = True
    """Several rows become one, so rows are counted as they are where one becomes several."""

    def forecast(self, before: Forecast) -> Forecast:
        return Forecast(before.rows // before.width, before.rows // before.width)

    def tasks(self, rows: Callable[[], Iterator[RowTask]]) -> Iterator[RowTask]:
        with contextlib.closing(DiskMap()) as groups:
            for task in rows():
                row = task.row
                key = xxhash.xxh3_128_hexdigest(
                    jsontext.encode([stringified(row.get("id")), row.get("fuzzy_task")])
                ).encode()
                members = groups.get(key) or []
                if not row.get("trajectory"):
                    task.problem = self.lacks(row, "trajectory")
                elif not OBJECTS.holds(row["trajectory"]):
                    task.problem = wrong_kind("trajectory", "a list of messages", row["trajectory"])
                elif len(members) >= self.given.solution_top_k:
                    task.problem = OverQuota("its task already has solution_top_k rollouts")
                else:
                    groups[key] = [*members, (task.number, row)]
                    continue
                yield task
            for members in groups.values():
                numbers, rollouts = zip(*members, strict=True)
                group = RowTask(rollouts[0], numbers[0], "", others=numbers[1:])
                group.row = _grouped(group.row_id, list(rollouts))
                yield group

    def inputs(self, row: Row) -> Mapping[str, Content]:
        return {
            "task_description": self.first_of(row, "fuzzy_task"),
            "task_background": stringified(row["task_background"]),
            "high_level_workflow": stringified(row["workflow"]),
            "restrict_policy": stringified(row["restriction"]),
            "trajectories_summary": "\n\n".join(map(_summary, row["trajectories"])),
        }

    def output(self, reply: str, task: RowTask) -> Row:
        check = needed_tag(reply, "alignment_check", last=True)
        if _says_discard(check):
            raise DiscardedTask(f"the judge says {excerpt(check, 200)}")
        named = needed_tag(reply, "best_solution", last=True)
        ids = {
            stringified(each["solution_id"]): each["solution_id"]
            for each in task.row["trajectories"]
        }
        found = [
            value
            for text, value in ids.items()
            if re.search(rf"(?<![\w-]){re.escape(text.removesuffix('.json'))}(?![\w-])", named)
        ]
        if len(found) != 1:
            raise UnreadableReply(f"<best_solution> does not name one rollout: {excerpt(named)}")
        return super().output(reply, task) | {"best_solution_id": found[0]}


def _grouped(task_id: str, rollouts: list[Row]) -> Row:
    first = rollouts[0]
    named = [
        each if each.get("solution_id") else each | {"solution_id": f"{task_id}_solution_{n}.json"}
        for n, each in enumerate(rollouts, 1)
    ]
    shared = {key: first.get(key) or "" for key in _TASK_KEYS}
    return {
        "id": task_id,
        **shared,
        "checked_tools": first.get("checked_tools") or [],
        "trajectories": named,
    }


def _says_discard(check: str) -> bool:
    """Reads the verdict: the last one in capitals, or else a word that ends or opens the text."""
    text = check.strip(" \n.*!'\"`")
    words = list(_VERDICT.finditer(text))
    verdicts = [each for each in words if each["word"].isupper()]
    verdicts = verdicts or [each for each in words if each.end() == len(text)]
    verdicts = verdicts or [each for each in words if not each.start()]
    if not verdicts:
        return False
    return (verdicts[-1]["word"].lower() == "discard") != bool(verdicts[-1]["denial"])


def _summary(rollout: Row) -> str:
    turns = [
        (each.get("role"), stringified(each.get("content") or "")) for each in rollout["trajectory"]
    ]
    calls = [
        text.rpartition("<tool_call>")[2]
        for role, text in turns
        if role == "assistant" and "<tool_call>" in text
    ]
    names = [stringified((first_json(call, "{") or {}).get("name", "?")) for call in calls]
    lines = [f"### {rollout['solution_id']}", f"Tool calls: {len(calls)} ({', '.join(names)})"]
    if ending := rollout.get("task_finished"):
        lines.append(f"Ended as: {ending}")
    for role, text in turns:
        is_plain_answer = role == "assistant" and "<tool_call>" not in text
        longest = 500 if "<tool_response>" in text else 1000 if is_plain_answer else 800
        if role != "system":
            lines.append(f"{role}: {clipped(text, longest)}")
    return "\n".join(lines)
