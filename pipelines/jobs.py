"""Offers whole jobs as functions. Each takes the options of its command, and returns its report."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from beam_fmt.conversion import FEATURES, conversion_steps
from beam_fmt.core.options import Options, flag, refuse_unknown
from beam_fmt.core.problems import UsageError
from beam_fmt.core.progress import Progress
from beam_fmt.core.selection import Selection
from beam_fmt.core.step import Step
from beam_fmt.engine.job import Job
from beam_fmt.engine.planning import PLAN_OPTIONS, given_options, plan_job, stage_job
from beam_fmt.engine.staging import attending, own_report
from beam_fmt.formats import find_target
from beam_fmt.inputs.blocks import Block
from beam_fmt.inputs.tables import saving_tables
from beam_fmt.report.build import Report
from beam_fmt.report.quoting import shown_command
from beam_fmt.steps.feature import Context
from beam_fmt.steps.gate import GateOptions
from beam_fmt.storage import StorageOptions, store_for
from beam_fmt.storage.base import STANDARD
from beam_fmt.storage.destination import REPORT, Destination, finished_report
from beam_fmt.storage.standard import move_to_standard_output, saving_standard_input
from pipelines.runners import RunnerOptions, runner_for

Path = str | os.PathLike[str]
Inputs = Path | Iterable[Any]
"""A path, a table such as a data frame, several of those, or rows."""

JOB_OPTIONS: tuple[type[Options], ...] = (*PLAN_OPTIONS, RunnerOptions)
"""What every job takes."""
CONVERT_OPTIONS = (*FEATURES, *JOB_OPTIONS)
NOT_OPTIONS = {"beam_args", "progress", "block_size", "command_line"}
"""Keywords that the command has no option for. `run_job` explains them."""


def convert(inputs: Inputs, to: str, out: Path, **options: Any) -> Report:
    """Converts the inputs to a format. Raises `UsageError`, or `DataFailed` with the report.

    If `out` is `-`, the rows go to standard output, and all else to the folder `report_dir`.
    """
    folder = options.pop("report_dir", None)
    if folder and os.fspath(out) != STANDARD:
        raise UsageError("--report-dir is for `-o -`. Leave it out: the report goes to OUT.")
    with saving_tables(inputs) as paths:
        context = Context(find_target(to), True, paths, os.fspath(out), options)
        if context.output == STANDARD:
            return _convert_to_standard_output(context, os.fspath(folder or new_report_folder()))
        return _run_conversion("convert", context, context.target.name)


def new_report_folder() -> str:
    """Names a temporary folder for the side outputs of a run that writes to standard output."""
    return tempfile.mkdtemp(prefix="beam-fmt-")


def _convert_to_standard_output(context: Context, folder: str) -> Report:
    """Writes the rows as one shard, which is sent on only if the whole run succeeds."""
    for name in ("shards", "shard_size", "no_wait"):
        if context.values.get(name):
            raise UsageError(f"{flag(name)} cannot go with `-o -`. Name a folder with -o.")
    out = Destination.of(folder)
    if out.file:
        raise UsageError(f"--report-dir cannot be {folder}. Name a folder.")
    context = replace(context, output=folder, values={**context.values, "shards": 1})
    report = _run_conversion("convert", context, context.target.name, to_standard_output=True)
    for shard in report.get("shards", ()):
        move_to_standard_output(out.path(shard["path"]))
        shard["path"] = STANDARD
    store = store_for(folder)
    store.delete(map(out.path, ("README.md", "dataset_info.json") if report.get("shards") else ()))
    store.prune(out.path("data"))
    return report


def validate(
    inputs: Inputs, for_: str | None = None, out: Path | None = None, **options: Any
) -> Report:
    """Checks every row. With `out`, side outputs and the report are kept there."""
    target = find_target(for_ or "messages")
    with saving_tables(inputs) as paths:
        context = Context(
            target, False, paths, os.fspath(out or ""), options, has_target=for_ is not None
        )
        return _run_conversion("validate", context, for_ and target.name)


def _run_conversion(
    command: str, context: Context, target: str | None, *, to_standard_output: bool = False
) -> Report:
    options = context.values
    own = () if context.writes_data else (GateOptions,)
    refuse_unknown(options.keys() - NOT_OPTIONS, (*CONVERT_OPTIONS, *own))
    StorageOptions.pick(options).apply()  # Making the steps may already read from a bucket.
    with saving_standard_input(context.inputs) as inputs:
        context = replace(context, inputs=inputs)
        return run_job(
            command,
            inputs,
            context.output,
            [GateOptions.pick(options).around(conversion_steps(context), context, FEATURES)],
            target=target,
            settings=given_options((*FEATURES, *own), options),
            options=options,
            writes_data=context.writes_data,
            to_standard_output=to_standard_output,
        )


def run_job(
    command: str,
    inputs: Sequence[str],
    out: str,
    stages: list[list[Step]],
    *,
    target: str | None,
    settings: Mapping[str, Any],
    options: Mapping[str, Any],
    writes_data: bool = True,
    to_standard_output: bool = False,
) -> Report:
    """Plans and runs stages of steps. `settings` are what the steps were made from, as JSON.

    `options` may hold any of `JOB_OPTIONS`; `beam_args`, Beam's own options as a list; `progress`,
    a function that is told of each phase's bytes; `block_size`, which changes no row; and
    `command_line`, the words that were typed.
    With `dry_run` or `no_wait` the result is a receipt, which has a `state` and no counts.
    """
    running = RunnerOptions.pick(options)
    StorageOptions.pick(options).apply()
    values = {**settings, **given_options(PLAN_OPTIONS, options)}
    progress: Progress = options.get("progress") or (lambda *_: None)
    selections = (step for stage in stages for step in stage if isinstance(step, Selection))
    references = [name for selection in selections for name in selection.references]
    with contextlib.ExitStack() as stack:
        runner = stack.enter_context(runner_for(running, options.get("beam_args") or ()))
        runner.check([name for name in (*inputs, *references, out) if name])
        if not out and not writes_data:
            if runner.is_remote:
                raise UsageError("A cluster needs a folder that all workers reach. Add -o OUT.")
            out = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        job, blocks = plan_job(
            command,
            inputs,
            out,
            stages,
            target=target,
            values=values,
            writes_data=writes_data,
            block_size=options.get("block_size"),
            to_standard_output=to_standard_output,
        )
        job = replace(job, command_line=shown_command(options.get("command_line") or ()))
        if running.dry_run:
            from beam_fmt.inspection.mixture import estimate

            more = {"graph_size": runner.rehearse(job), **estimate(job, blocks)}
            return _receipt("planned", running, job, blocks, **more)
        with attending(job, on_cluster=runner.is_remote):
            stage_job(job, blocks)
            if page := runner.run(job, blocks, progress):
                return _receipt("submitted", running, job, blocks, job_page=page)
            return _report_of(job)


def _report_of(job: Job) -> Report:
    """Gives this run's report, never the earlier one that `--overwrite` keeps until the commit."""
    if path := own_report(job):
        return finished_report(path)
    raise UsageError(
        f"The job ended without writing {job.destination.path(REPORT)}. Check that all workers"
        " reach that folder, and run the same command again."
    )


def _receipt(
    state: str, running: RunnerOptions, job: Job, blocks: list[Block], **more: Any
) -> Report:
    """Makes what stands in for the report of a job that has not ended. Only this has a `state`."""
    return {
        "state": state,
        "runner": running.kind,
        "run": job.run_id,
        "failure": None,
        "input_size": job.input_size,
        "blocks": len(blocks),
        "report": job.destination.path(REPORT),
        **more,
    }
