"""Makes `validate --for` also judge the input as it stands, before any conversion."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from beam_fmt.containers import ReadOptions
from beam_fmt.core.batch import Batch
from beam_fmt.core.decoding import decode_row
from beam_fmt.core.options import Options, flag, option
from beam_fmt.core.step import Step, run_steps
from beam_fmt.core.tally import Tally
from beam_fmt.core.wording import many, printable
from beam_fmt.formats import find_target
from beam_fmt.formats.structure import worded
from beam_fmt.rules.tool_definitions import SCHEMAS_REWRITTEN
from beam_fmt.steps.custom import OwnCodeOptions
from beam_fmt.steps.edit import EditOptions
from beam_fmt.steps.feature import Context
from beam_fmt.steps.file_faults import file_faults
from beam_fmt.steps.parse import Parse, ParseOptions
from beam_fmt.steps.validate import TargetOptions, Validate
from beam_fmt.storage.base import shown_name
from beam_fmt.storage.destination import Destination

_FAULTS, _KEYS, _TASKS = "faults-as-is", "keys-as-is", "tasks-as-is"
_MOST_SHOWN = 3


class GateOptions(Options):
    """Judging the input."""

    as_converted: bool = option(
        default=False,
        help="With --for, ask only which rows a conversion would reject, and not whether the"
        " consumer loads the files as they are.",
    )

    def around(
        self, steps: list[Step], context: Context, groups: Iterable[type[Options]]
    ) -> list[Step]:
        """Adds the gate to the steps of `validate --for`. `groups` are a conversion's options."""
        if self.as_converted or context.writes_data or not context.has_target:
            return steps
        values, target = context.values, context.target
        changes = _given([ParseOptions, OwnCodeOptions, EditOptions, TargetOptions], values)
        rewrites_paths = values.get("images") in ("absolute", "copy", "inline")
        moves_media = rewrites_paths or bool(values.get("bucket_owner"))
        rereads = bool(changes) or moves_media
        find = FindFaults(target.name, rereads=rereads, moves_media=moves_media)
        out = Destination(context.output) if context.output else None
        files = file_faults(context.inputs, out, target, ReadOptions.pick(values))
        given = _given([ReadOptions, *groups], values)
        inputs = map(shown_name, context.inputs)
        words = ["beam-fmt", "convert", *inputs, "--to", target.name, *_flags(given)]
        command = printable(shlex.join([*words, "-o", f"for-{target.name}"]))
        after = next(at for at, step in enumerate(steps, 1) if isinstance(step, Validate))
        return [find, *steps[:after], CountFaults(target.name, files, command), *steps[after:]]


def _given(groups: Iterable[type[Options]], values: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for group in groups for k, v in group.pick(values).given().items()}


def _flags(given: Mapping[str, Any]) -> Iterator[str]:
    for name, values in given.items():
        for value in values if isinstance(values, tuple) else [values]:
            yield from [flag(name)] if value is True else [flag(name), str(value)]


class FindFaults(Step):
    """Notes beside each row what keeps the consumer from reading it. It changes no row."""

    def __init__(self, target: str, *, rereads: bool, moves_media: bool) -> None:
        """With `rereads`, checks each row again with no options, which may hide its problems."""
        self.target, self.rereads, self.moves_media = target, rereads, moves_media
        self.fast_path = find_target(target).fast_path and not rereads

    def __call__(self, batch: Batch) -> Batch:
        target = find_target(self.target)
        found = map(target.check_row or (lambda _: None), batch.items)
        faults = [fault and worded(fault) for fault in found]
        for at, origin in enumerate(batch.origins):
            if origin.first_file is not None:
                faults[at] = "the row is an entry of an errors file"
        for at, problem in self._problems(batch) if self.rereads else ():
            faults[at] = faults[at] or problem
        for key in target.rivals[:2] if target.rivals else ():
            if rows := sum(row.get(key) is not None for row in batch.items):
                batch.tally.count(_KEYS, str(key), rows)
        return batch.with_key(_FAULTS, np.array(faults, object)) if any(faults) else batch

    def _problems(self, batch: Batch) -> Iterator[tuple[int, str]]:
        rows = list(map(decode_row, batch.originals))
        plain = Batch(rows, range(len(rows)), batch.origins, batch.originals)
        kept = run_steps([Parse(), Validate(self.target, warn=False)], plain)
        batch.tally.count_each(_TASKS, (record.outline.task for record in kept.items))
        for drop in plain.drops:
            yield drop.position, f"without the options, the row is rejected as {drop.code}"
        for at, record in zip(kept.positions, kept.items, strict=True):
            if self.moves_media and record.media:
                yield at, "the media were judged only as the options would rewrite them"


class CountFaults(Step):
    """Fails the run for faults in the files, or in rows that no rule has rejected already."""

    fast_path = True

    def __init__(self, target: str, file_faults: list[str], command: str) -> None:
        self.target, self.command = target, command
        self.files, self.faulty_files = file_faults[:_MOST_SHOWN], len(file_faults)

    def __call__(self, batch: Batch) -> Batch:
        if _FAULTS not in batch.keys:
            return batch
        batch.tally.note_names(_FAULTS, filter(None, batch.keys[_FAULTS]))
        return replace(batch, keys={k: v for k, v in batch.keys.items() if k != _FAULTS})

    def failure(self, tally: Tally) -> str | None:
        target = find_target(self.target)
        reasons = list(self.files)
        if more := self.faulty_files - len(self.files):
            reasons.append(f"{more:,} more of the files would be refused")
        faults = sorted(tally.counts.get(_FAULTS, {}).items(), key=lambda each: (-each[1], each[0]))
        reasons += (f"in {many(rows)}, {fault}" for fault, rows in faults[:_MOST_SHOWN])
        if rows := tally.counts.get("changes", {}).get(SCHEMAS_REWRITTEN):
            reasons.append(f"in {many(rows)}, a tool's schema is not in the form that it takes")
        if len(keys := sorted(tally.counts.get(_KEYS, ()))) > 1:
            reasons.append(f"`{keys[0]}` and `{keys[1]}` cannot be loaded together")
        tasks = sorted(tally.counts.get(_TASKS, {}).keys() - {"prompt"})
        if len(tasks) > 1 and not target.mixes_tasks:
            reasons.append(f"it mixes {' and '.join(tasks)} rows")
        if not reasons:
            return None
        return (
            f"As it stands, the input is not ready for {self.target}: {'; '.join(reasons)}."
            f" Convert it with: {self.command}"
        )
