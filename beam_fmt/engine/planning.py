"""Everything that is checked and decided before any row is read."""

import dataclasses
import json
import os
import uuid
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import msgspec
import xxhash

from beam_fmt.containers import ReadOptions
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import Options
from beam_fmt.core.problems import UsageError
from beam_fmt.core.selection import Selection
from beam_fmt.core.step import Step, steps_for
from beam_fmt.core.wording import listed, printable
from beam_fmt.engine.job import Job, OutputOptions, into_passes
from beam_fmt.engine.staging import plan_of
from beam_fmt.fastpath import FastPathOptions
from beam_fmt.formats import find_target
from beam_fmt.formats.layouts.turn_rows import typical_turn
from beam_fmt.inputs.blocks import Block, block_size_for, plan_blocks, plan_source_blocks
from beam_fmt.inputs.files import find_sources, total_size
from beam_fmt.inputs.first_rows import first_rows
from beam_fmt.inputs.sources import find_named
from beam_fmt.inputs.split_names import is_held_out
from beam_fmt.inputs.splits import split_names
from beam_fmt.select.splitting import KeepSplits
from beam_fmt.steps.joining import joining_stages
from beam_fmt.steps.validate import DAMAGED_INPUT, TargetOptions
from beam_fmt.storage import FileInfo, StorageOptions
from beam_fmt.storage.base import shown_name
from beam_fmt.storage.destination import Destination
from beam_fmt.version import VERSION

PLAN_OPTIONS = (ReadOptions, OutputOptions, StorageOptions, FastPathOptions)
"""The options that every job takes, whatever its steps and its runner."""
_INPUTS_LISTED = 100

Passes = tuple[tuple[Step, ...], ...]


def plan_job(
    command: str,
    inputs: Sequence[str] | None,
    out: str,
    stages: list[list[Step]],
    *,
    target: str | None,
    values: Mapping[str, Any],
    writes_data: bool = True,
    block_size: int | None = None,
    run_id: str | None = None,
    to_standard_output: bool = False,
) -> tuple[Job, list[Block]]:
    """Finds the input files, cuts them into blocks, and checks the options and the output.

    `values` are all the options that bear on the result, and must be JSON values.
    A mixture has among them its `sources`, each with its `input` and its own options.
    A user's own pipeline gives a `run_id`: its code is unknown, so no run resumes another.
    """
    destination = Destination.of(out, may_be_file=writes_data)
    read = ReadOptions.pick(values)
    output = _settle_container(OutputOptions.pick(values), destination, target)
    named = {name: {**values, **own} for name, own in values.get("sources", {}).items()}
    if named:
        sources = [find_named(name, own, destination) for name, own in named.items()]
    else:
        sources = [] if inputs is None else find_sources(inputs, read, destination)
    files = [source.files for source in sources]
    notes = [note for source in sources for note in source.notes]
    reads = list(map(ReadOptions.pick, named.values()))
    joining = _joining(next(iter(stages), []), files, reads or [read])
    passes = into_passes([*joining, *stages])
    steps = [step for steps in passes for step in steps]
    for step in chain(*passes[1:]):
        if isinstance(step, Selection) and step.only_input is not None:
            raise UsageError(
                f"source {[*named][step.only_input]}: `sample` and `exclude` need a source's rows"
                " as they are read. Move them to the convert step."
            )
    if writes_data:
        is_one_file = bool(destination.file) or to_standard_output
        passes = _with_splits(passes, split_names(chain(*files)), is_one_file=is_one_file)
    size = total_size(files)
    weight = max((step.weight for step in steps), default=1)
    each_size = block_size or block_size_for(size, weight)
    if named:
        blocks = plan_source_blocks(zip(files, reads, strict=True), each_size)
    else:
        blocks = plan_blocks(files, each_size, read)
    first_blocks = {block.parts[0][0]: block.number for block in reversed(blocks)}
    references: dict[int, int] = {}
    for number, selection in enumerate(step for step in steps if isinstance(step, Selection)):
        if selection.references:
            compared = find_sources(selection.references, None, destination)
            others = [source.files for source in compared]
            notes += (note for source in compared for note in source.notes)
            references |= dict.fromkeys(range(len(files), len(files) + len(others)), number)
            each_size = block_size or block_size_for(total_size(others))
            blocks += plan_blocks(others, each_size, read, after=(len(files), len(blocks)))
            files += others
    paths = [file.path for each in files for file in each]
    paths += (path for step in steps for path in step.input_files())
    destination.check(overwrite=output.overwrite, inputs=paths)

    settings = _settings(inputs or (), target, values)
    pinned = zip(named or inputs or (), sources, strict=True)
    if commits := {printable(name): source.commit for name, source in pinned if source.commit}:
        settings["commits"] = commits
    decisive = {k: v for k, v in settings.items() if k not in ("overwrite", "max_errors")}
    identity = [VERSION, command, decisive, blocks, os.getcwd(), out, inputs]
    identity += [step.depends_on() for step in steps]
    job = Job(
        command=command,
        passes=passes,
        target=target,
        writes_data=writes_data,
        allows_damage=DAMAGED_INPUT in TargetOptions.pick(values).losses,
        fast_path=FastPathOptions.pick(values).is_used(
            sum(block.unpacked_size for block in blocks)
        ),
        storage=StorageOptions.pick(values),
        read=read,
        output=output,
        destination=destination,
        settings=settings,
        input_size=size,
        name=run_id or xxhash.xxh3_64_hexdigest(_with_any_names(identity)),
        run_id=run_id or uuid.uuid4().hex,
        notes=tuple(notes),
        references=references,
        sources={name: first_blocks[number] for number, name in enumerate(named)},
        reference_size=total_size(files) - size,
    )
    return job, blocks


