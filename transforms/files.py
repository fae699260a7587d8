"""Files to single rows and back, for a user's own pipeline."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam
import xxhash

from beam_fmt.api import Rejected
from beam_fmt.batch import Batch, Drop
from beam_fmt.containers import DamagedInput, ReadOptions
from beam_fmt.work.destination import finished_report
from beam_fmt.work.inputs import Block, block_size_for, find_files, plan_blocks
from beam_fmt.work.job import Job, OutputOptions
from beam_fmt.work.passes import run_pass
from beam_fmt.work.pieces import Ledger, Piece
from beam_fmt.work.planning import plan_job
from beam_fmt.work.positions import LINE_BITS, Locator, Span
from beam_fmt.work.reading import BlockReader
from transforms.blocks import WriteOutput
from transforms.deduplicate import Duplicate
from transforms.items import Item, as_item, encoded
from transforms.steps import checked
from transforms.tasks import each_group, spread

_GROUPS_OF_LOOSE_ROWS = 64
_LOOSE = 1 << 21
"""Rows that were not read from files are grouped after all those that were."""


class ReadRows(beam.PTransform[Any, Any]):
    """Files, folders and globs to `.kept` items (dicts) and `.rejected` rows (not JSON objects).

    Large files are split across workers. A damaged file fails the pipeline.
    """

    def __init__(self, *inputs: str | os.PathLike[str], **options: Any) -> None:
        super().__init__()
        self.options = checked(ReadOptions, options)
        files = find_files([os.fspath(name) for name in inputs])
        size = block_size_for(sum(file.size for each in files for file in each))
        self.blocks = plan_blocks(files, size, self.options)

    def expand(self, pipeline: Any) -> Any:
        blocks = pipeline | beam.Create([self.blocks]) | "Spread" >> spread()
        spans = blocks | "Count lines" >> beam.FlatMap(_spans_before_others, self.options)
        read = beam.FlatMap(_read, self.options, beam.pvalue.AsList(spans))
        return blocks | "Read" >> read.with_outputs("rejected", main="kept")


def _spans_before_others(block: Block, options: ReadOptions) -> list[Span]:
    """A row's line depends on the earlier parts of its file, so split files are read twice."""
    if all(part.end is None for _, part in block.parts):
        return []
    reader = BlockReader(block, options, lazy=True)
    for _ in reader:
        pass
    return reader.spans


def _read(block: Block, options: ReadOptions, counted: list[Span]) -> Iterator[Any]:
    reader = BlockReader(block, options)
    known = Locator(counted)
    is_counted = any(part.end is not None for _, part in block.parts)
    for batch in reader:
        locate = (known if is_counted else Locator(reader.spans[-1:])).locate
        for row, position, raw in zip(batch.items, batch.positions, batch.originals, strict=True):
            yield Item(row, *locate(position), position, raw)
        for drop in batch.drops:
            file, line = locate(drop.position)
            raw_text = drop.raw.decode(errors="backslashreplace").rstrip("\r\n")
            rejected = Rejected(line, drop.code, drop.message, raw_text, file)
            yield beam.pvalue.TaggedOutput("rejected", rejected)
    for file, message in reader.damaged:
        raise DamagedInput(f"{file}: {message}")


class WriteShards(beam.PTransform[Any, Any]):
    """Writes items that hold rows as an output folder, and gives the path of its report.

    Rows keep input order; bare rows, which have none, get one that depends only on their content.
    `rejected` are the outputs of earlier transforms, to be written as side outputs and counted.
    `to` names the rows' format, for its default container, its limits and its data card.
    """

    def __init__(
        self,
        out: str | os.PathLike[str],
        *,
        to: str | None = None,
        rejected: Sequence[Any] = (),
        **options: Any,
    ) -> None:
        super().__init__()
        checked(OutputOptions, options)
        self.job, _ = plan_job("write", None, os.fspath(out), [], target=to, values=options)
        self._rejected = rejected

    def expand(self, elements: Any) -> Any:
        # One empty group, so that even a pipeline with no rows reports that.
        nothing = elements.pipeline | "Nothing" >> beam.Create([None])
        return (
            (elements, nothing, *self._rejected)
            | beam.Flatten()
            | beam.Map(_by_block)
            | "Spill" >> each_group(_spill, self.job)
            | WriteOutput(self.job)
            | beam.FlatMap(_raise_on_failure)
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_rejected": ()}


def _by_block(element: Any) -> tuple[int, Any]:
    if element is None:
        return 0, None
    if isinstance(element, Rejected):
        return _LOOSE + _GROUPS_OF_LOOSE_ROWS, element
    item = as_item(element)
    if item.position:
        return item.position >> LINE_BITS, Item(item.value, item.file, item.line, item.position)
    return _LOOSE + xxhash.xxh3_64_intdigest(encoded(item)) % _GROUPS_OF_LOOSE_ROWS, Item(
        item.value
    )


def _spill(job: Job, block: int, group: Iterable[Any]) -> list[Piece]:
    rejected = sorted(
        (r for r in group if isinstance(r, Rejected)), key=lambda r: (r.file, r.line, r.raw)
    )
    items = sorted(
        (i for i in group if isinstance(i, Item)), key=lambda i: (i.position, encoded(i))
    )
    places = _Places(block)
    batch = Batch([item.value for item in items], places.of_rows(items), [], [])
    for row, position in zip(rejected, places.of_rows(rejected), strict=True):
        drop = Drop(position, row.outcome, row.code, row.message, row.raw.encode())
        if isinstance(row, Duplicate) and row.of_line:
            drop.of, drop.similarity = places.of_line(row.of_file, row.of_line), row.similarity
        batch.drops.append(drop)
    return run_pass(job, 0, block, [batch], Ledger(spans=places.spans))


class _Places:
    """Makes up positions from which the report finds a file and a line again."""

    def __init__(self, block: int) -> None:
        self.spans: list[Span] = []
        self._start = block << LINE_BITS
        self._by_file: dict[str, Span] = {}

    def of_rows(self, rows: Sequence[Item | Rejected]) -> list[int]:
        positions = []
        for number, row in enumerate(rows, 1):
            positions.append(self.of_line(row.file, row.line or number))
            self._by_file[row.file].rows += 1
        return positions

    def of_line(self, file: str, line: int) -> int:
        span = self._by_file.get(file)
        if span is None or line > span.lines:
            # Room to spare, so that a file needs only a few spans.
            span = self._by_file[file] = Span(file, 0, self._start, False, 2 * line)
            self.spans.append(span)
            self._start += span.lines
        return span.start + line


def _raise_on_failure(paths: list[str]) -> list[str]:
    finished_report(paths[0])
    return paths
