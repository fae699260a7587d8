"""From spilled partitions to the files of the output, still in staging."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

import xxhash
from msgspec.structs import replace

from beam_fmt.containers import Schema, write_shard
from beam_fmt.core import progress
from beam_fmt.engine.accounts import Counts, count_rows, find_failure
from beam_fmt.engine.drops import side_output
from beam_fmt.engine.job import Job
from beam_fmt.engine.late_fields import late_fields
from beam_fmt.engine.partitions import DropFile, Ledger, Partition, read_lines
from beam_fmt.engine.passes import load_locator, save_spans
from beam_fmt.engine.sharding import Shard, is_finished_shard, plan_shards
from beam_fmt.engine.sources import count_sources
from beam_fmt.engine.unifying import unified
from beam_fmt.report.sources import SourceCounts
from beam_fmt.storage.destination import FOLDERS

_SIDE_FILE_SIZE = 32 * 2**20


@dataclass(frozen=True)
class SideFile:
    """Names one file of a side output, and the staged drops that it is made of."""

    name: str
    sources: list[DropFile]


@dataclass(frozen=True)
class Findings:
    """Holds what the passes found, for the report."""

    counts: Counts
    by_file: dict[str, Counts]
    sources: dict[str, SourceCounts]
    ledger: Ledger
    schema: Schema
    late_fields: set[str]
    """Fields that a loader would not see at the start of every shard."""
    failure: str | None
    partitions: list[Partition]
    """Those that have rows, in order, and without their ledgers and schemas."""


@dataclass(frozen=True)
class Staged:
    """Describes a finished file that waits for the commit."""

    name: str
    path: str
    rows: int
    size: int
    checksum: str
    split: str | None = None
    """For a shard, its split, which may be empty. None for a side output."""


OutputPart = Shard | SideFile | Findings


def plan_output(job: Job, partitions: Iterable[Partition]) -> list[OutputPart]:
    """Adds up what the passes found, and decides which files the output has."""
    ordered = unified(job, sorted(partitions, key=lambda partition: partition.number))
    ledger, schema = Ledger(), Schema()
    for partition in ordered:
        ledger.merge(partition.ledger)
        if partition.rows:
            schema.merge(partition.schema)
    ledger.spans.sort(key=lambda span: span.start)
    ledger.damaged = sorted(set(ledger.damaged))
    save_spans(job, ledger.spans)
    counts, by_file, by_input = count_rows(job, ordered, ledger)
    sources = count_sources(job, by_input, ordered, ledger.tally)
    failure = find_failure(job, counts, ledger)
    shards = plan_shards(job, ordered, schema) if job.writes_data and not failure else []
    late = late_fields(job, shards, schema)
    progress.expect("Writing", sum(partition.size for partition in ordered) if shards else 0)
    light = [
        replace(partition, ledger=Ledger(), schema=Schema())
        for partition in ordered
        if partition.rows
    ]
    findings = Findings(counts, by_file, sources, ledger, schema, late, failure, light)
    # A side file can take several times as long as a shard, so it must not be left for last.
    return [findings, *_plan_side_files(ledger.drop_files), *shards]


def _plan_side_files(files: list[DropFile]) -> Iterator[SideFile]:
    for outcome, folder in FOLDERS.items():
        groups: list[list[DropFile]] = []
        room = 0
        for file in sorted((f for f in files if f.outcome == outcome), key=lambda f: f.path):
            if room <= 0:
                groups.append([])
                room = _SIDE_FILE_SIZE
            groups[-1].append(file)
            room -= file.size
        for number, group in enumerate(groups):
            yield SideFile(f"{folder}/part-{number:05}-of-{len(groups):05}.jsonl", group)


def assemble(job: Job, task: OutputPart) -> list[Staged | Findings]:
    """Writes one file of the output into staging. Findings pass through to the commit."""
    if isinstance(task, Findings):
        return [task]
    path = f"{job.staging}/files/{task.name.replace('/', '-').lstrip('.')}"
    if isinstance(task, SideFile):
        with job.store.create(path) as file:
            sink = _Checksummed(file)
            sink.writelines(side_output(job, task.sources, load_locator(job)))
        rows = sum(source.rows for source in task.sources)
        return [Staged(task.name, path, rows, sink.size, sink.hash.hexdigest())]
    rows = sum(end - start for _, start, end in task.stretches)
    first = task.stretches[0][0]
    if is_finished_shard(job, first) and len(task.stretches) == 1 and rows == first.rows:
        assert first.checksum
        progress.advance("Writing", first.size)
        spill = first.spill(first.number)
        return [Staged(task.name, spill, rows, first.size, first.checksum, task.split)]
    return [Staged(task.name, path, rows, *_write_shard(job, task, path), task.split)]


def _write_shard(job: Job, shard: Shard, path: str) -> tuple[int, str]:
    output = job.output
    assert output.container

    def chunks() -> Iterator[bytes]:
        for partition, start, end in shard.stretches:
            for chunk in read_lines(job, partition, start, end):
                yield chunk
                progress.advance("Writing", len(chunk))

    embeds = any(step.embeds_images for step in job.passes[-1])
    with job.store.create(path) as file:
        sink = _Checksummed(file)
        write_shard(
            cast(BinaryIO, sink),
            chunks(),
            output.container,
            output.compression,
            shard.schema,
            embed_images=embeds,
        )
    return sink.size, sink.hash.hexdigest()


class _Checksummed(io.RawIOBase):
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.hash = xxhash.xxh3_128()
        self.size = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.size

    def write(self, data: Any) -> int:
        self._file.write(data)
        self.hash.update(data)
        written = memoryview(data).nbytes
        self.size += written
        return written
