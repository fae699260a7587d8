"""One pass over some rows: read them, run the steps, and spill what comes out."""

import contextlib
import functools
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from beam_fmt import jsontext
from beam_fmt.batch import Batch, IndexNeeded, Keying, Origin, stream_steps
from beam_fmt.decoding import decode_rows
from beam_fmt.work import pool
from beam_fmt.work.drops import DropWriter
from beam_fmt.work.inputs import Block
from beam_fmt.work.job import Job
from beam_fmt.work.pieces import (
    PIECE_BITS,
    Ledger,
    Piece,
    load_index,
    read_rows,
    windows,
)
from beam_fmt.work.positions import Locator, Span
from beam_fmt.work.reading import BlockReader
from beam_fmt.work.references import read_references
from beam_fmt.work.spilling import Spill

if TYPE_CHECKING:
    from beam_fmt.stencils.sieve import Sieve

_PIECE_SIZE = 128 * 2**20
_BATCH_SIZE = 256 * 1024
LOADER_SAMPLE = 10 * 2**20
"""`datasets` takes a JSONL file's schema from about this much of its start."""


def process_block(job: Job, block: Block) -> list[Piece]:
    """The first pass. A block that an earlier attempt finished is not done again."""
    if block.parts[0][0] in job.references:
        return [read_references(job, block)]
    try:
        return _run_on_block(job, int(job.has_head_start), block)
    except IndexNeeded:
        pool.expect("Reading", _size(block))
        rows = sum(len(batch.items) for batch in BlockReader(block, job.read))
        return [Piece(block.number << PIECE_BITS, "", taken_in=rows, unread=block)]


def process_piece(job: Job, number: int, numbered: tuple[int, Piece, int]) -> list[Piece]:
    """A later pass, on one of what `number_pieces` gives."""
    place, piece, first_row = numbered
    if number == 1 and job.has_head_start:
        pieces = [piece]
        if piece.unread:
            pool.expect("Reading", _size(piece.unread))
            pieces = _run_on_block(job, number, piece.unread, first_row)
        return [msgspec.structs.replace(each, taken_in=None) for each in pieces]
    batches = _batches_of(job, piece, first_row)
    ledger = Ledger()
    ledger.merge(piece.ledger)
    return finished_pieces(job, number, place) or run_pass(job, number, place, batches, ledger)


def number_pieces(job: Job, pieces: Iterable[Piece]) -> list[tuple[int, Piece, int]]:
    """Each piece, with its place and the number of rows before it."""
    ordered = sorted(pieces, key=lambda piece: piece.number)
    save_spans(job, [span for piece in ordered for span in piece.ledger.spans])
    rows = (piece.rows if piece.taken_in is None else piece.taken_in for piece in ordered)
    return list(zip(itertools.count(), ordered, itertools.accumulate(rows, initial=0)))


def _run_on_block(job: Job, number: int, block: Block, first_row: int | None = None) -> list[Piece]:
    if done := finished_pieces(job, number, block.number):
        pool.advance("Reading", _size(block))
        return done
    reader = BlockReader(block, job.read, _sieve(job, number))
    batches = reader if first_row is None else _numbered(reader, first_row)
    ledger = Ledger(spans=reader.spans, damaged=reader.damaged)
    return run_pass(job, number, block.number, batches, ledger)


def _sieve(job: Job, number: int) -> "Sieve | None":
    steps = job.passes[number]
    if number or not steps or not all(step.treats_alike for step in steps):
        return None
    from beam_fmt.stencils.sieve import Sieve  # It needs Arrow, which is slow to import.

    return Sieve(steps, job.read.row_limit, writes=_keeps_text(job, number))


def _is_final(job: Job, number: int) -> bool:
    return number == len(job.passes) - 1 and not job.selections


def _keeps_text(job: Job, number: int) -> bool:
    return job.writes_data or not _is_final(job, number)


