"""Makes the changes to records that the user asked for."""

import functools
from collections.abc import Callable, Iterable
from typing import Literal

from beam_fmt.core.batch import Batch
from beam_fmt.core.options import option, split_commas
from beam_fmt.core.problems import Problem, UsageError
from beam_fmt.core.step import Step
from beam_fmt.core.tally import Tally
from beam_fmt.formats.read import tool_tags
from beam_fmt.formats.read.distilled import with_checked_tools
from beam_fmt.model import edits
from beam_fmt.model.equality import grounding
from beam_fmt.model.outline import Task, changed
from beam_fmt.model.record import Record
from beam_fmt.rules.losses import CannotHoldPreference
from beam_fmt.steps import answers
from beam_fmt.steps.feature import Context, Feature

_ON_FAST_PATH = {
    *("task", "pairs", "merge_turns", "tool_tags", "system", "system_mode"),
    *("keep_columns", "drop_columns", "data_source", "train_on_last"),
}
"""The options whose edits have opted in. See `Step.fast_path`."""


class OtherTask(Problem):
    """The row is valid, but is not of the task that --task asks for.

    Fix: none is needed. Convert again with another --task to get these rows.
    """

    outcome = "filtered"


class EditOptions(Feature):
    """Changing rows."""

    task: Task | None = option(
        default=None, help="Keep the rows of one task. The others go to filtered/."
    )
    pairs: Literal["chosen", "unpair"] | None = option(
        default=None, help="Turn each pair into its chosen side as SFT, or into two KTO rows."
    )
    merge_turns: bool = option(
        default=False, help="Join consecutive turns of one role with a blank line."
    )
    train_on_last: bool = option(
        default=False, help="Train on the last answer only: earlier ones get a loss weight of 0."
    )
    row_per_answer: bool = option(
        default=False,
        help="Make a row of each answer, with the turns before it, that trains on that answer.",
    )
    last_reasoning: bool = option(default=False, help="Keep reasoning only in the last answer.")
    tool_tags: bool = option(
        default=False, help="Turn <tool_call> and <tool_response> tags in text into real tool use."
    )
    system: str | None = option(
        default=None, metavar="TEXT", help="A system prompt for the rows that have none."
    )
    system_mode: Literal["fill", "replace", "fold", "drop"] = option(
        default="fill",
        help="Fill in or replace with --system; fold into the first prompt; or drop.",
    )
    keep_columns: tuple[str, ...] = option(
        default=(), metavar="NAME,...", help="Carry only these columns along."
    )
    drop_columns: tuple[str, ...] = option(
        default=(), metavar="NAME,...", help="Do not carry these columns along. '*' is all."
    )
    data_source: str | None = option(
        default=None,
        metavar="NAME",
        help="verl's `data_source`, which selects the reward function.",
    )

    def __post_init__(self) -> None:
        if self.system_mode == "replace" and self.system is None:
            raise UsageError("--system-mode replace needs the new prompt. Add --system TEXT.")
        if self.system_mode == "drop" and self.system is not None:
            raise UsageError("--system-mode drop would remove the --system prompt. Give only one.")

    def steps(self, context: Context) -> list[Step]:
        return [] if self == EditOptions() else [Edit(self)]


class Edit(Step):
    """Makes the changes that `EditOptions` ask for."""

    def __init__(self, options: EditOptions) -> None:
        self.options = options
        self.fast_path = options.given().keys() <= _ON_FAST_PATH
        self.keep = frozenset(split_commas(options.keep_columns))
        self.drop = frozenset(split_commas(options.drop_columns))

    @property
    def multiplies(self) -> bool:
        return self.options.pairs == "unpair" or self.options.row_per_answer

    def __call__(self, batch: Batch) -> Batch:
        if self.options.tool_tags:
            batch = batch.map(_untagged)
        if self.options.pairs == "unpair":
            batch = batch.flat_map(edits.unpair)
        if self.keep or self.drop:
            named = self.keep | self.drop
            batch.tally.count_each(
                "named-columns", (n for r in batch.items for n in named & r.columns.keys())
            )
        for edit in self._edits():
            batch = batch.map(edit)
        if self.options.row_per_answer:
            batch = batch.flat_map(answers.row_per_answer)
        return batch.map(answers.keep_last_reasoning) if self.options.last_reasoning else batch

    def _edits(self) -> Iterable[Callable[[Record], Record]]:
        options = self.options
        if options.pairs == "chosen":
            yield lambda record: CannotHoldPreference.remove(record) if record.chosen else record
        if options.task:
            yield self._of_task
        if options.system is not None:
            replace = options.system_mode == "replace"
            set_system = edits.replace_system if replace else edits.fill_system
            yield functools.partial(set_system, text=options.system)
        if options.system_mode in ("fold", "drop"):
            yield edits.fold_system if options.system_mode == "fold" else edits.drop_system
        if options.merge_turns:
            yield edits.merge_turns
        if options.train_on_last and not options.row_per_answer:
            yield answers.train_on_last
        if self.keep or self.drop or options.data_source:
            yield self._with_columns

    def _of_task(self, record: Record) -> Record:
        # An invalid row goes on, to be rejected for what is wrong with it.
        if record.outline.task != self.options.task and record.all_turns:
            raise OtherTask(f"a {record.outline.task} row, and --task is {self.options.task}")
        return record

    def _with_columns(self, record: Record) -> Record:
        columns = {
            name: value
            for name, value in record.columns.items()
            if (name in self.keep if self.keep else "*" not in self.drop) and name not in self.drop
        }
        if objects := grounding(record):
            columns["objects"] = objects
        if self.options.data_source:
            columns["data_source"] = self.options.data_source
            if "reward_model" in record.columns:
                columns["reward_model"] = record.columns["reward_model"]
        return changed(record, columns=columns)

    def notes(self, tally: Tally) -> Iterable[str]:
        seen = tally.counts.get("named-columns", {})
        if missing := sorted((self.keep | self.drop) - {"*", *seen}):
            yield f"No row carries a column named {', '.join(missing)}. Check the spelling."


def _untagged(record: Record) -> Record:
    if "tool-tags" in record.outline.traits:
        record = tool_tags.untagged(record)
    return with_checked_tools(record)
