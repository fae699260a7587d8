"""A format may have two spellings that its trainer cannot load together.

Which of them occur is known only at the end, so the rare output that has both is written again.
"""

import io

import numpy as np
import xxhash
from msgspec.structs import replace

from beam_fmt.containers import Schema
from beam_fmt.core import jsontext
from beam_fmt.core.encoded import line_lengths
from beam_fmt.engine.job import Job
from beam_fmt.engine.partitions import Partition, load_index, read_lines, rows_of, save_index
from beam_fmt.formats import find_target
from beam_fmt.formats.format import Rivals


def unified(job: Job, partitions: list[Partition]) -> list[Partition]:
    """Rewrites the partitions that have the short spelling, if any has the general one."""
    rivals = find_target(job.target).rivals if job.target and job.writes_data else None
    if not (rivals and any(rivals.general in p.schema.members for p in partitions if p.rows)):
        return partitions
    return [
        _rewritten(job, partition, rivals)
        if partition.rows and rivals.short in partition.schema.members
        else partition
        for partition in partitions
    ]


def _rewritten(job: Job, partition: Partition, rivals: Rivals) -> Partition:
    new = replace(
        partition, spills=f"{job.staging}/unified-{partition.split}", schema=Schema(), size=0
    )
    checksum, lengths = xxhash.xxh3_128(), []
    with job.store.create(new.spill(new.number)) as file:
        for chunk in read_lines(job, partition):
            rows = [jsontext.decode_own(line) for line in io.BytesIO(chunk)]
            rows = [rivals.spell_out(row) if rivals.short in row else row for row in rows]
            data = jsontext.encode_lines(rows)
            new.size += file.write(data)
            checksum.update(data)
            lengths.append(line_lengths(data))
            new.schema.observe(rows, lengths[-1].max())
    new.checksum = checksum.hexdigest()
    if partition.index:
        index = load_index(job, partition)
        index["rows"] = rows_of(new.number, np.concatenate(lengths), index["rows"]["position"])
        new.index = f"{new.spills}/{new.number}.npz"
        save_index(job, new.index, index)
    return new
