"""Which rows go into which shard: decided from the data and the settings alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

import msgspec
import numpy as np

from beam_fmt.containers import Schema
from beam_fmt.core.options import parse_size
from beam_fmt.core.problems import UsageError
from beam_fmt.core.wording import size
from beam_fmt.engine.job import Job
from beam_fmt.engine.partitions import Ledger, Partition, load_index
from beam_fmt.formats import Format, find_target

_USUAL_SIZE = 48 * 2**20
"""By default a shard takes whole partitions until it has this much."""
_WORTH_A_SHARD = 16 * 2**20
"""A partition of this size that needs no rewriting is a shard by itself, which saves a copy."""
_SUFFIXES = {"gzip": ".gz", "zstd": ".zst", None: ""}

Stretch = tuple[Partition, int, int]


@dataclass(frozen=True)
class Shard:
    """A shard is one file of `data/`, made of ranges of partitions' rows."""

    name: str
    split: str
    stretches: list[Stretch]
    schema: Schema
    """Of the whole output."""


def plan_shards(job: Job, partitions: list[Partition], schema: Schema) -> list[Shard]:
    """Assigns the rows of `partitions` to shards, in order and split by split."""
    output = job.output
    suffix = f".{output.container}"
    suffix += "" if output.container == "parquet" else _SUFFIXES[output.compression]
    file_names = _file_names(job)
    shards = []
    for split in job.splits or [""]:
        light = [
            msgspec.structs.replace(partition, ledger=Ledger(), schema=Schema())
            for partition in partitions
            if partition.rows and partition.split == split
        ]
        groups = list(_cut(job, light)) if light else []
        folder = f"data/{split}" if split else "data"
        for number, stretches in enumerate(groups):
            name = f"{folder}/part-{number:05}-of-{len(groups):05}{suffix}"
            name = f"data/{file_names[split]}{suffix}" if file_names else name
            shards.append(Shard(job.destination.file_name or name, split, stretches, schema))
    return shards


def _file_names(job: Job) -> dict[str, str]:
    """Names each split's file, for a target that takes the splits as files side by side."""
    if not job.target or (renamed := find_target(job.target).split_files) is None:
        return {}
    names = {split: renamed.get(split, split) for split in job.splits} or {"": "train"}
    return names if len(set(names.values())) == len(names) else {split: split for split in names}


def _cut(job: Job, partitions: list[Partition]) -> Iterator[list[Stretch]]:
    output, target = job.output, job.target and find_target(job.target)
    rows = sum(partition.rows for partition in partitions)
    if job.destination.file or output.shards or _file_names(job):
        if target:
            _refuse_oversized(target, sum(each.size for each in partitions) // (output.shards or 1))
        return _by_count(partitions, min(output.shards or 1, rows))
    if output.shard_size:
        return _by_size(job, partitions, parse_size("shard_size", output.shard_size))
    if target and target.shard_size:
        return _by_size(job, partitions, target.shard_size - 1)
    # A service takes one upload, and LLaVA one array.
    if target and (target.hosted or target.containers[0] == output.container == "json"):
        return _by_count(partitions, -(-rows // (target.row_limits[1] or rows)))
    return _by_partitions(job, partitions)


def _refuse_oversized(target: Format, file_size: int) -> None:
    """Refuses a file that its service would. A target with `advice` has another way in for it."""
    if target.shard_size and not target.advice and file_size >= target.shard_size:
        raise UsageError(
            f"{target.name} takes files of under {size(target.shard_size)}, and this one would be"
            f" {size(file_size)}. Write to a folder, without --shards, or add --sample."
        )


def is_finished_shard(job: Job, partition: Partition) -> bool:
    """Tells whether the partition's spill has the very bytes that a shard of its rows would."""
    is_plain = job.output.container == "jsonl" and not job.output.compression
    return is_plain and bool(partition.checksum)


def _by_partitions(job: Job, partitions: list[Partition]) -> Iterator[list[Stretch]]:
    def stands_alone(partition: Partition) -> bool:
        return partition.size >= _WORTH_A_SHARD and is_finished_shard(job, partition)

    shard: list[Stretch] = []
    size = 0
    for partition, following in zip_longest(partitions, partitions[1:]):
        shard.append((partition, 0, partition.rows))
        size += partition.size
        if size >= _USUAL_SIZE or not following or any(map(stands_alone, (partition, following))):
            yield shard
            shard, size = [], 0


def _by_count(partitions: list[Partition], count: int) -> Iterator[list[Stretch]]:
    total = sum(partition.rows for partition in partitions)
    remaining = iter(partitions)
    partition, start = next(remaining), 0
    for number in range(count):
        wanted = total // count + (number < total % count)
        shard = []
        while wanted:
            if start == partition.rows:
                partition, start = next(remaining), 0
            taken = min(wanted, partition.rows - start)
            shard.append((partition, start, start + taken))
            start, wanted = start + taken, wanted - taken
        yield shard


def _by_size(job: Job, partitions: list[Partition], limit: int) -> Iterator[list[Stretch]]:
    """A row that is larger than the limit gets a shard of its own."""
    # An array spends a few bytes on its brackets, and a comma on each row.
    is_array = job.output.container == "json"
    limit -= 4 * is_array
    shard: list[Stretch] = []
    room = limit
    for partition in partitions:
        if (size := partition.size + is_array * partition.rows) <= room:
            shard.append((partition, 0, partition.rows))
            room -= size
            continue
        lengths = load_index(job, partition, "rows")["rows"]["length"].astype(np.int64) + is_array
        bounds = np.r_[0, np.cumsum(lengths)]
        start = 0
        while start < partition.rows:
            end = int(np.searchsorted(bounds, bounds[start] + room, "right")) - 1
            end = max(end, start + (not shard))
            if end > start:
                shard.append((partition, start, end))
                room -= int(bounds[end] - bounds[start])
            start = end
            if start < partition.rows:
                yield shard
                shard, room = [], limit
    if shard:
        yield shard
