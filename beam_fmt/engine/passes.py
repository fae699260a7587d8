"""One pass over some rows: read them, run the steps, and spill what comes out."""

import contextlib
import dataclasses
import functools
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from beam_fmt.core import jsontext, progress
from beam_fmt.core.batch import Batch, Origin
from beam_fmt.core.decoding import decode_rows
from beam_fmt.core.encoded import EncodedRows
from beam_fmt.core.positions import Locator, Span
from beam_fmt.core.step import Step, steps_for, stream_steps
from beam_fmt.core.tally import Tally
from beam_fmt.engine.drops import DropWriter
from beam_fmt.engine.job import Job
from beam_fmt.engine.partitions import (
    PARTITION_BITS,
    Ledger,
    Partition,
    load_index,
    read_rows,
    windows,
)
from beam_fmt.engine.references import read_references
from beam_fmt.engine.spilling import Spill
from beam_fmt.inputs.blocks import Block
from beam_fmt.inputs.reader import BlockReader
from beam_fmt.tokens.counting import TOKENS

NumberedPartition = tuple[int, Partition, int]
"""A partition's place among all, the partition, and the number of rows before it."""
_BATCH_SIZE = 256 * 1024
LOADER_SAMPLE = 10 * 2**20
"""`datasets` takes a JSONL file's schema from about this much of its start."""


def process_block(job: Job, block: Block) -> list[Partition]:
    """Runs the first pass on a block, unless an earlier attempt finished it."""
    if (source := block.parts[0][0]) in job.references:
        return [read_references(job, block)]
    if done := finished_partitions(job, 0, block.number):
        progress.advance("Reading", block.size)
        return done
    reader, steps = BlockReader(block, job.read), steps_for(job.passes[0], source)
    with Pass(job, 0, block.number, Ledger(spans=reader.spans, damaged=reader.damaged)) as run:
        if job.fast_path and steps and all(step.fast_path for step in steps):
            from beam_fmt.fastpath.path import FastPath  # Its libraries are slow to import.

            cache = f"{job.run_id} {source}" if job.sources else job.run_id
            fast_path = FastPath(cache, steps, writes=run.keeps_text)
            for chunk in reader.chunks():
                run.store(fast_path.convert(chunk, run.run_steps))
            run.ledger.tally.merge(fast_path.tally())
        else:
            run.process(reader if block.first_row is None else _numbered(reader, block.first_row))
    if job.sources:
        run.ledger.by_source[source] = Tally(deepcopy(run.ledger.tally.counts))
    return run.finish()


def process_partition(job: Job, number: int, numbered: NumberedPartition) -> list[Partition]:
    """Runs a later pass on a partition, unless an earlier attempt finished it."""
    place, partition, first_row = numbered
    if done := finished_partitions(job, number, place):
        return done
    ledger = Ledger()
    ledger.merge(partition.ledger)
    with Pass(job, number, place, ledger) as run:
        batches = _recut(batches_of(job, partition, first_row), job.passes[number])
        is_by_source = any(step.only_input is not None for step in job.passes[number])
        run.process(_by_source(batches) if is_by_source else batches)
    return run.finish()


