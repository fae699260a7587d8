"""Runs EasyDistill's stages as whole jobs."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from beam_fmt.chat.options import ModelOptions
from beam_fmt.core.batch import Batch
from beam_fmt.core.options import Options, option, refuse_unknown
from beam_fmt.core.problems import UsageError
from beam_fmt.core.step import Step
from beam_fmt.distill.calling.model_stage import ModelStage
from beam_fmt.distill.stage import StageContext
from beam_fmt.distill.stages import find_stage
from beam_fmt.engine.job import Job
from beam_fmt.engine.planning import PLAN_OPTIONS, given_options, plan_job
from beam_fmt.inputs.blocks import Block
from beam_fmt.inputs.reader import BlockReader
from beam_fmt.inputs.tables import saving_tables
from beam_fmt.report.build import Report
from beam_fmt.storage import StorageOptions, is_remote, store_for
from beam_fmt.storage.destination import Destination
from beam_fmt.storage.standard import saving_standard_input
from pipelines.jobs import JOB_OPTIONS, NOT_OPTIONS, Inputs, Path, run_job
from pipelines.runners import RunnerOptions


class DamageOptions(Options):
    """Damaged files."""

    allow_loss: tuple[Literal["damaged-input"], ...] = option(
        default=(), help="Keep the rows of a file that cannot be read to its end."
    )


STAGE_JOB_OPTIONS = (*JOB_OPTIONS, DamageOptions)
MODEL_JOB_OPTIONS = (ModelOptions, *STAGE_JOB_OPTIONS)
"""What a job takes that may call a model."""


def distill(
    stage: str, inputs: Inputs, out: Path, params: Mapping[str, Any] | None = None, **options: Any
) -> Report:
    """Runs one stage. `options` are those of the command; `params` are the stage's own.

    Raises `UsageError`, or `DataFailed` with the report.
    """
    check_job_options(options)
    StorageOptions.pick(options).apply()
    made = find_stage(stage).of(params or {}, StageContext(server=server_of(options)))
    settings = {
        "stage": stage,
        "params": made.given.values(),
        **DamageOptions.pick(options).values(),
    }
    with saving_tables(inputs) as paths:
        return run_stages("distill", paths, os.fspath(out), [made.steps()], None, settings, options)


def check_job_options(options: Mapping[str, Any]) -> None:
    """Refuses a name that is no option of a job of stages."""
    refuse_unknown(options.keys() - NOT_OPTIONS, MODEL_JOB_OPTIONS)


def server_of(options: Mapping[str, Any]) -> ModelOptions:
    """Returns the options for calling a model."""
    return ModelOptions.pick(options).located()


def labels_of(names: Sequence[str]) -> list[str]:
    """Returns the names of a job's steps, with its number for each that is repeated."""
    return [
        f"{name} (step {n})" if names.count(name) > 1 else name for n, name in enumerate(names, 1)
    ]


def run_stages(
    command: str,
    inputs: Sequence[str],
    out: str,
    stages: list[list[Step]],
    target: str | None,
    settings: Mapping[str, Any],
    options: Mapping[str, Any],
) -> Report:
    """Runs a job that may call a model. The receipt of its dry run counts the calls."""
    steps = [step for stage in stages for step in stage]
    server = next((step.context.server for step in steps if isinstance(step, ModelStage)), None)
    running = RunnerOptions.pick(options)
    if server:
        if server.base_url or not running.dry_run:
            server.address()
        if not running.dry_run:
            server.key()
        if server.cache:
            if running.kind == "dataflow" and not is_remote(server.cache):
                raise UsageError("Dataflow's disks do not last. Put --cache in a bucket.")
            _check_cache(server.cache, Destination.of(out))
        settings = {**settings, **server.given()}
    with saving_standard_input(inputs) as saved:
        report = run_job(
            command, saved, out, stages, target=target, settings=settings, options=options
        )
        if server and running.dry_run:
            values = {**settings, **given_options(PLAN_OPTIONS, options)}
            report |= _rehearsed(
                *plan_job(command, saved, out, stages, target=target, values=values)
            )
        return report


def _check_cache(cache: str, out: Destination) -> None:
    """Refuses a store among the output's own files, where an upload of them would take it."""
    place, folder, hidden = (
        f"{path.rstrip('/') if is_remote(path) else os.path.realpath(path)}/"
        for path in (cache, out.folder, out.hidden)
    )
    if place.startswith(folder) and not place.startswith(hidden):
        raise UsageError(
            f"--cache {cache} is inside the output. Name a folder outside it, or leave the option"
            " out: the replies are then stored in the output, and kept out of uploads."
        )
    if store_for(cache).stat(cache):
        raise UsageError(f"--cache {cache} is a file. Name a folder.")


def _rehearsed(job: Job, blocks: list[Block]) -> Report:
    from beam_fmt.distill.calling.rehearsal import rehearse

    def read() -> Iterator[Batch]:
        for block in blocks:
            if block.parts[0][0] not in job.references:
                yield from BlockReader(block, job.read)

    return rehearse(job.steps, read, job.destination.hidden)
