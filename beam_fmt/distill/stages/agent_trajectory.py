"""Makes rollouts: an agent solves a task, while models play its tools and its user."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from beam_fmt.core import jsontext
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import option
from beam_fmt.distill.calling.model_stage import Forecast, ModelStage
from beam_fmt.distill.calling.parameters import CallParameters, ModelParameters, call_parameters
from beam_fmt.distill.calling.reading import tag
from beam_fmt.distill.calling.task import RowTask
from beam_fmt.distill.calling.templates import checked_template, prompt_text
from beam_fmt.distill.faults import UnfinishedRollout
from beam_fmt.distill.stage import Positive
from beam_fmt.distill.stages.sft import REASONING
from beam_fmt.distill.values import flattened, stringified, without, wrong_kind
from beam_fmt.formats.shapes.cells import typed_list
from beam_fmt.formats.shapes.value_types import OBJECTS

_TEMPLATES = {
    "solve_system": ("restrict", "available_tools"),
    "mock_tool": ("query", "tools", "world_state"),
    "mock_user": ("task", "background", "restrict", "interaction"),
}
_FROM_A_FILE = "The same, from a file."


class Parameters(ModelParameters):
    repeat_times: Positive = option(default=2, help="How many rollouts to make of each task.")
    max_steps: Positive = option(default=10, help="The most calls of the agent in a rollout.")
    max_tool_calls: Positive = option(default=20, help="The most tool calls in a rollout.")
    solve: dict[str, Any] | None = option(
        default=None, help="The agent's own model_id, temperature, max_tokens and retries."
    )
    mock_tool: dict[str, Any] | None = option(default=None, help="The same for the tools.")
    mock_user: dict[str, Any] | None = option(default=None, help="The same for the user.")
    solve_system_prompt_template: str | None = option(
        default=None, help="The agent's system prompt, with {restrict} and {available_tools}."
    )
    solve_system_prompt_template_file: str | None = option(
        default=None, metavar="FILE", help=_FROM_A_FILE
    )
    mock_tool_prompt_template: str | None = option(
        default=None, help="The tools' prompt, with {query}, {tools} and {world_state}."
    )
    mock_tool_prompt_template_file: str | None = option(
        default=None, metavar="FILE", help=_FROM_A_FILE
    )
    mock_user_prompt_template: str | None = option(
        default=None, help="The user's, with {task}, {background}, {restrict} and {interaction}."
    )
    mock_user_prompt_template_file: str | None = option(
        default=None, metavar="FILE", help=_FROM_A_FILE
    )


class AgentTrajectory(ModelStage[Parameters]):
    """Have an agent solve each task several times, with simulated tools and a simulated user.

    Each rollout is a row. Its task_finished is Terminated if the agent answered, and else names the
    limit that ended it. A rollout makes at most twice max_steps calls.
    """

    name = "agent-trajectory"
    takes = ("agent-tool-check",)
    parameters = Parameters
    defaults: ClassVar = {}
    multiplies = True

    def prepare(self) -> None:
        super().prepare()
        given = self.given
        self.solver, self.tool, self.user = (
            call_parameters(given, name, CallParameters, ModelStage.defaults)
            for name in ("solve", "mock_tool", "mock_user")
        )
        self.templates = {}
        for name, placeholders in _TEMPLATES.items():
            key = f"{name}_prompt_template"
            text = prompt_text(getattr(given, f"{key}_file"), getattr(given, key), f"agent_{name}")
            self.templates[name] = checked_template(
                text, placeholders, key, fixed=name == "solve_system"
            )
        self.rules = prompt_text(None, None, "agent_rules")
        self.calls_in_turn = 2 * given.max_steps

    def task_count(self, rows: int) -> int:
        return rows * self.given.repeat_times

    def forecast(self, before: Forecast) -> Forecast:
        rollouts = self.task_count(before.rows)
        return Forecast(rollouts, rollouts * self.calls_in_turn, self.given.repeat_times)

    def tasks(self, rows: Callable[[], Iterator[RowTask]]) -> Iterator[RowTask]:
        for task in rows():
            for part in range(self.given.repeat_times):
                yield dataclasses.replace(task, part=part, warnings=[])

    async def work(self, task: RowTask) -> list[Row]:
        row = task.row
        request, tools = flattened(self.first_of(row, "fuzzy_task")), self._tools(row)
        declared = ({"type": "function", "function": without(tool, "outputs")} for tool in tools)
        system = self.templates["solve_system"].format(
            restrict=row.get("restriction") or "",
            available_tools="\n".join(map(jsontext.to_text, declared)),
        )
        turns = [
            {"role": "system", "content": system},
            {"role": "user", "content": f"{request}\n\n{self.rules}"},
        ]
        facts: list[str] = []
        ending = await self._roll_out(task, turns, tools, facts)
        if ending != "Terminated":
            task.warnings.append(UnfinishedRollout(f"rollout {task.part + 1} ended at {ending!r}"))
        made = {
            "id": task.row_id if row.get("id") in (None, "") else row["id"],
            "solution_id": f"{task.row_id}_solution_{task.part + 1}.json",
            "trajectory": turns,
            "tool_call_history": facts,
            "task_finished": ending,
        }
        return [row | made]

    def _tools(self, row: Row) -> list[Row]:
        tools: list[Row] | None = typed_list(row.get("checked_tools"))
        if tools is None:
            raise self.lacks(row, "checked_tools")
        if tools != [] and not OBJECTS.holds(tools):
            raise wrong_kind("checked_tools", OBJECTS.words, tools)
        return tools

    async def _roll_out(
        self, task: RowTask, turns: list[Row], tools: list[Row], facts: list[str]
    ) -> str:
        """Adds to `turns` until the agent answers or meets a limit, and returns how it ended."""
        tool_calls = 0
        for _ in range(self.given.max_steps):
            history = [without(turn, REASONING) for turn in turns]
            reply = await task.chat(self.solver, history)
            said = {"role": "assistant", "content": reply.content}
            turns.append(said | ({REASONING: reply.reasoning} if reply.reasoning.strip() else {}))
            if "<answer>" in reply.answer:
                return "Terminated"
            if query := tag(reply.answer, "tool_call", last=True):
                tool_calls += 1
                content = await self._tool_result(task, query, tools, facts)
            else:
                content = await self._user_reply(task, [*history, said])
            turns.append({"role": "user", "content": content})
            if tool_calls >= self.given.max_tool_calls:
                return "Max tool calls"
        return "Max steps"

    async def _tool_result(
        self, task: RowTask, query: str, tools: list[Row], facts: list[str]
    ) -> str:
        prompt = self.templates["mock_tool"].format(
            query=query, tools=jsontext.to_text(tools), world_state=jsontext.to_text(facts)
        )
        reply = (await task.ask(self.tool, None, prompt)).answer
        result = tag(reply, "tool_response_start", last=True) or reply
        if tag(reply, "new_bg_introduced", last=True).upper().startswith("YES"):
            facts.append(f"Query:\n{query}\nResponse:\n{result}")
        return f"<tool_response>{result}</tool_response>"

    async def _user_reply(self, task: RowTask, history: list[Row]) -> str:
        prompt = self.templates["mock_user"].format(
            task=stringified(task.row["fuzzy_task"]),
            background=task.row.get("task_background") or "",
            restrict=task.row.get("restriction") or "",
            interaction=jsontext.to_text(history),
        )
        reply = (await task.ask(self.user, None, prompt)).answer
        return tag(reply, "reply", last=True) or reply
