"""A format may have two spellings that its trainer cannot load together.

Which of them occur is known only at the end, so the rare output that has both is written again.
"""

import io

import numpy as np
import xxhash
from msgspec.structs import replace

from beam_fmt import jsontext
from beam_fmt.containers import Schema
from beam_fmt.formats import find_target
from beam_fmt.formats.format import Rivals
from beam_fmt.work.job import Job
from beam_fmt.work.pieces import Piece, line_lengths, load_index, read_lines, rows_of, save_index


def unified(job: Job, pieces: list[Piece]) -> list[Piece]:
    rivals = find_target(job.target).rivals if job.target and job.writes_data else None
    if not (rivals and any(rivals.general in p.schema.members for p in pieces if p.rows)):
        return pieces
    return [
        _rewritten(job, piece, rivals)
        if piece.rows and rivals.short in piece.schema.members
        else piece
        for piece in pieces
    ]


def _rewritten(job: Job, piece: Piece, rivals: Rivals) -> Piece:
    new = replace(piece, spills=f"{job.staging}/unified-{piece.split}", schema=Schema(), size=0)
    checksum, lengths = xxhash.xxh3_128(), []
    with job.store.create(new.spill(new.number)) as file:
        for chunk in read_lines(job, piece):
            rows = [jsontext.decode_own(line) for line in io.BytesIO(chunk)]
            rows = [rivals.spell_out(row) if rivals.short in row else row for row in rows]
            data = jsontext.encode_lines(rows)
            new.size += file.write(data)
            checksum.update(data)
            lengths.append(line_lengths(data))
            new.schema.observe(rows, lengths[-1].max())
    new.checksum = checksum.hexdigest()
    if piece.index:
        index = load_index(job, piece)
        index["rows"] = rows_of(new.number, np.concatenate(lengths), index["rows"]["position"])
        new.index = f"{new.spills}/{new.number}.npz"
        save_index(job, new.index, index)
    return new
