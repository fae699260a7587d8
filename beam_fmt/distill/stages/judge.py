"""Has a model score each reply. A score that is unclear is null, never 0."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, TypeVar

from beam_fmt.chat.faults import UnreadableReply
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import option
from beam_fmt.core.problems import Problem, UsageError, excerpt, nearest
from beam_fmt.distill.calling import reading
from beam_fmt.distill.calling.model_stage import Forecast, ModelStage, with_parts_of
from beam_fmt.distill.calling.parameters import ModelParameters, TemplateParameters
from beam_fmt.distill.calling.task import RowTask, together
from beam_fmt.distill.calling.templates import PROMPTS, checked_template, prompt_text
from beam_fmt.distill.faults import CandidateLeftOut, UnscoredMetric, UnusableRow
from beam_fmt.distill.settings import read_settings
from beam_fmt.distill.stage import Key, Positive, Stage, StageContext
from beam_fmt.distill.stages import score_cot
from beam_fmt.distill.values import Content, as_text, flattened, last_exchange, stringified, without
from beam_fmt.formats.shapes.vocabulary import COT_METRICS, INSTRUCT_METRICS, PE_FLAGS, PE_METRICS

_FLAGS = ("correctness", "logical_correctness", *PE_FLAGS)

Score = int | bool | Problem


class _JudgeParameters(ModelParameters):
    metrics: tuple[Key, ...] = option(default=(), help="What to score. Each costs a call a row.")
    prompts: dict[str, str] | None = option(
        default=None, help="Your own prompt for a metric, with {instruction} and {output}."
    )
    prompts_file: str | None = option(default=None, metavar="FILE", help="Or as JSON or YAML.")
    system_prompt: str | None = option(default=None, help="The system prompt to send.")
    max_score: Positive = option(default=9, help="The top of the scale that your prompts ask for.")
    instruction_key: Key = option(default="instruction", help="The key that holds the prompt.")
    strict_mode: bool = option(default=False, help="Stop the run at a row that cannot be judged.")


J = TypeVar("J", bound=_JudgeParameters)


class _Judge(ModelStage[J]):
    defaults: ClassVar = {"temperature": 0.0, "max_tokens": 512}
    always: ClassVar[tuple[str, ...]] = ()
    """The metrics that are scored whatever `metrics` says."""

    def prepare(self) -> None:
        super().prepare()
        criteria = read_settings(str(PROMPTS / "metrics.yaml"))
        frames = {kind: prompt_text(None, None, kind) for kind in ("score", "flag")}
        known = {
            metric: frames["flag" if metric in _FLAGS else "score"].replace("{criterion}", text)
            for metric, text in criteria.items()
        } | self.own_prompts()
        self.templates = {}
        for metric in (*self.always, *(self.given.metrics or self.defaults.get("metrics", ()))):
            if metric not in known:
                raise UsageError(
                    f"There is no prompt for the metric {metric!r}. {nearest(metric, known)}"
                )
            what = f"The prompt for {metric}"
            self.templates[metric] = checked_template(
                known[metric], ("instruction", "output"), what
            )

    def own_prompts(self) -> dict[str, str]:
        in_file = read_settings(self.given.prompts_file) if self.given.prompts_file else {}
        inline = self.given.prompts or {}
        return {name: stringified(text) for name, text in in_file.items()} | inline

    def forecast(self, before: Forecast) -> Forecast:
        return before._replace(calls=before.rows * len(self.templates))

    def question_of(self, row: Row) -> Content:
        return self.question(row, self.given.instruction_key, "instruction", "input", "problem")

    async def scores(self, task: RowTask, question: Content, output: str) -> dict[str, Score]:
        """Returns each metric's score, or why it has none."""

        async def score(metric: str, template: str) -> int | bool:
            text = template.format(instruction=flattened(question), output=output)
            prompt = self.with_images(with_parts_of([question], text), task.row, task.file)
            reply = await task.ask(self.given, self.given.system_prompt, prompt)
            value = reading.score(reply.answer, 1 if metric in _FLAGS else self.given.max_score)
            if value is None:
                raise UnreadableReply(
                    f"the reply has no clear score in range: {excerpt(reply.answer)}"
                )
            return bool(value) if metric in _FLAGS else value

        results = await together(score(*each) for each in self.templates.items())
        return dict(zip(self.templates, results, strict=True))


