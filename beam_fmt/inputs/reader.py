"""Reads a block as batches of rows, and gives each row its position."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from beam_fmt.containers import ReadOptions, find_rows
from beam_fmt.containers.chunk import Chunk, DamagedInput, Undecoded, UnreadFile, UnsupportedInput
from beam_fmt.core import progress
from beam_fmt.core.batch import Batch, Origin
from beam_fmt.core.decoding import decode_row, is_error_entry
from beam_fmt.core.positions import LINE_BITS, Span
from beam_fmt.core.problems import Problem
from beam_fmt.core.wording import printable
from beam_fmt.inputs.blocks import Block
from beam_fmt.inputs.splits import refuse_mixed_splits


@dataclass
class PlacedChunk:
    """Holds a chunk of rows, perhaps not yet decoded, and the span of the file that it is from."""

    rows: Chunk | Undecoded
    span: Span

    @property
    def origin(self) -> Origin:
        return self.span.origin

    def positions(self) -> NDArray[np.int64]:
        """Gives the position of each of `rows.lines`."""
        lines = self.rows.lines
        numbers = (
            np.arange(lines.start, lines.stop) if isinstance(lines, range) else np.array(lines)
        )
        return self.span.start + numbers

    def batches(self, skipping: NDArray[np.intp] | None = None) -> Iterator[Batch]:
        """Decodes the rows and counts them as read. The caller sees to those in `skipping`."""
        self.span.rows += 0 if skipping is None else len(skipping)
        for chunk in self.rows.decoded(skipping):
            self.span.rows += len(chunk.rows)
            yield as_batch(chunk, self.span)


class BlockReader:
    """Iterates over a block's batches. Rows that cannot be decoded are among their drops.

    `any_split` is for a set that is only compared with: an archive's splits are then merged.
    """

    def __init__(self, block: Block, options: ReadOptions, *, any_split: bool = False) -> None:
        self._block, self._options, self._any_split = block, block.read or options, any_split
        self.spans: list[Span] = []
        self.damaged: list[UnreadFile] = []

    def __iter__(self) -> Iterator[Batch]:
        for chunk in self.chunks(large=False):
            yield from chunk.batches()

    def chunks(self, *, large: bool = True) -> Iterator[PlacedChunk]:
        """Gives the block's chunks, and notes each file's span and any damage on the way."""
        end = self._block.number << LINE_BITS
        for number, part in self._block.parts:
            path = printable(part.file.name)
            span = Span(path, number, end, part.start > 0, split=part.file.split)
            span.is_converted = part.file.is_converted
            self.spans.append(span)
            first_span = len(self.spans) - 1
            try:
                for chunk in find_rows(part, self._options, large=large):
                    if (file := printable(chunk.file)) != span.file:
                        if not span.lines:
                            self.spans.pop()
                        span = Span(file, number, end, False, split=part.file.split)
                        self.spans.append(span)
                    span.ignores_encoding |= chunk.ignores_encoding
                    span.counts_rows |= chunk.counts_rows
                    yield PlacedChunk(chunk, span)
                    span.lines = max(span.lines, chunk.last_line, *map(int, chunk.lines[-1:]))
                    end = span.start + span.lines
                    progress.advance("Reading", chunk.consumed)
            except DamagedInput as damage:
                is_intact = isinstance(damage, UnsupportedInput)
                self.damaged.append(UnreadFile(path, printable(str(damage)), is_intact))
            if not self._any_split:
                # Sheets that are named one by one are merged, as files are.
                named = {path, *(f"{path}!{sheet}" for sheet in self._options.sheet)}
                members = (each.file for each in self.spans[first_span:])
                refuse_mixed_splits(path, [name for name in members if name not in named])


def as_batch(chunk: Chunk, span: Span) -> Batch:
    """Gives a chunk's rows as a batch, with those that could not be decoded as its drops."""
    lines, start = chunk.lines, span.start
    if isinstance(lines, range):
        positions: range | list[int] = range(start + lines.start, start + lines.stop)
    else:
        positions = [start + line for line in lines]
    origins = [span.origin] * len(lines)
    batch = Batch(chunk.rows, positions, origins, chunk.originals)
    if any(map(is_error_entry, chunk.rows)):
        _unwrap_errors(batch, origins)
    if set(map(type, batch.items)) <= {dict}:
        return batch
    return batch.drop({at: row for at, row in enumerate(batch.items) if isinstance(row, Problem)})


def _unwrap_errors(batch: Batch, origins: list[Origin]) -> None:
    """Replaces each entry of an errors file by the row that it quotes."""
    batch.originals = originals = list(batch.originals)
    for at, row in enumerate(batch.items):
        if is_error_entry(row):
            originals[at] = row["raw"].encode()
            origins[at] = origins[at]._replace(first_file=str(row["file"]))
            batch.items[at] = decode_row(originals[at])
