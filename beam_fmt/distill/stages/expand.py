"""Has a model make new prompts from seeds."""

import contextlib
import random
from collections.abc import Callable, Iterator, Mapping
from typing import ClassVar

from beam_fmt.chat.faults import UnreadableReply
from beam_fmt.core.disk_map import DiskMap, key_of
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import option
from beam_fmt.core.problems import Problem, UsageError, excerpt
from beam_fmt.core.wording import many
from beam_fmt.distill.calling.model_stage import Forecast, ModelStage
from beam_fmt.distill.calling.reading import first_json
from beam_fmt.distill.calling.task import RowTask
from beam_fmt.distill.calling.templates import checked_template, prompt_text
from beam_fmt.distill.faults import StepSkipped
from beam_fmt.distill.stage import Count, Positive
from beam_fmt.distill.stages.rewrite import InstructionParameters, Rewrite
from beam_fmt.distill.values import Content, flattened, stringified


class ExpansionParameters(InstructionParameters):
    num_output_samples: Positive = option(default=10, help="How many instructions to make in all.")
    num_in_context_samples: Positive = option(default=3, help="How many seeds each call shows.")
    seed: int = option(default=42, help="The same seed shows the same examples.")


class InstructionExpansion(Rewrite[ExpansionParameters]):
    """Have a model write new instructions like the seeds, which are not themselves written.

    Each call shows a few seeds, drawn from all of them, and makes one instruction.
    """

    name = "instruction-expansion"
    takes = ("seed-instruction",)
    parameters = ExpansionParameters
    prompt, placeholders = "expansion", ("examples",)
    multiplies = True

    def task_count(self, rows: int) -> int:
        return self.given.num_output_samples

    def forecast(self, before: Forecast) -> Forecast:
        return Forecast(self.given.num_output_samples, self.given.num_output_samples)

    def tasks(self, rows: Callable[[], Iterator[RowTask]]) -> Iterator[RowTask]:
        given, count = self.given, 0
        with contextlib.closing(DiskMap()) as seeds:
            for task in rows():
                try:
                    text = flattened(self.question(task.row, given.instruction_key))
                except Problem as problem:
                    yield RowTask(task.row, task.number, task.file, problem=problem)
                else:
                    seeds[key_of(count)] = task.number, text
                    count += 1
            if 0 < count < given.num_in_context_samples:
                raise UsageError(
                    f"{self.label} shows {given.num_in_context_samples} seeds in each call, but has"
                    f" {many(count, 'seed')}. Add seeds, or lower num_in_context_samples."
                )
            for call in range(given.num_output_samples if count else 0):
                drawn = random.Random(given.seed + call).sample(
                    range(count), given.num_in_context_samples
                )
                shown = (f"{n}. {seeds.get(key_of(at))[1]}" for n, at in enumerate(drawn, 1))
                # The new rows are spread over the seeds, whose places in the input they take.
                number, _ = seeds.get(key_of(call * count // given.num_output_samples))
                yield RowTask({"examples": "\n".join(shown)}, number, "", part=call)

    def inputs(self, row: Row) -> Mapping[str, Content]:
        return row

    def output(self, reply: str, task: RowTask) -> Row:
        return {"instruction": self.new_instruction(reply)}


class AnchoredParameters(InstructionParameters):
    rounds: Positive = option(default=3, help="How many calls to make in turn for each seed.")
    generations_per_round: Positive = option(default=10, help="How many prompts each asks for.")
    round_retry_attempts: Count = option(default=2, help="How often to repeat an empty round.")
    id_prefix: str = option(default="seed_", help="With its number, names a seed that has no id.")
    first_message_template: str | None = option(
        default=None, help="The user's turn, with {seed} and {count}."
    )
    followup_message_template: str | None = option(
        default=None, help="The user's turn once there are {topics} to avoid."
    )


class SeedAnchoredExpansion(ModelStage[AnchoredParameters]):
    """Have a model write image prompts like each seed, on topics that it has not yet used.

    Each new row names its seed, its round and its topic. prompt_template is the system prompt.
    """

    name = "seed-anchored-expansion"
    takes = ("seed-instruction",)
    parameters = AnchoredParameters
    defaults: ClassVar = {"temperature": 0.9, "max_tokens": 4096}
    multiplies = True

    def prepare(self) -> None:
        super().prepare()
        given, names = self.given, ("seed", "count", "topics")
        own = given.prompt_template or given.system_prompt
        self.system = prompt_text(given.prompt_template_file, own, "anchored_system")
        self.first, self.followup = (
            checked_template(prompt_text(None, getattr(given, key), f"anchored_{turn}"), names, key)
            for turn in ("first", "followup")
            for key in [f"{turn}_message_template"]
        )
        self.calls_in_turn = given.rounds

    def forecast(self, before: Forecast) -> Forecast:
        calls = before.rows * self.given.rounds
        return Forecast(calls * self.given.generations_per_round, calls)

    async def work(self, task: RowTask) -> list[Row]:
        seed = flattened(self.question(task.row, self.given.instruction_key))
        has_id = task.row.get("id") not in (None, "")
        seed_id = task.row_id if has_id else f"{self.given.id_prefix}{task.number}"
        rows: list[Row] = []
        problems = []
        for number in range(self.given.rounds):
            try:
                found = await self._round(task, seed, number, [row["topic"] for row in rows])
            except Problem as problem:
                problems.append(problem)
                task.warnings.append(StepSkipped(f"round {number}: {problem.code}: {problem}"))
                continue
            lineage = {"source_seed_id": seed_id, "round": number}
            rows += ({"instruction": prompt, **lineage, "topic": topic} for topic, prompt in found)
        if not rows:
            raise problems[0]
        return rows

    async def _round(
        self, task: RowTask, seed: str, number: int, used: list[str]
    ) -> list[tuple[str, str]]:
        given, attempts = self.given, self.given.round_retry_attempts + 1
        topics = "\n".join(f"- {topic}" for topic in used if topic)
        template = self.followup if topics else self.first
        message = template.format(seed=seed, count=given.generations_per_round, topics=topics)
        for attempt in range(attempts):
            reply = await task.ask(given, self.system, message, number * 1000 + attempt)
            if found := list(_new_prompts(reply.answer, set(used))):
                return found
        raise UnreadableReply(
            f"the reply has no JSON array of new prompts: {excerpt(reply.answer)}"
        )


def _new_prompts(reply: str, seen: set[str]) -> Iterator[tuple[str, str]]:
    for item in first_json(reply, "[") or ():
        entry = item if isinstance(item, dict) else {"prompt": item}
        topic, prompt = stringified(entry.get("topic") or "").strip(), entry.get("prompt")
        if isinstance(prompt, str) and prompt.strip() and not (topic and topic in seen):
            seen.add(topic)
            yield topic, prompt.strip()