def _columns(scores: Mapping[str, Score], task: RowTask) -> Row:
    """Returns the scores, with null for each that is missing. Raises if no reply was whole."""
    problems = {name: each for name, each in scores.items() if isinstance(each, Problem)}
    unanswered = [each for each in problems.values() if not isinstance(each, UnreadableReply)]
    if len(unanswered) == len(scores):
        raise unanswered[0]
    if problems:
        reasons = (f"{name}: {each.code}: {each}" for name, each in problems.items())
        task.warnings.append(UnscoredMetric("; ".join(reasons)))
    return {name: None if name in problems else each for name, each in scores.items()}


class EvalParameters(_JudgeParameters):
    output_key: Key = option(default="response", help="The key that holds the reply to judge.")
    as_output: bool = option(
        default=False, help="Write `id`, `instruction` and `output`, as EasyDistill's job does."
    )


E = TypeVar("E", bound=EvalParameters)


class _Eval(_Judge[E]):
    async def judged(self, task: RowTask, question: Content, output: str) -> Mapping[str, Score]:
        return await self.scores(task, question, output)

    async def work(self, task: RowTask) -> list[Row]:
        given, original = self.given, task.row
        task.row = row = last_exchange(original)
        keys = (given.output_key, "response", "output", "answer")
        try:
            question, output = self.question_of(row), as_text(self.first_of(row, *keys), "response")
        except Problem as problem:
            if given.strict_mode:
                raise UsageError(
                    f"Row {task.number + 1} cannot be judged: {problem}. Repair it, or turn"
                    " strict_mode off."
                ) from None
            raise
        scores = _columns(await self.judged(task, question, output), task)
        if not given.as_output:
            return [original | scores]
        flat = {"id": task.row_id, "instruction": question, "output": output}
        read = (given.instruction_key, "input", self.first_key(row, *keys))
        return [flat | without(row, *flat, *read) | scores]


class InstructEval(_Eval[EvalParameters]):
    """Have a judge score each reply's informativeness, helpfulness, generalization and correctness.

    Scores run from 0 to 9, and correctness is true or false. A score that is unclear is null. A
    row that got no whole reply at all is rejected. SFT rows are judged by their last exchange.
    """

    name = "instruct-eval"
    takes: ClassVar[tuple[str, ...]] = (
        "instruction-response",
        "instruction-output",
        "sft-messages",
    )
    parameters = EvalParameters
    defaults: ClassVar = {**_Judge.defaults, "metrics": INSTRUCT_METRICS}


class CotEval(InstructEval):
    """Have a judge score each chain of thought's verbosity, difficulty and logical correctness.

    The rest is as in instruct-eval.
    """

    name = "cot-eval"
    defaults: ClassVar = {**_Judge.defaults, "metrics": COT_METRICS}


class MmInstructEval(InstructEval):
    """Have a judge score each reply about images, as in instruct-eval."""

    name = "mm-instruct-eval"
    takes = ("mm-response", "mm-sft-messages")


class MmCotEval(CotEval):
    """Have a judge score each chain of thought about images, as in cot-eval."""

    name = "mm-cot-eval"
    takes = ("mm-response", "mm-sft-messages")


class CotRvcdScore(CotEval):
    """Have a judge give the three scores that cot-mix needs, besides any in `metrics`."""

    name = "cot-rvcd-score"
    always = COT_METRICS


class PeEvalParameters(TemplateParameters, EvalParameters):
    metrics: tuple[Key, ...] = option(default=(), help="Has no effect: all nine are scored.")


