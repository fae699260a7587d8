"""The tasks that carry out a `Selection`: scatter, decide for each round, apply, perhaps regroup.

Each takes one group of a shuffle, and keys its results for the next.
"""

import io
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from beam_fmt.selection import (
    REFERENCE,
    ROW_BITS,
    VERDICT,
    Entries,
    Round,
    Selection,
    Visit,
    addressed,
    dropped,
    grouped,
    ids_of,
    joined,
    row_of,
)
from beam_fmt.tally import Tally
from beam_fmt.work.drops import DropWriter
from beam_fmt.work.job import Job
from beam_fmt.work.parcels import Outbox, opened
from beam_fmt.work.pieces import PIECE_BITS, Ledger, Piece, load_arrays, load_index, read_rows
from beam_fmt.work.views import Share, piece_from, share_out, view

Keyed = list[tuple[int, Any]]

_DROPS_AT_ONCE = 20_000


class _Rider(NamedTuple):
    """Travels through the rounds beside the entries, to be at its piece for visits and verdicts."""

    piece: int
    load: Piece | Tally


def scatter(job: Job, number: int, piece: Piece) -> Keyed:
    """What a piece sends to the first round."""
    selection = job.selections[number]
    first = selection.rounds()[0]
    openings = [selection.opening(_own_entries(job, selection, piece))] if piece.rows else []
    for path in (path for wanted_by, path in piece.ledger.references if wanted_by == number):
        stored = load_arrays(job, path)
        ids = np.full(len(stored["rows"]), REFERENCE)
        entries = selection.entries(stored["keys"], ids, stored["rows"])
        openings.append(selection.opening(entries))
    return _sent(job, f"{number}-{piece.number}", first, [_Rider(piece.number, piece)], openings)


def decide(job: Job, number: int, round_number: int, key: int, group: list[Any]) -> Keyed:
    """One group of one round."""
    selection = job.selections[number]
    this, following, *_ = [*selection.rounds()[round_number:], None]
    riders, arrays = _received(job, group)
    results = np.empty(0, VERDICT)
    if isinstance(this, Visit):
        if (piece := _piece_among(riders)).rows:
            results = this.decide(_own_entries(job, selection, piece), joined(arrays, this.mail))
    elif this and arrays:
        entries, tally = joined(arrays), Tally()
        owner = int(entries["id"][0]) >> ROW_BITS
        results = this.decide(entries, tally)
        if tally.counts or tally.samples:
            riders.append(_Rider(owner, tally))
    return _sent(job, f"{number}-{round_number}-{key}", following, riders, [results])


def apply(job: Job, number: int, key: int, group: list[Any]) -> Keyed:
    """Carry out the verdicts on one piece. Rows that move are keyed by the piece that they join."""
    selection = job.selections[number]
    riders, arrays = _received(job, group)
    piece = _with_tallies(_piece_among(riders), riders)
    if not piece.rows or not (arrays or selection.reorders):
        return [(0, piece)]
    verdicts = joined(arrays, VERDICT)
    is_drop = np.isnan(verdicts["place"])
    drops, moves = verdicts[is_drop], verdicts[~is_drop]
    unnamed = np.delete(np.arange(piece.rows), row_of(verdicts["id"]))
    if selection.reorders:
        drops = joined([drops, dropped(ids_of(piece.number, piece.rows)[unnamed])])
    stage, steps = next((at, steps) for at, steps in enumerate(job.passes) if selection in steps)
    folder = f"{job.staging}/pass-{stage:02}/1-{number:02}"  # Side outputs sort by this name.
    spent = {each.key for each in job.selections[: number + 1] if each in steps}
    index = load_index(job, piece, without=spent)
    lost = index["rows"].take(row_of(drops["id"]))
    _write_drops(job, selection, f"{folder}-{key:012}", piece, lost, drops)
    if not selection.reorders:
        return [(0, view(job, piece, index, unnamed, f"{folder}/{key}.npz"))]
    with Outbox(job, f"{number}-moves-{key}") as outbox:
        return [(0, piece.ledger), *share_out(job, piece, index, moves, folder, outbox)]


