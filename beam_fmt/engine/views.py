"""Partitions made from other partitions: some of the same rows, or the rows in a new order."""

import io
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from beam_fmt.containers import Schema
from beam_fmt.core.decoding import decode_rows
from beam_fmt.core.selection import Entries, grouped, row_of
from beam_fmt.engine.bookmarks import set_bookmarks, source_starts
from beam_fmt.engine.job import Job
from beam_fmt.engine.partitions import (
    PARTITION_BITS,
    Index,
    Partition,
    read_rows,
    rows_of,
    save_index,
)
from beam_fmt.engine.shuffle import ArrayWriter, SentArray, read_array

_INPUT_FOR_A_PARTITION = 64 * 2**20
_CHEAP_TO_DECODE = 8 * 2**20
_DECODED_AT_ONCE = 100


class MovedRows(NamedTuple):
    """Holds the rows that one old partition gives to one new partition."""

    spills: str
    schema: Schema
    rows: dict[str, SentArray]
    moves: SentArray
    source_starts: list[int]


def view(job: Job, partition: Partition, index: Index, kept: NDArray[Any], path: str) -> Partition:
    """Gives the partition with only some of its rows. Just their index is written, at `path`."""
    index = _picked(index, kept)
    save_index(job, path, index)
    size = int(index["rows"]["length"].sum())
    smaller = replace(partition, rows=len(kept), size=size, index=path, checksum=None)
    smaller.first_index = partition.first_index or partition.index
    set_bookmarks(job, smaller, index["rows"], source_starts(partition.ledger.spans))
    return _with_own_schema(job, smaller, index["rows"], partition.size)


def move_rows(
    job: Job, partition: Partition, index: Index, moves: Entries, folder: str, writer: ArrayWriter
) -> list[tuple[int, MovedRows]]:
    """Writes the rows again in their new order, so that each new partition reads one stretch."""
    if not len(moves):
        return []
    moves = moves.take(np.argsort(moves["place"], kind="stable"))
    rows = row_of(moves["id"])
    # A row that is repeated is written only once.
    addresses = index["rows"]["spill"][rows] << np.uint64(32) | index["rows"]["offset"][rows]
    _, firsts, copy_of = np.unique(addresses, return_index=True, return_inverse=True)
    old = index["rows"].take(rows[np.sort(firsts)])
    moved = replace(partition, spills=folder, size=int(old["length"].sum()))
    with job.store.create(moved.spill(partition.number)) as file:
        file.writelines(read_rows(job, partition, old))
    new = rows_of(partition.number, old["length"], old["position"])
    index["rows"][rows] = new[np.argsort(np.argsort(firsts))[copy_of]]
    schema = _with_own_schema(job, moved, new, partition.size).schema
    count = 1 + job.input_size // _INPUT_FOR_A_PARTITION
    parts, starts = [], source_starts(partition.ledger.spans)
    for number, members in grouped(np.minimum(moves["place"] * count, count - 1).astype(int)):
        given = {name: writer.send(each) for name, each in _picked(index, rows[members]).items()}
        sent = writer.send(moves.take(members))
        parts.append((number, MovedRows(folder, schema, given, sent, starts)))
    return parts


def partition_from(job: Job, number: int, parts: Iterable[MovedRows]) -> Partition:
    """Makes a new partition of these rows, in the order of their places."""
    partition = Partition(number << PARTITION_BITS, "")
    indexes, moves, starts = [], [], set()
    for part in parts:
        partition.spills = part.spills
        partition.schema.merge(part.schema)
        indexes.append({name: read_array(job, sent) for name, sent in part.rows.items()})
        moves.append(read_array(job, part.moves))
        starts.update(part.source_starts)
    if moves:
        index = {name: np.concatenate([each[name] for each in indexes]) for name in indexes[0]}
        every = np.concatenate(moves)
        partition.rows, partition.size = len(every), int(index["rows"]["length"].sum())
        partition.index = f"{partition.spills}/joined-{number}.npz"
        index = _picked(index, np.lexsort((every["id"], every["place"])))
        save_index(job, partition.index, index)
        set_bookmarks(job, partition, index["rows"], starts)
    return partition


def _picked(index: Index, rows: NDArray[Any]) -> Index:
    return {name: values.take(rows, axis=0) for name, values in index.items()}


def _with_own_schema(
    job: Job, partition: Partition, rows: NDArray[Any], former_size: int
) -> Partition:
    """Takes the schema afresh if few rows are left, since a field may have gone with the rest."""
    if partition.size == former_size or partition.size > max(_CHEAP_TO_DECODE, former_size // 4):
        return partition
    schema = Schema()
    chunks = read_rows(job, partition, rows) if len(rows) else ()
    lines = (line for chunk in chunks for line in io.BytesIO(chunk))
    # Once the rows have shown all that the former schema has, the rest can add nothing.
    while schema != partition.schema and (some := list(islice(lines, _DECODED_AT_ONCE))):
        decoded = [row for row in decode_rows(some) if isinstance(row, dict)]
        schema.observe(decoded, max(map(len, some)))
    return replace(partition, schema=schema)
