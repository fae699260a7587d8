"""Has a teacher answer each prompt, and keeps its reply whole."""

from typing import ClassVar, TypeVar

from beam_fmt.chat.protocol import Reply
from beam_fmt.core.batch import Batch
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import option
from beam_fmt.core.problems import Problem, UsageError
from beam_fmt.core.step import Step
from beam_fmt.distill.answers import SOLUTION
from beam_fmt.distill.calling.model_stage import Forecast, PromptStage
from beam_fmt.distill.calling.parameters import PromptParameters
from beam_fmt.distill.calling.reading import tag
from beam_fmt.distill.calling.task import RowTask, together
from beam_fmt.distill.calling.templates import prompt_text
from beam_fmt.distill.faults import CandidateLeftOut
from beam_fmt.distill.repeats import FirstOfEach
from beam_fmt.distill.stage import Key, Positive
from beam_fmt.distill.stages.sft import (
    REASONING,
    ConversationParameters,
    conversation,
    dedup_values,
)
from beam_fmt.distill.values import Content, as_references, as_text, between, without
from beam_fmt.formats.shapes.vocabulary import TEACHER_SOURCE
from beam_fmt.model import reasoning

THOUGHT = (reasoning.THOUGHT, reasoning.END_THOUGHT)


class _TeacherParameters(PromptParameters):
    instruction_key: Key = option(default="instruction", help="The key that holds the prompt.")
    system_key: Key = option(default="system", help="The key of a row's own system prompt.")
    system_prompt: str | None = option(default=None, help="For the rows that have none.")
    system_prompt_file: str | None = option(default=None, metavar="FILE", help="Or from a file.")


A = TypeVar("A", bound=_TeacherParameters)


class _Teacher(PromptStage[A]):
    system_file: ClassVar[str | None] = None
    """The name of its bundled system prompt."""

    def prepare(self) -> None:
        super().prepare()
        given = self.given
        self.system = prompt_text(given.system_prompt_file, given.system_prompt, self.system_file)

    def system_of(self, row: Row) -> str:
        own = row.get(self.given.system_key)
        return as_text(own, self.given.system_key) if own else self.system

    def sent(self, question: Content, task: RowTask) -> Content:
        """Returns the user turn to send: the row's images, and its question in the template."""
        if self.template:
            question = self.filled(**dict.fromkeys(self.placeholders, question))
        return self.with_images(question, task.row, task.file)


