"""Which rows go into which shard: decided from the data and the settings alone."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import numpy as np

from beam_fmt.containers import Schema
from beam_fmt.formats import find_target
from beam_fmt.options import parse_size
from beam_fmt.work.job import Job
from beam_fmt.work.pieces import Ledger, Piece, load_index

_USUAL_SIZE = 48 * 2**20
"""By default a shard takes whole pieces until it has this much, so most need no copying."""
_SUFFIXES = {"gzip": ".gz", "zstd": ".zst", None: ""}

Stretch = tuple[Piece, int, int]


@dataclass(frozen=True)
class Shard:
    name: str
    split: str
    stretches: list[Stretch]
    schema: Schema
    """Of the whole output."""


def plan_shards(job: Job, pieces: list[Piece], schema: Schema) -> list[Shard]:
    output = job.output
    suffix = f".{output.container}"
    suffix += "" if output.container == "parquet" else _SUFFIXES[output.compression]
    shards = []
    for split in job.splits or [""]:
        light = [
            msgspec.structs.replace(piece, ledger=Ledger(), schema=Schema())
            for piece in pieces
            if piece.rows and piece.split == split
        ]
        groups = list(_cut(job, light)) if light else []
        folder = f"data/{split}" if split else "data"
        for number, stretches in enumerate(groups):
            name = f"{folder}/part-{number:05}-of-{len(groups):05}{suffix}"
            shards.append(Shard(job.destination.file_name or name, split, stretches, schema))
    return shards


def _cut(job: Job, pieces: list[Piece]) -> Iterator[list[Stretch]]:
    output, target = job.output, job.target and find_target(job.target)
    rows = sum(piece.rows for piece in pieces)
    if job.destination.file or output.shards:
        return _by_count(pieces, min(output.shards or 1, rows))
    if output.shard_size:
        return _by_size(job, pieces, parse_size("shard_size", output.shard_size))
    if target and target.shard_size:
        return _by_size(job, pieces, target.shard_size - 1)
    # A service takes one upload, and LLaVA one array.
    if target and (target.hosted or target.containers[0] == output.container == "json"):
        return _by_count(pieces, -(-rows // (target.row_limits[1] or rows)))
    return _by_pieces(pieces)


def _by_pieces(pieces: list[Piece]) -> Iterator[list[Stretch]]:
    shard: list[Stretch] = []
    size = 0
    for piece in pieces:
        shard.append((piece, 0, piece.rows))
        size += piece.size
        if size >= _USUAL_SIZE or piece is pieces[-1]:
            yield shard
            shard, size = [], 0


def _by_count(pieces: list[Piece], count: int) -> Iterator[list[Stretch]]:
    total = sum(piece.rows for piece in pieces)
    remaining = iter(pieces)
    piece, start = next(remaining), 0
    for number in range(count):
        wanted = total // count + (number < total % count)
        shard = []
        while wanted:
            if start == piece.rows:
                piece, start = next(remaining), 0
            taken = min(wanted, piece.rows - start)
            shard.append((piece, start, start + taken))
            start, wanted = start + taken, wanted - taken
        yield shard


def _by_size(job: Job, pieces: list[Piece], limit: int) -> Iterator[list[Stretch]]:
    """A row that is larger than the limit gets a shard of its own."""
    # An array spends a few bytes on its brackets, and a comma on each row.
    is_array = job.output.container == "json"
    limit -= 4 * is_array
    shard: list[Stretch] = []
    room = limit
    for piece in pieces:
        if (size := piece.size + is_array * piece.rows) <= room:
            shard.append((piece, 0, piece.rows))
            room -= size
            continue
        lengths = load_index(job, piece, "rows")["rows"]["length"].astype(np.int64) + is_array
        bounds = np.r_[0, np.cumsum(lengths)]
        start = 0
        while start < piece.rows:
            end = int(np.searchsorted(bounds, bounds[start] + room, "right")) - 1
            end = max(end, start + (not shard))
            if end > start:
                shard.append((piece, start, end))
                room -= int(bounds[end] - bounds[start])
            start = end
            if start < piece.rows:
                yield shard
                shard, room = [], limit
    if shard:
        yield shard
