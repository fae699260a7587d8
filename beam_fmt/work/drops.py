"""Rows that were not kept: staged as they occur, then written with their true file and line."""

import contextlib
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Any, BinaryIO

import msgspec
import numpy as np
from numpy.typing import NDArray

from beam_fmt import jsontext
from beam_fmt.batch import Drop
from beam_fmt.work.job import Job
from beam_fmt.work.pieces import DropFile, Ledger
from beam_fmt.work.positions import Locator

FOLDERS = {"rejected": "errors", "duplicates": "duplicates", "filtered": "filtered"}

_decode_drops = msgspec.msgpack.Decoder(list[Drop]).decode
_SHOWN_OF_A_ROW = 2000


class DropWriter(contextlib.ExitStack):
    """Stages drops in one file for each outcome, and enters them in the ledger."""

    def __init__(self, job: Job, prefix: str, ledger: Ledger) -> None:
        super().__init__()
        self._job, self._prefix, self._ledger = job, prefix, ledger
        self._open: dict[str, tuple[DropFile, BinaryIO, BinaryIO]] = {}

    def write(self, drops: list[Drop]) -> None:
        by_code: dict[tuple[Any, str], list[Drop]] = {}
        for drop in drops:
            by_code.setdefault((drop.outcome, drop.code), []).append(drop)
        for (outcome, code), alike in by_code.items():
            self._ledger.tally.count(outcome, code, len(alike))
            for drop in alike[:3]:
                example = [
                    drop.message,
                    _as_text(drop.raw[:_SHOWN_OF_A_ROW]),
                    drop.of,
                    drop.similarity,
                ]
                self._ledger.tally.sample(f"{outcome}:{code}", drop.position, example)
        for outcome in {outcome for outcome, _ in by_code}:
            ordered = sorted((d for d in drops if d.outcome == outcome), key=attrgetter("position"))
            entry, frames, positions = self._open.get(outcome) or self._start(outcome)
            packed = msgspec.msgpack.encode(ordered)
            frames.write(len(packed).to_bytes(8) + packed)
            positions.write(np.array([drop.position for drop in ordered], np.int64).tobytes())
            entry.rows += len(ordered)
            entry.size += len(packed)

    def _start(self, outcome: Any) -> tuple[DropFile, BinaryIO, BinaryIO]:
        entry = DropFile(f"{self._prefix}.{outcome}", outcome)
        self._ledger.drop_files.append(entry)
        frames = self.enter_context(self._job.store.create(entry.path))
        positions = self.enter_context(self._job.store.create(f"{entry.path}.positions"))
        return self._open.setdefault(outcome, (entry, frames, positions))


def dropped_positions(job: Job, file: DropFile) -> NDArray[np.int64]:
    return np.frombuffer(job.store.read(f"{file.path}.positions"), np.int64)


def side_output(job: Job, files: Iterable[DropFile], locator: Locator) -> Iterator[bytes]:
    for file in files:
        with job.store.open(file.path) as frames:
            while size := int.from_bytes(frames.read(8)):
                drops = _decode_drops(frames.read(size))
                yield jsontext.encode_lines([described(drop, locator) for drop in drops])


def described(drop: Drop, locator: Locator) -> dict[str, Any]:
    file, line = locator.locate(drop.position)
    entry: dict[str, Any] = {"file": printable(file), "line": line}
    if drop.outcome != "duplicates":
        entry |= {"code": drop.code, "message": drop.message}
    if drop.outcome == "rejected":
        entry["raw"] = _as_text(drop.raw)
    if drop.of >= 0:
        file, line = locator.locate(drop.of)
        entry["of"] = {"file": printable(file), "line": line}
        entry["similarity"] = round(drop.similarity, 3)
    return entry


def _as_text(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace").rstrip("\r\n")


def printable(path: str) -> str:
    """A file's name need not be valid UTF-8."""
    return path.encode(errors="backslashreplace").decode()
