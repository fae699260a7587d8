"""Between tasks, rows rest in storage. Only these small descriptions of them are shuffled."""

import io
from collections.abc import Iterator, Set
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from beam_fmt.containers import Schema
from beam_fmt.containers.chunk import UnreadFile
from beam_fmt.core.encoded import line_lengths
from beam_fmt.core.positions import Span
from beam_fmt.core.problems import Outcome
from beam_fmt.core.selection import TEXTS
from beam_fmt.core.tally import Tally
from beam_fmt.engine.job import Job
from beam_fmt.storage import is_remote

PARTITION_BITS = 14
"""A partition's number is that of its block, then this many bits for its place in the block."""

ROW = np.dtype([("spill", "u8"), ("offset", "u4"), ("length", "u4"), ("position", "i8")])
Index = dict[str, NDArray[Any]]
"""`ROW`s under "rows", and beside them the keys that steps stored."""

_WINDOW = 4 * 2**20
_GAP = 64 * 1024


class DropFile(msgspec.Struct):
    """Describes a staged file of rows that were left out, all with one outcome."""

    path: str
    outcome: Outcome
    rows: int = 0
    size: int = 0


class Ledger(msgspec.Struct):
    """A ledger holds a partition's counts, its sources and the rows that it left out."""

    tally: Tally = msgspec.field(default_factory=Tally)
    spans: list[Span] = []
    damaged: list[UnreadFile] = []
    drop_files: list[DropFile] = []
    references: list[tuple[int, str]] = []
    """Stored keys of reference rows, each with the number of the selection that wants them."""
    by_source: dict[int, Tally] = {}
    """In a mixture, the first pass's counts for each source alone."""

    def merge(self, other: "Ledger") -> None:
        """Adds another ledger to this one."""
        self.tally.merge(other.tally)
        self.spans += other.spans
        self.damaged += other.damaged
        self.drop_files += other.drop_files
        self.references += other.references
        for source, tally in other.by_source.items():
            self.by_source.setdefault(source, Tally()).merge(tally)


class Partition(msgspec.Struct):
    """A partition is some consecutive rows of the data set. They follow each other by `number`."""

    number: int
    spills: str
    """The folder of the JSONL files that hold its rows."""
    rows: int = 0
    size: int = 0
    index: str | None = None
    index_size: int = 0
    first_index: str | None = None
    """The index that the pass wrote, which holds the texts, if a selection has made another."""
    checksum: str | None = None
    """Set if its rows are exactly the spill of its number."""
    schema: Schema = msgspec.field(default_factory=Schema)
    split: str = ""
    sample: bytes = b""
    """The `ROW`s of an even sample of its rows. See `bookmarks`."""
    notable: bytes = b""
    """The `ROW`s of its largest row, and of its first from each source."""
    ledger: Ledger = msgspec.field(default_factory=Ledger)

    def spill(self, number: int) -> str:
        """Gives the path of a spill, which is a JSONL file of rows that a pass wrote."""
        return f"{self.spills}/{number}.jsonl"

    def files(self) -> dict[str, int]:
        """Gives the files that its pass wrote, and the size of each."""
        sizes = {self.spill(self.number): self.size}
        if self.index:
            sizes[self.index] = self.index_size
        for file in self.ledger.drop_files:
            sizes |= {file.path: file.size, f"{file.path}.positions": 8 * file.rows}
        return sizes


def save_index(job: Job, path: str, index: Index) -> int:
    """Writes an index as an .npz archive, and returns the size of the file.

    Texts go in front of the archive, which ZIP allows, so that single ones can be read by offset.
    The archive has the offset and length of each.
    """
    arrays: dict[str, Any] = dict(index)
    texts = []
    if TEXTS in index and index[TEXTS].dtype.hasobject:
        texts = index[TEXTS].tolist()
        lengths = np.fromiter(map(len, texts), np.int64)
        arrays[TEXTS] = np.column_stack([np.cumsum(lengths) - lengths, lengths])
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    with job.store.create(path) as file:
        file.writelines([*texts, archive.getvalue()])
    return sum(map(len, texts)) + archive.getbuffer().nbytes


def read_texts(job: Job, partition: Partition, rows: NDArray[np.intp]) -> list[bytes]:
    """Reads the texts that a selection stored for these rows."""
    if not (len(rows) and (path := partition.first_index or partition.index)):
        return []
    ranges = load_index(job, partition, TEXTS)[TEXTS][rows].tolist()
    return list(job.store.read_ranges(path, ranges))


def load_index(
    job: Job, partition: Partition, *names: str, without: Set[str] = frozenset()
) -> Index:
    """Loads where a partition's rows are, with the named keys, or with all if none is named."""
    if partition.index is None:
        lengths = [line_lengths(chunk) for chunk in _whole_spill(job, partition)]
        return {"rows": rows_of(partition.number, np.concatenate(lengths), 0)}
    return load_arrays(job, partition.index, *names, without=without)