class PeRewriteEval(_Eval[PeEvalParameters]):
    """Have a judge give each prompt rewrite its seven scores and two flags, in one call.

    The prompt may also have {scene} and {language}. In prompts_file its name is `combined`.
    """

    name = "pe-rewrite-eval"
    takes = ("pe-rewritten",)
    parameters = PeEvalParameters

    def prepare(self) -> None:
        ModelStage.prepare(self)
        own = self.given.prompt_template or self.own_prompts().get("combined")
        text = prompt_text(self.given.prompt_template_file, own, "pe_judge")
        names = ("instruction", "output", "scene", "language")
        self.templates = {"combined": checked_template(text, names, "The prompt template")}

    async def work(self, task: RowTask) -> list[Row]:
        return [row | {"id": task.row_id} for row in await super().work(task)]

    async def judged(self, task: RowTask, question: Content, output: str) -> Mapping[str, Score]:
        instruction = flattened(question)
        prompt = self.templates["combined"].format(
            instruction=instruction,
            output=output,
            scene=task.row.get("scene") or "general",
            language=task.row.get("language") or reading.language(instruction),
        )
        reply = (await task.ask(self.given, self.given.system_prompt, prompt)).answer
        found = reading.first_json(reply, "{") or {}
        return {
            name: self._value(name, found.get(name, reading.salvaged(reply, name)))
            for name in PE_METRICS
        }

    def _value(self, metric: str, value: Any) -> Score:
        score = reading.score(stringified(value), 1 if metric in _FLAGS else self.given.max_score)
        if score is None or isinstance(value, list | dict):
            return UnreadableReply(
                f"the reply's JSON gives {metric} as {excerpt(stringified(value))}"
            )
        return bool(score) if metric in _FLAGS else score


class CandidateParameters(_JudgeParameters, score_cot.Parameters):
    scorer: Literal["llm_judge", "cot"] = option(
        default="llm_judge", help="With cot, this is the stage score-cot, which calls no model."
    )


class ScoreCandidates(_Judge[CandidateParameters]):
    """Have a judge score each candidate, and add each one's mean as `candidate_scores`.

    A flag counts as 1 or 0. A candidate that lacks a score which another has is left out, since
    their means could not be compared.
    """

    name = "score-candidates"
    takes = ("dpo-candidates",)
    parameters = CandidateParameters
    defaults: ClassVar = {**_Judge.defaults, "metrics": ("helpfulness", "correctness")}

    @classmethod
    def of(cls, values: Mapping[str, Any], context: StageContext | None = None) -> Stage[Any]:
        if values.get("scorer") != "cot":
            return super().of(values, context)
        judges = cls.parameters.declared().keys() - score_cot.Parameters.declared().keys()
        return score_cot.ScoreCot.of(without(dict(values), *judges), context)

    def forecast(self, before: Forecast) -> Forecast:
        return before._replace(calls=before.rows * before.width * len(self.templates))

    async def work(self, task: RowTask) -> list[Row]:
        row, question = task.row, self.question_of(task.row)
        texts = [as_text(each or "", "candidates") for each in self.needed_list(row, "candidates")]
        judged = await together(self._judged(task, question, text) for text in texts)
        scores = [each if isinstance(each, dict) else {"": each} for each in judged]
        clear = [{k: v for k, v in each.items() if not isinstance(v, Problem)} for each in scores]
        fullest = max(clear, key=len).keys()
        kept = [at for at, each in enumerate(clear) if fullest and each.keys() == fullest]
        for at, each in enumerate(scores):
            if problem := next((v for v in each.values() if isinstance(v, Problem)), None):
                if not kept:
                    raise problem
                warning = UnscoredMetric if at in kept else CandidateLeftOut
                task.warnings.append(warning(f"candidate {at + 1}: {problem.code}: {problem}"))
        made = without(row, "candidate_correctness") | {"candidates": [texts[at] for at in kept]}
        if isinstance(results := row.get("candidate_results"), list) and len(results) == len(texts):
            made["candidate_results"] = [results[at] for at in kept]
        return [
            made | {"candidate_scores": [sum(clear[at].values()) / len(fullest) for at in kept]}
        ]

    async def _judged(self, task: RowTask, question: Content, text: str) -> dict[str, Score]:
        if not text.strip():
            raise UnusableRow("a candidate is blank")
        return await self.scores(task, question, text)
