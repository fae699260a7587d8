"""Rewrites an image prompt in three calls: plan, rewrite and reflect."""

from typing import Any, ClassVar

from beam_fmt.chat.faults import UnreadableReply
from beam_fmt.chat.protocol import Reply
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import option
from beam_fmt.core.problems import Problem, excerpt
from beam_fmt.distill.calling.model_stage import ModelStage
from beam_fmt.distill.calling.parameters import (
    CallParameters,
    ModelParameters,
    TemplateParameters,
    call_parameters,
)
from beam_fmt.distill.calling.reading import first_json, language, salvaged
from beam_fmt.distill.calling.task import RowTask
from beam_fmt.distill.calling.templates import PROMPTS, checked_template, prompt_text
from beam_fmt.distill.faults import StepSkipped
from beam_fmt.distill.settings import read_text
from beam_fmt.distill.stage import Key
from beam_fmt.distill.values import flattened
from beam_fmt.formats.shapes.vocabulary import SCENES
from beam_fmt.storage import store_for

_LANGUAGES = ("zh", "en")
_STEPS = {
    "plan": (0.3, ("instruction",)),
    "rewrite": (0.7, ("instruction", "scene", "language")),
    "reflection": (0.3, ("instruction", "rewritten", "scene", "language")),
}
"""Each step's temperature, and the placeholders of its user turn."""
_HELP = "model_id, temperature, max_tokens, message_template, and the system's prompt_template."


class _StepParameters(CallParameters, TemplateParameters):
    message_template: str | None = option(default=None, help="The user's turn.")
    scene_prompt_dir: str | None = option(default=None, metavar="FOLDER", help="Scenes' prompts.")


class Parameters(ModelParameters):
    instruction_key: Key = option(default="instruction", help="The key that holds the prompt.")
    plan: dict[str, Any] | None = option(default=None, metavar="SETTINGS", help=_HELP)
    rewrite: dict[str, Any] | None = option(
        default=None, metavar="SETTINGS", help="The same, and scene_prompt_dir."
    )
    reflection: dict[str, Any] | None = option(
        default=None, metavar="SETTINGS", help="The same as for plan."
    )


class AgenticRewrite(ModelStage[Parameters]):
    """Have a model find each image prompt's scene, rewrite it in detail, and check the rewrite.

    It adds `response`, `scene`, `language` and `agent_trace`. If the plan fails the scene is
    general, and if the check fails the draft stands.
    """

    name = "agentic-rewrite"
    takes = ("seed-instruction", "pe-expanded")
    parameters = Parameters
    defaults: ClassVar = {}
    calls_in_turn = 3

    def prepare(self) -> None:
        super().prepare()
        self.parts, self.messages, self.systems = {}, {}, {}
        for step, (temperature, names) in _STEPS.items():
            defaults = {"temperature": temperature, "max_tokens": 8192}
            self.parts[step] = part = call_parameters(self.given, step, _StepParameters, defaults)
            message = prompt_text(None, part.message_template, f"pe_{step}_message")
            self.messages[step] = checked_template(message, names, f"{step}.message_template")
            bundled = None if step == "rewrite" else f"pe_{step}"
            self.systems[step] = prompt_text(
                part.prompt_template_file, part.prompt_template, bundled
            )
        folder = self.parts["rewrite"].scene_prompt_dir or str(PROMPTS / "scenes")
        self.scenes = {
            (scene, lang): self.systems["rewrite"] or _scene_prompt(folder, scene, lang)
            for scene in SCENES
            for lang in _LANGUAGES
        }

    async def work(self, task: RowTask) -> list[Row]:
        instruction = flattened(self.question(task.row, self.given.instruction_key))
        values = {"instruction": instruction, "scene": "general", "language": language(instruction)}
        trace: Row = {}
        seconds = dict.fromkeys(_STEPS, 0.0)

        async def call(step: str, system: str) -> Reply:
            reply = await task.ask(self.parts[step], system, self.messages[step].format_map(values))
            seconds[step] = reply.seconds
            return reply

        async def optional(step: str) -> str:
            try:
                return (await call(step, self.systems[step])).answer
            except Problem as problem:
                task.warnings.append(StepSkipped(f"{step}: {problem.code}: {problem}"))
                return ""

        trace["plan"] = _plan(await optional("plan"), values)
        drafted = await call("rewrite", self.scenes[values["scene"], values["language"]])
        trace["rewrite"] = _draft(drafted.answer)
        values["rewritten"] = trace["rewrite"]["draft"]
        trace["reflection"], response = _reflection(
            await optional("reflection"), values["rewritten"]
        )
        for step in ("plan", "reflection"):
            if (status := trace[step]["status"]) in ("parse_failed", "invalid_scene"):
                task.warnings.append(
                    StepSkipped(f"{step}: {status}: {excerpt(trace[step]['raw'])}")
                )
        made = {"instruction": instruction, "response": response}
        made |= {"scene": values["scene"], "language": values["language"]}
        return [task.row | made | {"agent_trace": trace | {"durations": seconds}}]


def _scene_prompt(folder: str, scene: str, lang: str) -> str:
    common, own, general = (
        f"{folder}/rewrite_{n}_{lang}.txt" for n in ("common", scene, "general")
    )
    exists = store_for(folder).stat
    return "\n\n".join(map(read_text, [*filter(exists, [common]), own if exists(own) else general]))


def _plan(reply: str, values: dict[str, str]) -> Row:
    """Enters the planned scene and language in `values`, and returns the trace."""
    plan = first_json(reply, "{")
    if plan is None:
        return {"status": "parse_failed" if reply else "failed", "raw": reply}
    scene, lang = (str(plan.get(key)).strip().lower() for key in ("scene", "language"))
    if lang in _LANGUAGES:
        values["language"] = lang
    if scene in SCENES:
        values["scene"] = scene
    return {"status": "ok" if scene in SCENES else "invalid_scene", "raw": reply}


def _draft(reply: str) -> Row:
    found = first_json(reply, "{") or {}
    if "gen_prompt" not in reply and not (found and reply.startswith(("{", "```"))):
        return {"status": "plain_text", "draft": reply}
    draft = found.get("gen_prompt") or salvaged(reply, "gen_prompt")
    if not (isinstance(draft, str) and draft.strip()):
        raise UnreadableReply(f"the reply's JSON has no gen_prompt: {excerpt(reply)}")
    return {"status": "ok" if "gen_prompt" in found else "ok_salvaged", "draft": draft.strip()}


def _reflection(reply: str, draft: str) -> tuple[Row, str]:
    """Returns the trace and the final prompt."""
    found, status = first_json(reply, "{") or {}, "ok"
    if "changed" not in found:
        is_unchanged = salvaged(reply, "changed") is False
        status = "ok_salvaged" if is_unchanged else "parse_failed" if reply else "failed"
    revision = found.get("rewritten_prompt")
    revision = revision.strip() if isinstance(revision, str) else ""
    changed = found.get("changed") in (True, "true") and revision not in ("", draft)
    trace = {"status": status, "changed": changed, "notes": found.get("notes") or "", "raw": reply}
    return trace, revision if changed else draft
