"""The tasks that carry out a `Selection`. Each takes a group of a shuffle, and keys its results."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from beam_fmt.containers import Schema
from beam_fmt.decoding import decode_rows
from beam_fmt.selection import VERDICT, Entries, Selection, dropped
from beam_fmt.tally import Tally
from beam_fmt.work.drops import DropWriter
from beam_fmt.work.job import Job
from beam_fmt.work.pieces import (
    PIECE_BITS,
    ROW_BITS,
    Index,
    Ledger,
    Piece,
    load_index,
    read_rows,
    rows_of,
    save_index,
)

Keyed = list[tuple[int, Any]]

_INPUT_FOR_A_GROUP = 256 * 2**20
_INPUT_FOR_A_PIECE = 64 * 2**20
_CHEAP_TO_DECODE = 8 * 2**20
_DROPS_AT_ONCE = 20_000


def _groups(job: Job) -> int:
    return 1 + min(job.input_size // _INPUT_FOR_A_GROUP, 4095)


def grouped(numbers: NDArray[Any]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each distinct number, and where it occurs."""
    order = np.argsort(numbers, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
        if len(members):
            yield int(numbers[members[0]]), members


def _routed(entries: Entries, numbers: NDArray[Any]) -> Keyed:
    return [(number, entries[members]) for number, members in grouped(numbers)]


def scatter(job: Job, number: int, piece: Piece) -> Keyed:
    """A piece's entries for the first round. The piece rides along, as `(its number, itself)`."""
    rider: Keyed = [((piece.number >> PIECE_BITS) % _groups(job), (piece.number, piece))]
    if not piece.rows:
        return rider
    selection = job.selections[number]
    index = load_index(job, piece, selection.key)
    ids = np.arange(piece.rows, dtype=np.uint64) + np.uint64(piece.number << ROW_BITS)
    entries = selection.entries(index[selection.key], ids, index["rows"]["position"])
    return rider + _routed(entries, selection.rounds()[0].route(entries, _groups(job)))


def decide(job: Job, number: int, round_number: int, key: int, group: list[Any]) -> Keyed:
    """One group of one round. The last round's results are keyed by the piece that they concern."""
    rounds = job.selections[number].rounds()
    is_last = round_number == len(rounds) - 1
    passed_on: Keyed = [
        (item[0] if is_last else key, item) for item in group if type(item) is tuple
    ]
    arrays = [item for item in group if type(item) is not tuple]
    if not arrays:
        return passed_on
    entries = np.concatenate(arrays)
    entries = entries[np.argsort(entries["id"], kind="stable")]
    tally = Tally()
    results = rounds[round_number].decide(entries, tally)
    if tally.counts or tally.samples:
        owner = int(entries["id"][0]) >> ROW_BITS
        passed_on.append((owner if is_last else key, (owner, tally)))
    if is_last:
        return passed_on + _routed(results, results["id"] >> np.uint64(ROW_BITS))
    return passed_on + _routed(results, rounds[round_number + 1].route(results, _groups(job)))


def apply(job: Job, number: int, key: int, group: list[Any]) -> Keyed:
    """Carry out the verdicts on one piece. Rows that move are keyed by the piece that they join."""
    selection = job.selections[number]
    riders = [item[1] for item in group if type(item) is tuple]
    (piece,) = (rider for rider in riders if isinstance(rider, Piece))
    ledger = Ledger()
    ledger.merge(piece.ledger)
    for tally in (rider for rider in riders if isinstance(rider, Tally)):
        ledger.tally.merge(tally)
    piece = msgspec.structs.replace(piece, ledger=ledger)
    arrays = [item for item in group if isinstance(item, np.ndarray)]
    if not piece.rows or not (arrays or selection.reorders):
        return [(0, piece)]
    verdicts = np.sort(np.concatenate([np.empty(0, VERDICT), *arrays]), order=["id", "place"])
    verdicts["id"] &= np.uint64((1 << ROW_BITS) - 1)
    is_drop = np.isnan(verdicts["place"])
    drops, moves = verdicts[is_drop], verdicts[~is_drop]
    unnamed = np.ones(piece.rows, bool)
    unnamed[verdicts["id"]] = False
    if selection.reorders:
        drops = np.sort(np.concatenate([drops, dropped(np.flatnonzero(unnamed))]), order="id")
    index = load_index(job, piece)
    del index[selection.key]
    folder = _folder(job, selection, number)
    _write_drops(job, selection, f"{folder}-{key:012}", piece, index["rows"][drops["id"]], drops)
    if not selection.reorders:
        return [(0, _view(job, piece, index, np.flatnonzero(unnamed), f"{folder}/{key}.npz"))]
    return _move(job, piece, index, moves, folder)


def _folder(job: Job, selection: Selection, number: int) -> str:
    """Named so that side outputs sort by the order of the steps."""
    stage = next(at for at, steps in enumerate(job.passes) if selection in steps)
    return f"{job.staging}/pass-{stage:02}/1-{number:02}"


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


def _view(job: Job, piece: Piece, index: Index, kept: NDArray[Any], path: str) -> Piece:
    """The piece, down to some of its rows."""
    index = {name: values[kept] for name, values in index.items()}
    save_index(job, path, index)
    size = int(index["rows"]["length"].sum())
    view = msgspec.structs.replace(piece, rows=len(kept), size=size, index=path, checksum=None)
    return _with_own_schema(job, view, index["rows"], piece.size)


def _with_own_schema(job: Job, piece: Piece, rows: NDArray[Any], former_size: int) -> Piece:
    """Once few rows are left, a field may have gone with the others, and loaders would miss it."""
    if piece.size > max(_CHEAP_TO_DECODE, former_size // 4):
        return piece
    schema = Schema()
    for chunk in read_rows(job, piece, rows) if len(rows) else ():
        decoded = decode_rows(io.BytesIO(chunk).readlines(), chunk, lazy=False)
        schema.observe([row for row in decoded if isinstance(row, dict)])
    return msgspec.structs.replace(piece, schema=schema, early_fields=schema.fields())


def _move(job: Job, piece: Piece, index: Index, moves: Entries, folder: str) -> Keyed:
    """Write the rows again in their new order, so that each new piece reads one stretch of them."""
    needed, copies = np.unique(moves["id"][np.argsort(moves["place"])], return_index=True)
    needed = needed[np.argsort(copies)]
    old = index["rows"][needed]
    moved = msgspec.structs.replace(piece, spills=folder, size=int(old["length"].sum()))
    if len(needed):
        with job.store.create(moved.spill(piece.number)) as file:
            file.writelines(read_rows(job, piece, old))
    index["rows"][needed] = rows_of(piece.number, old["length"], old["position"])
    moved = _with_own_schema(job, moved, index["rows"][needed], piece.size)
    index = {name: values[moves["id"]] for name, values in index.items()}
    index["places"] = moves["place"]
    index["ids"] = moves["id"] + np.uint64(piece.number << ROW_BITS)
    count = 1 + job.input_size // _INPUT_FOR_A_PIECE
    shares: Keyed = [
        (number, (folder, moved.schema, {name: values[members] for name, values in index.items()}))
        for number, members in grouped(np.minimum(moves["place"] * count, count - 1).astype(int))
    ]
    return [(0, Piece(0, folder, ledger=piece.ledger)), *shares]


def regroup(job: Job, key: int, group: Iterable[Any]) -> list[Piece]:
    """The new piece that moved rows make up."""
    piece = Piece(key << PIECE_BITS, "")
    shares = []
    for item in group:
        if isinstance(item, Piece):
            piece.ledger.merge(item.ledger)
        else:
            piece.spills, schema, share = item
            piece.schema.merge(schema)
            shares.append(share)
    if shares:
        names = set.intersection(*map(set, shares))
        index = {name: np.concatenate([share[name] for share in shares]) for name in names}
        order = np.lexsort((index.pop("ids"), index.pop("places")))
        piece.rows, piece.size = len(order), int(index["rows"]["length"].sum())
        piece.index, piece.early_fields = f"{piece.spills}/joined-{key}.npz", piece.schema.fields()
        save_index(job, piece.index, {name: values[order] for name, values in index.items()})
    return [piece]


def divide(job: Job, piece: Piece) -> list[Piece]:
    """A piece as one for each split that it has rows of."""
    parts = [Piece(piece.number, piece.spills, ledger=piece.ledger)]
    index = load_index(job, piece, "split") if piece.rows else {}
    for number, members in grouped(index["split"]) if index else ():
        path = f"{job.staging}/splits/{piece.number}-{number}.npz"
        view = _view(job, piece, index, members, path)
        parts.append(msgspec.structs.replace(view, split=job.splits[number], ledger=Ledger()))
    return parts