class Pass(contextlib.ExitStack):
    """Runs one pass over one block's rows, and stores what the steps keep and what they drop."""

    def __init__(self, job: Job, number: int, block: int, ledger: Ledger) -> None:
        super().__init__()
        folder = _folder(job, number)
        is_final = number == len(job.passes) - 1 and not job.selections
        self.ledger, self.keeps_text = ledger, job.writes_data or not is_final
        self._job, self._steps, self._marker = job, job.passes[number], f"{folder}/{block}.done"
        self._drops = self.enter_context(DropWriter(job, f"{folder}/0-{block:08}", ledger))
        first = Partition(block << PARTITION_BITS, folder, ledger=ledger)
        keeps_index = not is_final or job.multiplies or bool(job.splits or job.sources)
        self._spill = self.enter_context(Spill(job, first, keeps_index=keeps_index))

    def process(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            self.store(self.run_steps(batch))

    def run_steps(self, given: Batch) -> Iterator[EncodedRows]:
        """Runs the steps on a batch, stages its drops, and yields the rows that are kept."""
        given.tally, given.scratch = self.ledger.tally, self._job.staged_output
        source = given.origins[0].input if self._job.sources and given.items else 0
        for batch in stream_steps(steps_for(self._steps, source), given):
            if batch.drops:
                self._drops.write(batch.drops)
            if batch.items:
                yield EncodedRows.of(batch, with_text=self.keeps_text)

    def store(self, results: Iterable[EncodedRows]) -> None:
        """Adds rows to the block's partitions."""
        for rows in results:
            self._spill.write(rows)

    def finish(self) -> list[Partition]:
        """Marks the block as done, so that a rerun resumes after it. Call it after closing."""
        self._job.store.write(self._marker, jsontext.encode(self._spill.partitions))
        return self._spill.partitions


def count_block(job: Job, block: Block) -> list[tuple[Block, int]]:
    """Counts the rows that a block gives to the first step."""
    progress.expect("Reading", block.size)
    return [(block, sum(len(batch.items) for batch in BlockReader(block, job.read)))]


def number_blocks(job: Job, counted: Iterable[tuple[Block, int]]) -> list[Block]:
    """Tells each block how many rows come before it."""
    ordered = sorted(counted, key=lambda pair: pair[0].number)
    firsts = itertools.accumulate((rows for _, rows in ordered), initial=0)
    return [replace(block, first_row=n) for (block, _), n in zip(ordered, firsts, strict=False)]


def number_partitions(job: Job, partitions: Iterable[Partition]) -> list[NumberedPartition]:
    """Puts the partitions in order for the next pass."""
    ordered = sorted(partitions, key=lambda partition: partition.number)
    save_spans(job, [span for partition in ordered for span in partition.ledger.spans])
    firsts = itertools.accumulate((partition.rows for partition in ordered), initial=0)
    return list(zip(itertools.count(), ordered, firsts))


def locate_partitions(job: Job, partitions: Iterable[Partition]) -> list[Partition]:
    """Stores the lines that each block read, so that any task can find a row's place."""
    return [partition for _, partition, _ in number_partitions(job, partitions)]


def _by_source(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Cuts batches wherever the source changes."""
    for batch in batches:
        yield batch.take([])
        for _, run in itertools.groupby(enumerate(batch.origins), lambda each: each[1].input):
            yield dataclasses.replace(batch.take([at for at, _ in run]), drops=[])


def _numbered(batches: Iterable[Batch], first_row: int) -> Iterator[Batch]:
    for batch in batches:
        rows = len(batch.items)
        yield batch.with_key("index", np.arange(rows) + first_row)
        first_row += rows


def save_spans(job: Job, spans: list[Span]) -> None:
    """Stores which lines of which files the blocks read, for `load_locator`."""
    job.store.write(f"{job.staging}/spans.json", jsontext.encode(spans))


def load_locator(job: Job) -> Locator:
    """Gives what finds any row's file and line, once the first pass has ended."""
    return _locator(job.store.read(f"{job.staging}/spans.json"))


@functools.lru_cache(1)
def _locator(spans: bytes) -> Locator:
    return Locator(msgspec.json.decode(spans, type=list[Span]))


def _folder(job: Job, number: int) -> str:
    return f"{job.staging}/pass-{number:02}"


def finished_partitions(job: Job, number: int, block: int) -> list[Partition]:
    """Gives a block's partitions if a pass has finished it and they are whole, and else none."""
    marker = f"{_folder(job, number)}/{block}.done"
    if job.store.stat(marker) is None:
        return []
    try:
        partitions = msgspec.json.decode(job.store.read(marker), type=list[Partition])
    except msgspec.DecodeError:
        return []
    # After a power cut, a marker can outlive the bytes that it stands for.
    for path, size in (file for partition in partitions for file in partition.files().items()):
        info = job.store.stat(path)
        if size != (info.size if info else 0):
            return []
    return partitions


def _recut(batches: Iterable[Batch], steps: Sequence[Step]) -> Iterator[Batch]:
    """Holds back the rows at a batch's end that the first step must see with the next ones."""
    held = None
    for batch in batches:
        if held:
            parts = (held, batch)
            batch = Batch(
                [item for part in parts for item in part.items],
                [position for part in parts for position in part.positions],
                [origin for part in parts for origin in part.origins],
                [text for part in parts for text in part.originals],
                batch.drops,
            )
        count, held = len(batch.items), None
        if steps and (cut := steps[0].whole_rows(batch)) < count:
            held = dataclasses.replace(batch.take(list(range(cut, count))), drops=[])
            batch = batch.take(list(range(cut)))
        yield batch
    if held:
        yield held


def batches_of(
    job: Job, partition: Partition, first_row: int, phase: str | None = "Next stage"
) -> Iterator[Batch]:
    """Yields a partition's numbered rows, and reports them as progress of `phase`, if any."""
    if not partition.rows:
        return
    index = load_index(job, partition)
    rows, locator = index["rows"], load_locator(job)
    done = 0
    for chunk in read_rows(job, partition, rows):
        lines = io.BytesIO(chunk)
        for window in windows(rows[done : done + chunk.count(b"\n")], _BATCH_SIZE):
            data = lines.read(int(window["length"].sum()))
            texts = io.BytesIO(data).readlines()
            positions = window["position"].tolist()
            items = decode_rows(texts)
            batch = Batch(items, positions, _Origins(positions, locator), texts)
            if TOKENS in index:
                batch = batch.with_key(TOKENS, index[TOKENS][done : done + len(texts)])
            faults = {at: row for at, row in enumerate(items) if not isinstance(row, dict)}
            yield batch.with_key("index", np.arange(len(texts)) + first_row + done).drop(faults)
            done += len(texts)
        if phase:
            progress.advance(phase, len(chunk))


class _Origins(Sequence[Origin]):
    def __init__(self, positions: list[int], locator: Locator) -> None:
        self._positions, self._locator = positions, locator

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: Any) -> Any:
        # An earlier pass may have changed the row.
        return self._locator.span_at(self._positions[index]).origin._replace(is_converted=False)
