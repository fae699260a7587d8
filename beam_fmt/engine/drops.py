"""Rows that were not kept: staged as they occur, then written with their true file and line."""

import contextlib
import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import Any, BinaryIO

import msgspec
import numpy as np
from numpy.typing import NDArray

from beam_fmt.core import jsontext
from beam_fmt.core.batch import Drop
from beam_fmt.core.positions import Locator
from beam_fmt.core.step import conceal_drops
from beam_fmt.engine.job import Job
from beam_fmt.engine.partitions import DropFile, Ledger
from beam_fmt.report.run import SIMILARITY

_decode_drops = msgspec.msgpack.Decoder(list[Drop]).decode
_EXAMPLES, _SHOWN_OF_A_ROW = 3, 2000


class DropWriter(contextlib.ExitStack):
    """Stages drops in one file for each outcome, and enters them in the ledger."""

    def __init__(self, job: Job, prefix: str, ledger: Ledger) -> None:
        super().__init__()
        self._job, self._prefix, self._ledger = job, prefix, ledger
        self._open: dict[str, tuple[DropFile, BinaryIO, BinaryIO]] = {}

    def write(self, drops: list[Drop]) -> None:
        """Counts and stages some drops, with private values taken out."""
        conceal_drops(self._job.steps, drops)
        tally = self._ledger.tally
        for (outcome, code), alike in _grouped(drops, attrgetter("outcome", "code")).items():
            tally.count(outcome, code, len(alike))
            if near := [drop.similarity for drop in alike if drop.of >= 0]:
                tally.count_each(f"{SIMILARITY}{code}", (str(round(1000 * s) // 10) for s in near))
            for drop in heapq.nsmallest(
                _EXAMPLES, alike, _rank if near else attrgetter("position")
            ):
                tally.sample(f"{outcome}:{code}", _rank(drop), self._example(drop))
        in_order = sorted(drops, key=attrgetter("position"))
        for outcome, alike in _grouped(in_order, attrgetter("outcome")).items():
            entry, frames, positions = self._open.get(outcome) or self._start(outcome)
            packed = msgspec.msgpack.encode(alike)
            entry.size += frames.write(len(packed).to_bytes(8) + packed)
            positions.write(np.array([drop.position for drop in alike], np.int64).tobytes())
            entry.rows += len(alike)

    def _example(self, drop: Drop) -> list[Any]:
        """Describes a drop that is about to be staged. A long row is read from there again."""
        offset = self._open[drop.outcome][0].size if drop.outcome in self._open else 0
        is_cut = len(drop.raw) > _SHOWN_OF_A_ROW
        staged = [f"{self._prefix}.{drop.outcome}", offset] if is_cut else None
        shown = _as_text(drop.raw[:_SHOWN_OF_A_ROW])
        return [drop.position, drop.message, shown, drop.of, drop.similarity, staged]

    def _start(self, outcome: Any) -> tuple[DropFile, BinaryIO, BinaryIO]:
        entry = DropFile(f"{self._prefix}.{outcome}", outcome)
        self._ledger.drop_files.append(entry)
        frames = self.enter_context(self._job.store.create(entry.path))
        positions = self.enter_context(self._job.store.create(f"{entry.path}.positions"))
        return self._open.setdefault(outcome, (entry, frames, positions))


def _rank(drop: Drop) -> int:
    """Orders examples: the least similar matches, which are the most doubtful, then the first."""
    return drop.position - (round(1000 * (1 - drop.similarity)) << 52)


def _grouped(drops: list[Drop], key: Callable[[Drop], Any]) -> dict[Any, list[Drop]]:
    groups = defaultdict(list)
    for drop in drops:
        groups[key(drop)].append(drop)
    return groups


def dropped_positions(job: Job, file: DropFile) -> NDArray[np.int64]:
    """Returns the positions of the rows in a staged file of drops."""
    return np.frombuffer(job.store.read(f"{file.path}.positions"), np.int64)


def rejected_row(job: Job, position: int, path: str, offset: int) -> str:
    """Returns the whole text of a rejected row, from the frame at `offset` in a staged file."""
    with job.store.open(path) as frames:
        frames.seek(offset)
        drops = _decode_drops(frames.read(int.from_bytes(frames.read(8))))
    return _as_text(next(drop.raw for drop in drops if drop.position == position))


def side_output(job: Job, files: Iterable[DropFile], locator: Locator) -> Iterator[bytes]:
    """Yields the lines of a side output, made from staged files of drops."""
    for file in files:
        with job.store.open(file.path) as frames:
            while size := int.from_bytes(frames.read(8)):
                drops = _decode_drops(frames.read(size))
                yield jsontext.encode_lines([described(drop, locator) for drop in drops])


def described(drop: Drop, locator: Locator) -> dict[str, Any]:
    """Returns a dropped row's entry in its side output."""
    file, line = locator.locate(drop.position)
    entry: dict[str, Any] = {"file": file, "line": line}
    if drop.outcome != "duplicates":
        entry |= {"code": drop.code, "message": drop.message}
    if drop.outcome == "rejected":
        entry["raw"] = _as_text(drop.raw)
    if drop.of >= 0:
        file, line = locator.locate(drop.of)
        entry["of"] = {"file": file, "line": line}
        entry["similarity"] = round(drop.similarity, 3)
    return entry


def _as_text(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace").rstrip("\r\n")
