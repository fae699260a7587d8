"""Whole jobs, as functions. Each takes the options of its command, and returns its report."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from beam_fmt.batch import Step
from beam_fmt.containers import ReadOptions
from beam_fmt.conversion import FEATURES, conversion_steps
from beam_fmt.feature import Context
from beam_fmt.formats import find_target
from beam_fmt.options import Options, refuse_unknown
from beam_fmt.report.build import Report
from beam_fmt.storage import StorageOptions
from beam_fmt.work.destination import FAILED_REPORT, REPORT, finished_report, read_report
from beam_fmt.work.job import OutputOptions
from beam_fmt.work.planning import plan_job
from beam_fmt.work.pool import Progress
from pipelines import runners
from pipelines.runners import RunnerOptions

Path = str | os.PathLike[str]
Inputs = Path | Iterable[Path]

JOB_OPTIONS: tuple[type[Options], ...] = (ReadOptions, OutputOptions, StorageOptions, RunnerOptions)
"""What every job takes."""
CONVERT_OPTIONS = (*FEATURES, *JOB_OPTIONS)


def convert(inputs: Inputs, to: str, out: Path, **options: Any) -> Report:
    """Parse, validate, convert and write. Raises `UsageError`, or `DataFailed` with the report."""
    context = Context(find_target(to), True, as_paths(inputs), os.fspath(out), options)
    return _run_conversion("convert", context, context.target.name)


def validate(
    inputs: Inputs, for_: str | None = None, out: Path | None = None, **options: Any
) -> Report:
    """Check every row. With `out`, side outputs and the report are kept there."""
    target = find_target(for_ or "messages")
    context = Context(target, False, as_paths(inputs), os.fspath(out or ""), options)
    return _run_conversion("validate", context, for_ and target.name)


def _run_conversion(command: str, context: Context, target: str | None) -> Report:
    options = dict(context.values)
    refuse_unknown(options.keys() - _NOT_OPTIONS, CONVERT_OPTIONS)
    StorageOptions.pick(options).apply()
    given = {name: value for group in FEATURES for name, value in _given(group, options).items()}
    return run_job(
        command,
        context.inputs,
        context.output,
        [conversion_steps(context)],
        target=target,
        settings=given,
        options=options,
        writes_data=context.writes_data,
    )


_NOT_OPTIONS = {"beam_args", "progress", "block_size"}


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
) -> Report:
    """Run stages of steps. `settings` are what the steps were made from, as JSON values.

    `options` may hold any of `JOB_OPTIONS`; `beam_args`, Beam's own options as a list; `progress`,
    a function that is told of each phase's bytes; and `block_size`, which changes no row.
    """
    runner = RunnerOptions.pick(options)
    StorageOptions.pick(options).apply()
    values = dict(settings)
    for group in (ReadOptions, OutputOptions, StorageOptions):
        values |= _given(group, options)
    progress: Progress = options.get("progress") or (lambda *_: None)
    with contextlib.ExitStack() as stack:
        if not out and not writes_data:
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
        )
        runners.run(job, blocks, runner, options.get("beam_args") or (), progress)
        failed = job.destination.path(FAILED_REPORT)
        has_failed = (read_report(failed) or {}).get("run") == job.run_id
        return finished_report(failed if has_failed else job.destination.path(REPORT))


def as_paths(inputs: Inputs) -> tuple[str, ...]:
    if isinstance(inputs, str | os.PathLike):
        return (os.fspath(inputs),)
    return tuple(os.fspath(name) for name in inputs)


def _given(group: type[Options], options: Mapping[str, Any]) -> dict[str, Any]:
    """The group's options, checked, as far as they differ from the defaults."""
    defaults = {name.rstrip("_"): field.default for name, (field, _) in group.declared().items()}
    return {k: v for k, v in group.pick(options).values().items() if v != defaults[k]}