def _numbered(batches: Iterable[Batch], first_row: int) -> Iterator[Batch]:
    for batch in batches:
        rows = len(batch.items)
        yield batch.with_key("index", np.arange(rows) + first_row)
        first_row += rows


def _size(block: Block) -> int:
    return sum(part.size for _, part in block.parts)


def save_spans(job: Job, spans: list[Span]) -> None:
    job.store.write(f"{job.staging}/spans.json", jsontext.encode(spans))


def load_locator(job: Job) -> Locator:
    return _locator(job.store.read(f"{job.staging}/spans.json"))


@functools.lru_cache(1)
def _locator(spans: bytes) -> Locator:
    return Locator(msgspec.json.decode(spans, type=list[Span]))


def _folder(job: Job, number: int) -> str:
    return f"{job.staging}/pass-{number:02}"


def finished_pieces(job: Job, number: int, block: int) -> list[Piece]:
    marker = f"{_folder(job, number)}/{block}.done"
    if job.store.stat(marker) is None:
        return []
    try:
        pieces = msgspec.json.decode(job.store.read(marker), type=list[Piece])
    except msgspec.DecodeError:
        return []
    # After a power cut, a marker can outlive the bytes that it stands for.
    for path, size in (file for piece in pieces for file in piece.files().items()):
        info = job.store.stat(path)
        if size != (info.size if info else 0):
            return []
    return pieces


def run_pass(
    job: Job, number: int, block: int, batches: Iterable[Batch], ledger: Ledger
) -> list[Piece]:
    folder = _folder(job, number)
    start = functools.partial(
        Spill,
        job,
        keying=[step for step in job.passes[number] if isinstance(step, Keying)],
        text=_keeps_text(job, number),
        index=not _is_final(job, number) or job.multiplies or bool(job.splits),
    )
    spills = [start(Piece(block << PIECE_BITS, folder, ledger=ledger))]
    with (
        DropWriter(job, f"{folder}/0-{block:08}", ledger) as drops,
        contextlib.ExitStack() as stack,
    ):
        stack.push(lambda *error: spills[-1].__exit__(*error))
        taken_in = 0
        for given in batches:
            given.tally, given.scratch = ledger.tally, job.staged_output
            taken_in += len(given.items)
            for batch in stream_steps(job.passes[number], given):
                if batch.drops:
                    drops.write(batch.drops)
                if (last := spills[-1].piece).size > _PIECE_SIZE:
                    spills[-1].close()
                    spills.append(start(Piece(last.number + 1, folder)))
                spills[-1].write(batch, given.alike)
            if given.alike:
                given.alike.add_to(ledger.tally)
    pieces = [spill.piece for spill in spills]
    for piece in pieces if number == 1 and job.has_head_start else ():
        piece.taken_in = taken_in if piece is pieces[0] else 0
    job.store.write(f"{folder}/{block}.done", jsontext.encode(pieces))
    return pieces


def _batches_of(job: Job, piece: Piece, first_row: int) -> Iterator[Batch]:
    if not piece.rows:
        return
    rows = load_index(job, piece, "rows")["rows"]
    locator = load_locator(job)
    done = 0
    for chunk in read_rows(job, piece, rows):
        lines = io.BytesIO(chunk)
        for window in windows(rows[done : done + chunk.count(b"\n")], _BATCH_SIZE):
            data = lines.read(int(window["length"].sum()))
            texts = io.BytesIO(data).readlines()
            positions = window["position"].tolist()
            items = decode_rows(texts)
            batch = Batch(items, positions, _Origins(positions, locator), texts)
            faults = {at: row for at, row in enumerate(items) if not isinstance(row, dict)}
            yield batch.with_key("index", np.arange(len(texts)) + first_row + done).drop(faults)
            done += len(texts)
        pool.advance("Next stage", len(chunk))


class _Origins(Sequence[Origin]):
    def __init__(self, positions: list[int], locator: Locator) -> None:
        self._positions, self._locator = positions, locator

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: Any) -> Any:
        span = self._locator.span_at(self._positions[index])
        return Origin(span.file, span.input)