class GenerateParameters(_TeacherParameters, ConversationParameters):
    problem_key: Key | None = option(default=None, help="A key to try before instruction_key.")
    as_messages: bool = option(
        default=False, help="Write SFT conversations, as EasyDistill's job of this name does."
    )
    backend: str | None = option(default=None, help="With as_messages, a name for `metadata`.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dedup_key and not self.as_messages:
            raise UsageError("dedup_key needs as_messages. Or give it to build-sft.")


class Generate(_Teacher[GenerateParameters]):
    """Have a teacher answer each instruction, and add its reply as `response`.

    Reasoning that comes in a field of its own is added as reasoning_content, which build-sft
    carries into the assistant's turn.
    """

    name = "generate"
    takes: ClassVar[tuple[str, ...]] = ("seed-instruction",)
    parameters = GenerateParameters
    fallbacks: ClassVar[tuple[str, ...]] = ()
    """Other keys that may hold the prompt."""
    id_prefix: ClassVar[str] = ""
    """If set, a conversation's request_id is this and the row's number."""

    def prepare(self) -> None:
        super().prepare()
        given = self.given
        self.keys = [key for key in (given.problem_key, given.instruction_key) if key]
        self.keys += self.fallbacks

    def steps(self) -> list[Step]:
        return [self, FirstOfEach(self.given.compared)] if self.given.dedup_key else [self]

    def columns(self, reply: Reply, task: RowTask) -> Row:
        """Returns what a reply adds to its row."""
        return {"response": reply.content, "id": task.row_id, **_reasoning(reply)}

    async def work(self, task: RowTask) -> list[Row]:
        row, system = task.row, self.system_of(task.row)
        question = self.question(row, *self.keys)
        reply = await task.ask(self.given, system, self.sent(question, task))
        columns = self.columns(reply, task)
        self.given.reply(columns["response"], "response")
        key = self.first_key(row, *self.keys)
        if not self.given.as_messages:
            moved = {} if key == "instruction" else {"instruction": row[key]}
            gone = ("problem",) if key == "problem" else ()
            return [moved | without(row, REASONING, *gone) | moved | columns]
        prompt = self.with_images(question, row, task.file)
        metadata = {
            "source": TEACHER_SOURCE,
            "model": reply.model,
            "request_id": f"{self.id_prefix}{task.number}" if self.id_prefix else task.row_id,
            **({"backend": self.given.backend} if self.given.backend else {}),
            **({"usage": reply.usage} if reply.usage else {}),
        }
        # A prefix takes the place of the row's id, which is then carried as it is.
        said = (key, "input", self.given.system_key, REASONING, *(() if self.id_prefix else ["id"]))
        metadata |= self.provenance(question, row) | without(row, *said, *metadata)
        messages = conversation(system, prompt, columns["response"], columns.get(REASONING))
        return [{"messages": messages, "metadata": metadata}]

    def provenance(self, question: Content, row: Row) -> Row:
        """Returns what a conversation's `metadata` repeats of its prompt."""
        images = row.get(self.given.images_key)
        return (
            {"instruction": question, "images": as_references(images, "images")} if images else {}
        )

    def finished(self, batch: Batch) -> Batch:
        if not (names := self.given.compared):
            return batch
        values = (dedup_values(row, names, row["metadata"].get) for row in batch.items)
        return FirstOfEach(names).mark(batch, values)


def _reasoning(reply: Reply) -> Row:
    return {REASONING: reply.reasoning} if reply.reasoning.strip() else {}


class InstructDistill(Generate):
    """Have a teacher answer each instruction, and write an SFT conversation."""

    name = "instruct-distill"
    defaults: ClassVar = {**Generate.defaults, "as_messages": True}


class MmInstructDistill(Generate):
    """Have a teacher answer each instruction about its images, and add `response`."""

    name = "mm-instruct-distill"
    takes = ("mm-seed",)
    system_file, id_prefix = "mm_system", "mm_gen_"

    def columns(self, reply: Reply, task: RowTask) -> Row:
        return {"response": reply.content.strip(), **_reasoning(reply)}


class CotDistill(Generate):
    """Have a teacher reason about each problem, and add `response`, `thought` and `solution`.

    The problem is written as `instruction`. A model that reasons in a field of its own, and writes
    no thought section, gets that reasoning as its thought.
    """

    name = "cot-distill"
    takes: ClassVar[tuple[str, ...]] = ("seed-problem", "problem-answer", "seed-instruction")
    defaults: ClassVar = {**Generate.defaults, "max_tokens": 4096, "problem_key": "problem"}
    prompt, placeholders, id_prefix = "cot", ("problem",), "cot_gen_"

    def columns(self, reply: Reply, task: RowTask) -> Row:
        text = reply.answer
        thought, solution = between(text, *THOUGHT), between(text, *SOLUTION)
        if not (thought or solution):
            thought, solution = tag(text, "thinking"), tag(text, "answer")
        inline = reply.content.partition("</think>")[0] if "</think>" in reply.content else ""
        own = (reply.reasoning or inline).strip().removeprefix("<think>").strip()
        if own and not thought:
            thought, solution = own, solution or text
            text = f"{thought.join(THOUGHT)}\n\n{solution.join(SOLUTION)}"
        apart = {REASONING: own} if own and own != thought else {}
        return {"response": text, "thought": thought, "solution": solution, **apart}

    def provenance(self, question: Content, row: Row) -> Row:
        return super().provenance(question, row) or {"problem": question, "task": "cot_distill"}


class MmCotDistill(CotDistill):
    """Have a teacher reason about each problem and its images. The rest is as in cot-distill."""

    name = "mm-cot-distill"
    takes = ("mm-seed",)
    defaults: ClassVar = {**CotDistill.defaults, "problem_key": None}
    fallbacks, id_prefix = ("problem",), "mm_cot_gen_"


class CandidateParameters(_TeacherParameters):
    n: Positive = option(default=2, help="How many replies to ask for, each in a call of its own.")


class GenerateCandidates(_Teacher[CandidateParameters]):
    """Have a teacher answer each prompt n times, and add `candidates` and `candidate_results`.

    A reply that fails is left out, with a warning. A row with no candidate is rejected.
    """

    name = "generate-candidates"
    takes = ("seed-instruction", "problem-answer")
    parameters = CandidateParameters

    def forecast(self, before: Forecast) -> Forecast:
        return Forecast(before.rows, before.rows * self.given.n, self.given.n)

    async def work(self, task: RowTask) -> list[Row]:
        given, system = self.given, self.system_of(task.row)
        question = self.question(task.row, given.instruction_key)
        sent = self.sent(question, task)
        outcomes = await together(task.ask(given, system, sent, n) for n in range(given.n))
        problems = [each for each in outcomes if isinstance(each, Problem)]
        if len(problems) == given.n:
            raise problems[0]
        task.warnings += [CandidateLeftOut(f"{each.code}: {each}") for each in problems]
        request = {"id": task.row_id, "instruction": question, "system_prompt": system or None}
        results = [
            {
                "request": request,
                "response": reply.content,
                "model": reply.model,
                "usage": reply.usage or None,
                "metadata": _reasoning(reply),
            }
            for reply in outcomes
            if isinstance(reply, Reply)
        ]
        candidates = [result["response"] for result in results]
        unscored = without(task.row, "candidate_scores", "candidate_correctness")
        return [unscored | {"candidates": candidates, "candidate_results": results}]
