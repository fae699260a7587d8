"""Holds the stages that make one call for each row, whose reply becomes columns."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, TypeVar

from beam_fmt.core.batch import Batch
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import option
from beam_fmt.core.problems import Problem
from beam_fmt.core.step import Step
from beam_fmt.core.tally import Tally
from beam_fmt.distill.calling import reading
from beam_fmt.distill.calling.model_stage import PromptStage
from beam_fmt.distill.calling.parameters import PromptParameters
from beam_fmt.distill.calling.task import RowTask
from beam_fmt.distill.calling.templates import checked_template
from beam_fmt.distill.stage import Key, Stage, StageContext
from beam_fmt.distill.stages import balance, extract, rewrite_stats
from beam_fmt.distill.stages.sft import REASONING
from beam_fmt.distill.values import Content, as_text, flattened, last_exchange, without
from beam_fmt.formats.shapes.vocabulary import CATEGORY_WEIGHTS

_OF_THE_REPLY = ("response", "output", "thought", "solution", REASONING)
"""The keys that no longer hold once a row's prompt or reply is rewritten."""

P = TypeVar("P", bound=PromptParameters)


class Rewrite(PromptStage[P]):
    """Fills its template with `inputs`, makes one call, and has `output` make the new row."""

    def inputs(self, row: Row) -> Mapping[str, Content]:
        """Returns a value for each placeholder."""
        raise NotImplementedError

    def output(self, reply: str, task: RowTask) -> Row:
        """Returns the row that a reply makes."""
        raise NotImplementedError

    async def work(self, task: RowTask) -> list[Row]:
        prompt = self.with_images(self.filled(**self.inputs(task.row)), task.row, task.file)
        reply = await task.ask(self.given, self.given.system_prompt, prompt)
        return [self.output(reply.answer, task)]

    def new_instruction(self, reply: str) -> str:
        """Returns tag `answer`. A reply without it may be a refusal, if the prompt asks for it."""
        if "<answer>" in self.template + (self.given.system_prompt or ""):
            return reading.needed_tag(reply, "answer")
        return reading.tag(reply, "answer") or reply


class InstructionParameters(PromptParameters):
    """Holds the parameters of a stage that sends each row's instruction."""

    instruction_key: Key = option(default="instruction", help="The key that holds the prompt.")


class InstructionRefinement(Rewrite[InstructionParameters]):
    """Have a model make each instruction clearer, more specific and harder.

    The row keeps its other keys, less any reply to the old instruction.
    """

    name = "instruction-refinement"
    takes = ("seed-instruction",)
    parameters = InstructionParameters
    prompt = "refinement"

    def inputs(self, row: Row) -> Mapping[str, Content]:
        return {"instruction": self.question(row, self.given.instruction_key)}

    def output(self, reply: str, task: RowTask) -> Row:
        kept = without(task.row, self.given.instruction_key, "instruction", "input", *_OF_THE_REPLY)
        return {"instruction": self.new_instruction(reply), **kept}


class ExtractionParameters(PromptParameters):
    text_key: Key = option(default="text", help="The key that holds the text.")
    use_llm: bool = option(default=True, help="If false, this is the stage `extract`.")


class Extraction(Rewrite[ExtractionParameters]):
    """Have a model find one question and its answer in each raw text.

    If its reply lacks them, the text's own <instruction> and <response> tags are tried.
    """

    name = "instruction-response-extraction"
    takes = ("raw-text",)
    parameters = ExtractionParameters
    prompt, placeholders = "extraction", ("text",)

    @classmethod
    def of(cls, values: Mapping[str, Any], context: StageContext | None = None) -> Stage[Any]:
        stage = super().of(values, context)
        if stage.given.use_llm:
            return stage
        return extract.Extract.of({"text_key": stage.given.text_key}, context)

    def inputs(self, row: Row) -> Mapping[str, Content]:
        return {"text": self.first_of(row, self.given.text_key)}

    def output(self, reply: str, task: RowTask) -> Row:
        key, tags = self.given.text_key, ("instruction", "response")
        try:
            pair = {name: reading.needed_tag(reply, name) for name in tags}
        except Problem:
            text = flattened(self.first_of(task.row, key))
            pair = {name: reading.tag(text, name) for name in tags}
            if not all(pair.values()):
                raise
        return pair | without(task.row, key, *tags)


class _Reasoning(PromptParameters):
    problem_key: Key = option(default="instruction", help="The key that holds the problem.")
    answer_key: Key = option(default="response", help="The key that holds the reasoning.")