def _joining(
    steps: list[Step], files: list[list[FileInfo]], reads: list[ReadOptions]
) -> list[list[Step]]:
    """Gives the stages that join turns, if the input or one of a mixture's sources needs them."""

    def first_turn(number: int) -> Row:
        return typical_turn(first_rows(files[number:], reads[number]))

    each = (joining_stages(steps_for(steps, n), partial(first_turn, n)) for n in range(len(reads)))
    return next(filter(None, each), [])


def _with_splits(passes: Passes, splits: tuple[str, ...], *, is_one_file: bool) -> Passes:
    """Adds the step that keeps the input's `splits` apart, or asks if they cannot be kept."""
    divides = any(step.splits for step in passes[-1])
    if divides and is_one_file:
        raise UsageError("--split writes a folder for each split. Name a folder with -o.")
    if splits[1:] and (divides or is_one_file):
        mixer = "--split" if divides else "one file"
        other_way = "leave out --split" if divides else "name a folder with -o"
        raise UsageError(
            f"The input has the splits {listed(splits)}, which {mixer} would mix. Pick one, as with"
            f" --input-split {splits[0]}, or {other_way}."
        )
    if divides or is_one_file or not (splits[1:] or any(map(is_held_out, splits))):
        return passes
    return (*passes[:-1], (*passes[-1], KeepSplits(splits)))


def given_options(groups: Iterable[type[Options]], options: Mapping[str, Any]) -> dict[str, Any]:
    """Checks the groups' options, and gives those that differ from the defaults."""
    return {k: v for group in groups for k, v in group.pick(options).given().items()}


def stage_job(job: Job, blocks: list[Block]) -> None:
    """Stores the blocks for the workers, which keeps the graph small however many there are."""
    job.store.write(plan_of(job), _with_any_names(blocks))


def load_blocks(job: Job) -> list[Block]:
    """Reads the blocks that `stage_job` stored."""
    return msgspec.convert(json.loads(job.store.read(plan_of(job))), list[Block])


def _with_any_names(value: Any) -> bytes:
    """Encodes JSON. Unlike msgspec, the standard encoder keeps a path that is not UTF-8."""
    return json.dumps(msgspec.to_builtins(value, enc_hook=repr, order="sorted")).encode()


def _settings(
    inputs: Sequence[str], target: str | None, values: Mapping[str, Any]
) -> dict[str, Any]:
    """Gives the report's settings. Few inputs are listed, since these travel with every task."""
    names = [printable(shown_name(name)) for name in inputs[:_INPUTS_LISTED]]
    settings = {"inputs": names, "to": target, **values}
    if len(inputs) > _INPUTS_LISTED:
        settings["more_inputs"] = len(inputs) - _INPUTS_LISTED
    return settings


def _settle_container(output: OutputOptions, out: Destination, target: str | None) -> OutputOptions:
    container, compression = out.named_container
    if out.file:
        if (output.shards or 1) > 1 or output.shard_size:
            raise UsageError(f"{out.file} is one file. For shards, name a folder with -o.")
        by_name = container == "parquet" or output.compression in (None, compression)
        if output.container not in (None, container) or not by_name:
            raise UsageError(
                f"The name {out.file} says otherwise than the options. Make them agree."
            )
        if container == "parquet" and compression:
            raise UsageError(
                "Parquet compresses inside. End the name in .parquet; add --compression."
            )
    form = find_target(target or "messages")
    container = container or output.container or form.containers[0]
    compression = compression or output.compression
    if container not in form.containers:
        allowed = " or ".join(form.containers)
        raise UsageError(f"The consumer of {form.name} does not load {container}. Use {allowed}.")
    if form.split_files is not None and ((output.shards or 1) > 1 or output.shard_size):
        raise UsageError(
            f"{form.name} takes one file for each split. Leave out --shards and --shard-size."
        )
    if compression and not form.compressible:
        raise UsageError(
            f"The consumer of {form.name} takes no compressed files. Write them plain."
        )
    changes: dict[str, Any] = {"container": container, "compression": compression}
    return dataclasses.replace(output, **changes)
