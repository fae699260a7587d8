"""Keeps a trainer from learning an empty answer in place of a tool call."""

from typing import TYPE_CHECKING

from beam_fmt.core.batch import Batch
from beam_fmt.core.problems import Problem
from beam_fmt.core.step import Step
from beam_fmt.model.record import Call, Record, Turn
from beam_fmt.rules.losses import CannotHoldTools
from beam_fmt.steps.validate import TargetOptions, Validate
from beam_fmt.tokens.counting import load_model, rendered
from beam_fmt.tokens.source import TokenizerSource

if TYPE_CHECKING:
    from beam_fmt.tokens.template import ChatTemplate


class TemplateDropsCalls(Problem):
    """The model's chat template leaves out a call, and the trainer uses that template.

    The model would learn an empty answer where the row has the call.

    Fix: choose a model whose template has a place for calls. `--allow-loss tools` removes the
    row's tools, calls and results.
    """


class CheckCalls(Step):
    """Rejects each record with a call that the chat template leaves out, or removes its tools."""

    weight = 50

    def __init__(self, source: TokenizerSource, target: str, options: TargetOptions) -> None:
        self.source, self.may_remove = source, "tools" in options.losses
        self.validate = Validate(target, options, warn=False)

    def depends_on(self) -> str:
        return str(self.source.version)

    def __call__(self, batch: Batch) -> Batch:
        _, template = load_model(self.source)

        def check(record: Record) -> Record:
            for turns in record.conversations if "calls" in record.outline.traits else ():
                if fault := dropped_calls(template, record, turns):
                    return self._without_tools(record, batch, fault)
            return record

        checked = batch.map(check)
        # What is left of a row may be no valid row, such as one whose only answer was a call.
        return self.validate(checked) if self.may_remove else checked

    def _without_tools(self, record: Record, batch: Batch, fault: str) -> Record:
        if not self.may_remove:
            raise TemplateDropsCalls(f"{fault}; --allow-loss tools keeps the row without them")
        rest = CannotHoldTools.remove(record)
        if rest.outline.task != record.outline.task:
            raise TemplateDropsCalls(f"{fault}, and without them the row is of another task")
        batch.tally.count("changes", "tools")
        return rest


def dropped_calls(template: "ChatTemplate", record: Record, turns: list[Turn]) -> str | None:
    """Says how many of the turns' calls the template leaves out, if any."""
    marks: list[str] = []

    def marked(call: Call) -> Call:
        # The real name would be found among the definitions.
        marks.append(f"beam_fmt_call_{len(marks)}_")
        return Call(marks[-1], call.arguments, call.id)

    turns = [turn.changed(calls=tuple(map(marked, turn.calls))) for turn in turns]
    text = rendered(template, record, turns)
    missing = sum(mark not in text for mark in marks)
    return f"the chat template leaves out {missing} of {len(marks)} calls" if missing else None