R = TypeVar("R", bound=_Reasoning)


class _ReasoningRewrite(Rewrite[R]):
    takes: ClassVar[tuple[str, ...]] = ("instruction-response", "problem-answer")
    defaults: ClassVar = {**Rewrite.defaults, "max_tokens": 4096}
    placeholders = ("problem", "answer")
    stats_stage: ClassVar[Any]
    """The model-free stage that measures the rewrite."""

    def prepare(self) -> None:
        super().prepare()
        self.stats = self.stats_stage(self.given, StageContext(self.label))
        self.problem_keys = (self.given.problem_key, "instruction", "problem")
        self.answer_keys = (self.given.answer_key, "response", "answer", "output")

    async def work(self, task: RowTask) -> list[Row]:
        task.row = last_exchange(task.row)
        return await super().work(task)

    def inputs(self, row: Row) -> Mapping[str, Content]:
        problem = self.question(row, *self.problem_keys)
        answer = self.first_of(row, *self.answer_keys)
        return {"problem": problem, "answer": as_text(answer, "response")}

    def output(self, reply: str, task: RowTask) -> Row:
        row, given = task.row, self.inputs(task.row)
        read = [self.first_key(row, *keys) for keys in (self.problem_keys, self.answer_keys)]
        made = {
            "instruction": given["problem"],
            "response": reply,
            "original_response": given["answer"],
        }
        return made | without(row, *made, *read, "input", *_OF_THE_REPLY)

    def finished(self, batch: Batch) -> Batch:
        return batch.map(lambda row: row | self.stats.build(batch, row))

    def notes(self, tally: Tally) -> Iterable[str]:
        return [*super().notes(tally), *self.stats.notes(tally)]


class ShorteningParameters(rewrite_stats.Long2ShortParameters, _Reasoning):
    pass


class CotLong2Short(_ReasoningRewrite[ShorteningParameters]):
    """Have a model simplify each chain of thought, and measure it as long2short-stats does."""

    name = "cot-long2short"
    parameters = ShorteningParameters
    prompt, stats_stage = "long2short", rewrite_stats.Long2ShortStats


class ExtendingParameters(rewrite_stats.Short2LongParameters, _Reasoning):
    pass


class CotShort2Long(_ReasoningRewrite[ExtendingParameters]):
    """Have a model fill in each chain of thought, and measure it as short2long-stats does."""

    name = "cot-short2long"
    parameters = ExtendingParameters
    prompt, stats_stage = "short2long", rewrite_stats.Short2LongStats


class MmCotLong2Short(CotLong2Short):
    """Have a model simplify each chain of thought about images, as in cot-long2short."""

    name = "mm-cot-long2short"
    takes = ("mm-response", "mm-sft-messages")


class MmCotShort2Long(CotShort2Long):
    """Have a model fill in each chain of thought about images, as in cot-short2long."""

    name = "mm-cot-short2long"
    takes = ("mm-response", "mm-sft-messages")


class BalanceParameters(balance.Parameters, InstructionParameters):
    categories: tuple[Key, ...] = option(
        default=(), help="The labels. Default: those of target_distribution."
    )
    category_prompt: str | None = option(default=None, help="The same as prompt_template.")
    resample: bool = option(default=True, help="If false, only add the labels.")


class InstructionBalance(Rewrite[BalanceParameters]):
    """Have a model label each instruction with a category, and then resample as balance does.

    A row whose reply names no category is rejected.
    """

    name = "instruction-balance"
    takes = ("seed-instruction",)
    parameters = BalanceParameters
    defaults: ClassVar = {"temperature": 0.0, "max_tokens": 512}
    prompt, placeholders = "category", ("instruction", "categories")

    def prepare(self) -> None:
        super().prepare()
        given = self.given
        if given.category_prompt:
            self.template = checked_template(
                given.category_prompt, self.placeholders, "category_prompt"
            )
        self.labels = list(given.categories or given.target_distribution or CATEGORY_WEIGHTS)

    def steps(self) -> list[Step]:
        resampling = balance.Balance(self.given, StageContext(self.label))
        return [self, *resampling.steps()] if self.given.resample else [self]

    def inputs(self, row: Row) -> Mapping[str, Content]:
        question = self.question(row, self.given.instruction_key)
        return {"instruction": question, "categories": ", ".join(self.labels)}

    def output(self, reply: str, task: RowTask) -> Row:
        return {**task.row, self.given.category_key: reading.label(reply, self.labels)}
