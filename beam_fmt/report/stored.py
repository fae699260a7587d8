"""A last look at the rows in staging, before the commit clears them away."""

from collections import Counter
from collections.abc import Iterable, Iterator, Set

import numpy as np

from beam_fmt.selection import Selection
from beam_fmt.work.job import Job
from beam_fmt.work.passes import finished_pieces
from beam_fmt.work.pieces import Piece, load_index, read_lines, read_rows
from beam_fmt.work.positions import LINE_BITS

_MOST_BLOCKS_SEARCHED = 64


def rows_at(job: Job, positions: Set[int]) -> dict[int, bytes]:
    """The text of these rows as a selection saw them, as far as it is quickly found."""
    found: dict[int, bytes] = {}
    for piece in _selected_from(job, positions) if positions else ():
        if piece.size and piece.index:
            rows = load_index(job, piece, "rows")["rows"]
            for position in positions - found.keys():
                if len(row := rows[rows["position"] == position][:1]):
                    found[position] = b"".join(read_rows(job, piece, row))
        if len(found) == len(positions):
            break
    return found


def _selected_from(job: Job, positions: Set[int]) -> Iterator[Piece]:
    """In the first pass a position names its block. After that, examples are among the first."""
    for number, steps in enumerate(job.passes):
        if any(isinstance(step, Selection) for step in steps):
            named = sorted({position >> LINE_BITS for position in positions})
            for block in range(_MOST_BLOCKS_SEARCHED) if number else named:
                pieces = finished_pieces(job, number, block)
                if number and not pieces:
                    break
                yield from pieces


def first_rows(job: Job, pieces: list[Piece], most: int) -> list[bytes]:
    """The start of the output."""
    rows: list[bytes] = []
    for piece in pieces:
        if piece.size and len(rows) < most:
            end = min(piece.rows, most) if piece.index else None
            rows += next(read_lines(job, piece, 0, end)).split(b"\n", most)[:-1]
    return rows[:most]


def written_keys(job: Job, pieces: Iterable[Piece], key: str) -> Counter[int] | None:
    """The rows that were written, by their value of a stored key. None if it was not kept."""
    rows: Counter[int] = Counter()
    for piece in pieces:
        try:
            values = load_index(job, piece, key)[key]
        except KeyError:
            return None
        distinct, counts = np.unique(values, return_counts=True)
        rows.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
    return rows