def regroup(job: Job, key: int, group: Iterable[Any]) -> list[Piece]:
    """The new piece that moved rows make up. The first also takes over all the ledgers."""
    items = list(group)
    piece = piece_from(job, key, (item for item in items if isinstance(item, Share)))
    for item in items:
        if isinstance(item, Ledger):
            piece.ledger.merge(item)
        elif isinstance(item, Piece):
            piece.ledger.merge(item.ledger)
    return [piece]


def divide(job: Job, piece: Piece) -> list[Piece]:
    """A piece as one for each split that it has rows of, and one that keeps its ledger."""
    parts = [Piece(piece.number, piece.spills, ledger=piece.ledger)]
    spent = {selection.key for selection in job.selections}
    index = load_index(job, piece, without=spent) if piece.rows else {}
    for number, members in grouped(index["split"]) if index else ():
        path = f"{job.staging}/splits/{piece.number}-{number}.npz"
        part = view(job, piece, index, members, path)
        parts.append(replace(part, split=job.splits[number], ledger=Ledger()))
        parts[-1].ledger.tally.count("splits", job.splits[number], len(members))
    return parts


def _groups(job: Job) -> int:
    """Each piece writes to each group, so their number grows slowly until they would get large."""
    size = max(job.input_size, job.reference_size)
    return 1 + max(math.isqrt(size // 2**22), size // 2**30)


def _own_entries(job: Job, selection: Selection, piece: Piece) -> Entries:
    index = load_index(job, piece, selection.key)
    ids = ids_of(piece.number, piece.rows)
    return selection.entries(index[selection.key], ids, index["rows"]["position"])


def _sent(
    job: Job, sender: str, to: Round | Visit | None, riders: list[_Rider], arrays: list[Entries]
) -> Keyed:
    groups = _groups(job)
    keyed: Keyed = [
        ((rider.piece >> PIECE_BITS) % groups if isinstance(to, Round) else rider.piece, rider)
        for rider in riders
    ]
    with Outbox(job, sender) as outbox:
        for entries in arrays:
            keyed += [(key, outbox.parcel(some)) for key, some in addressed(to, entries, groups)]
    return keyed


def _received(job: Job, group: Sequence[Any]) -> tuple[list[_Rider], list[Entries]]:
    riders = [item for item in group if isinstance(item, _Rider)]
    return riders, [opened(job, item) for item in group if not isinstance(item, _Rider)]


def _piece_among(riders: list[_Rider]) -> Piece:
    (piece,) = (rider.load for rider in riders if isinstance(rider.load, Piece))
    return piece


def _with_tallies(piece: Piece, riders: list[_Rider]) -> Piece:
    """A copy with a ledger of its own, since Beam forbids changing an input."""
    ledger = Ledger()
    ledger.merge(piece.ledger)
    for rider in riders:
        if isinstance(rider.load, Tally):
            ledger.tally.merge(rider.load)
    return replace(piece, ledger=ledger)


def _write_drops(
    job: Job, selection: Selection, prefix: str, piece: Piece, rows: NDArray[Any], verdicts: Entries
) -> None:
    with DropWriter(job, prefix, piece.ledger) as writer:
        for start in range(0, len(rows), _DROPS_AT_ONCE):
            some = slice(start, start + _DROPS_AT_ONCE)
            drops = selection.drops(verdicts[some], rows["position"][some])
            rejected = [at for at, drop in enumerate(drops) if drop.outcome == "rejected"]
            if rejected:
                text = b"".join(read_rows(job, piece, rows[some][rejected]))
                for at, line in zip(rejected, io.BytesIO(text), strict=True):
                    drops[at].raw = line
            writer.write(drops)
