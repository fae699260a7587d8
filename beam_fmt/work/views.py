"""Pieces made from other pieces: some of the same rows, or the rows in a new order."""

import io
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from beam_fmt.containers import Schema
from beam_fmt.decoding import decode_rows
from beam_fmt.selection import Entries, grouped, row_of
from beam_fmt.work.job import Job
from beam_fmt.work.parcels import Outbox, Parcel, opened
from beam_fmt.work.pieces import PIECE_BITS, Index, Piece, read_rows, rows_of, save_index

_INPUT_FOR_A_PIECE = 64 * 2**20
_CHEAP_TO_DECODE = 8 * 2**20


class Share(NamedTuple):
    """The rows that one old piece gives to one new piece."""

    spills: str
    schema: Schema
    rows: dict[str, Parcel]
    moves: Parcel


def view(job: Job, piece: Piece, index: Index, kept: NDArray[Any], path: str) -> Piece:
    """The piece, down to some of its rows. Only their index is written, at `path`."""
    index = _picked(index, kept)
    save_index(job, path, index)
    size = int(index["rows"]["length"].sum())
    smaller = replace(piece, rows=len(kept), size=size, index=path, checksum=None)
    return _with_own_schema(job, smaller, index["rows"], piece.size)


def share_out(
    job: Job, piece: Piece, index: Index, moves: Entries, folder: str, outbox: Outbox
) -> list[tuple[int, Share]]:
    """Write the rows again in their new order, so that each new piece reads one stretch of them."""
    if not len(moves):
        return []
    moves = moves.take(np.argsort(moves["place"], kind="stable"))
    rows = row_of(moves["id"])
    needed = rows[np.sort(np.unique(rows, return_index=True)[1])]
    old = index["rows"].take(needed)
    moved = replace(piece, spills=folder, size=int(old["length"].sum()))
    with job.store.create(moved.spill(piece.number)) as file:
        file.writelines(read_rows(job, piece, old))
    index["rows"][needed] = new = rows_of(piece.number, old["length"], old["position"])
    schema = _with_own_schema(job, moved, new, piece.size).schema
    count = 1 + job.input_size // _INPUT_FOR_A_PIECE
    shares = []
    for number, members in grouped(np.minimum(moves["place"] * count, count - 1).astype(int)):
        given = {name: outbox.parcel(each) for name, each in _picked(index, rows[members]).items()}
        shares.append((number, Share(folder, schema, given, outbox.parcel(moves.take(members)))))
    return shares


def piece_from(job: Job, number: int, shares: Iterable[Share]) -> Piece:
    piece = Piece(number << PIECE_BITS, "")
    indexes, moves = [], []
    for share in shares:
        piece.spills = share.spills
        piece.schema.merge(share.schema)
        indexes.append({name: opened(job, parcel) for name, parcel in share.rows.items()})
        moves.append(opened(job, share.moves))
    if moves:
        index = {name: np.concatenate([each[name] for each in indexes]) for name in indexes[0]}
        every = np.concatenate(moves)
        piece.rows, piece.size = len(every), int(index["rows"]["length"].sum())
        piece.index = f"{piece.spills}/joined-{number}.npz"
        save_index(job, piece.index, _picked(index, np.lexsort((every["id"], every["place"]))))
    return piece


def _picked(index: Index, rows: NDArray[Any]) -> Index:
    return {name: values.take(rows, axis=0) for name, values in index.items()}


def _with_own_schema(job: Job, piece: Piece, rows: NDArray[Any], former_size: int) -> Piece:
    """Once few rows are left, a field may have gone with the others, and loaders would miss it."""
    if piece.size == former_size or piece.size > max(_CHEAP_TO_DECODE, former_size // 4):
        return piece
    schema = Schema()
    for chunk in read_rows(job, piece, rows) if len(rows) else ():
        decoded = decode_rows(lines := io.BytesIO(chunk).readlines())
        schema.observe([row for row in decoded if isinstance(row, dict)], max(map(len, lines)))
    return replace(piece, schema=schema)