def load_arrays(job: Job, path: str, *names: str, without: Set[str] = frozenset()) -> Index:
    """Loads the rows and the named arrays of an index file, or all its arrays if none is named."""
    with job.store.open(path) as file, np.lib.npyio.NpzFile(file) as arrays:
        return {name: arrays[name] for name in {"rows", *(names or arrays.files)} - without}


def rows_of(spill: int, lengths: NDArray[Any], positions: Any) -> NDArray[Any]:
    """Makes the `ROW`s of lines that follow each other in one spill."""
    rows = np.empty(len(lengths), ROW)
    rows["spill"], rows["length"], rows["position"] = spill, lengths, positions
    rows["offset"] = np.cumsum(lengths) - lengths
    return rows


def read_lines(
    job: Job, partition: Partition, start: int = 0, end: int | None = None
) -> Iterator[bytes]:
    """Reads some or all of a partition's rows, as chunks of whole lines."""
    if not partition.rows:
        return iter(())
    if partition.checksum and start == 0 and end in (None, partition.rows):
        return _whole_spill(job, partition)
    return read_rows(job, partition, load_index(job, partition, "rows")["rows"][start:end])


def _whole_spill(job: Job, partition: Partition) -> Iterator[bytes]:
    with job.store.open(partition.spill(partition.number)) as file:
        held: list[bytes | memoryview] = []
        # In a bucket each read is a request. On a disk, smaller ones save memory.
        while data := file.read(_WINDOW if is_remote(partition.spills) else _WINDOW // 4):
            cut = data.rfind(b"\n") + 1
            if cut:
                yield b"".join([*held, memoryview(data)[:cut]])
                held.clear()
            held.append(data[cut:])


def read_rows(job: Job, partition: Partition, rows: NDArray[Any]) -> Iterator[bytes]:
    """Reads the text of these rows, in their order."""
    steps = np.diff(addresses := _addresses(rows), prepend=addresses[:1])
    # Short gaps are read too. Scattered rows are fetched together, to visit each spill once.
    fetched = np.maximum(np.minimum(steps, _GAP), rows["length"])
    for group in _runs(rows, fetched, _WINDOW) if np.all(steps >= 0) else [rows]:
        data, starts = _fetch(job, partition, group)
        done = 0
        for window in windows(group):
            first = starts[done : done + len(window)]
            last = first + window["length"]
            cuts = np.flatnonzero(first[1:] != last[:-1])
            runs = zip(
                first[np.r_[0, cuts + 1]].tolist(), last[np.r_[cuts, -1]].tolist(), strict=True
            )
            yield b"".join([data[begin:end] for begin, end in runs])
            done += len(window)


def windows(rows: NDArray[Any], size: int = _WINDOW) -> list[NDArray[Any]]:
    """Cuts the rows into runs of about `size` bytes."""
    return _runs(rows, rows["length"], size)


def _runs(rows: NDArray[Any], costs: NDArray[Any], size: int) -> list[NDArray[Any]]:
    ends = np.cumsum(costs, dtype=np.int64) // size
    return np.split(rows, np.flatnonzero(np.diff(ends)) + 1) if len(rows) else []


def _addresses(rows: NDArray[Any]) -> NDArray[np.int64]:
    spills = np.unique(rows["spill"], return_inverse=True)[1].astype(np.int64)
    return np.asarray((spills << 33) + rows["offset"])


def _fetch(
    job: Job, partition: Partition, rows: NDArray[Any]
) -> tuple[memoryview, NDArray[np.int64]]:
    """Reads bytes that cover these rows, in few calls. Also gives where each row starts in them."""
    addresses = _addresses(rows)
    order = np.argsort(addresses, kind="stable")
    begins, ordered = addresses[order], rows[order]
    ends = begins + ordered["length"]
    opens = np.r_[True, begins[1:] - ends[:-1] > _GAP]
    firsts = np.flatnonzero(opens)
    sizes = ends[np.r_[firsts[1:] - 1, -1]] - begins[firsts]
    ranges: dict[int, list[tuple[int, int]]] = {}
    for row, size in zip(ordered[firsts].tolist(), sizes.tolist(), strict=True):
        ranges.setdefault(row[0], []).append((row[1], size))
    data = b"".join(
        [
            part
            for spill, spans in ranges.items()
            for part in job.store.read_ranges(partition.spill(spill), spans)
        ]
    )
    shifts = np.cumsum(sizes) - sizes - begins[firsts]
    starts = np.empty(len(rows), np.int64)
    starts[order] = begins + shifts[np.cumsum(opens) - 1]
    return memoryview(data), starts
