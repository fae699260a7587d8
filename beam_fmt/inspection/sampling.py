"""Samples rows from all through the input, at a cost that does not grow with it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from beam_fmt.containers import Chunk, DamagedInput, FilePart, ReadOptions, read_part, sample_parts
from beam_fmt.containers.chunk import UnsupportedInput
from beam_fmt.core.batch import Batch
from beam_fmt.core.positions import Span
from beam_fmt.core.wording import printable
from beam_fmt.inputs.reader import as_batch
from beam_fmt.inspection.lines import row_groups
from beam_fmt.storage import FileInfo

_WHOLE_SIZE, _WHOLE_FILES = 2 * 2**20, 100
"""An input within both is read whole."""
_SMALL_FILE = 512 * 1024
_PLACES = 16
_FEW_ROWS = 100
_MOST_ROWS = 5000
"""How many are looked into. More are read, but only counted."""
_MOST_TEXT, _MOST_COUNTED = 8 * 2**20, 60_000
"""How far streams are followed in all, in decoded bytes and in rows."""


@dataclass
class Portion:
    """A portion is some rows of one stretch of a file. Their positions are their lines in it."""

    batch: Batch
    file: str
    lines_before: int | None
    """None in the middle of JSON lines, where only reading all that comes before would tell."""
    byte: int
    weight: float
    """How many rows of the input each stands for."""

    @property
    def rows(self) -> int:
        return len(self.batch.items) + len(self.batch.drops)

    def place(self, position: int) -> dict[str, Any]:
        """Gives a row's file and line, or a byte near it if the line is not known."""
        if self.lines_before is None:
            return {"file": self.file, "line": None, "near_byte": self.byte}
        return {"file": self.file, "line": self.lines_before + position}


@dataclass
class Sample:
    """Holds the sampled rows, and an estimate of how many rows the whole input has."""

    files: list[FileInfo]
    portions: list[Portion] = field(default_factory=list)
    damaged: list[dict[str, str]] = field(default_factory=list)
    files_opened: int = 0
    rows: float = 0
    rows_are_counted: bool = True
    only_starts: bool = False
    """Some file could be read only from its start, and was not read to its end."""


def take_sample(files: list[FileInfo], options: ReadOptions) -> Sample:
    """Reads a small input whole, and of a large one a few stretches of a few files."""
    total = sum(file.size for file in files)
    is_small = total <= _WHOLE_SIZE and len(files) <= _WHOLE_FILES
    picked = files if is_small else _spread(files)
    sample = Sample(files, files_opened=len(picked))
    opened = max(1, sum(file.size for file in picked))
    for file in picked:
        allowance = max(file.size / opened, 0.5 / len(picked))
        places = 0 if is_small else max(1, round(_PLACES * allowance))
        _sample_file(sample, file, options, places, allowance)
    if len(picked) < len(files):
        _extend_to_unopened(sample, picked)
    return sample


def _spread(files: list[FileInfo]) -> list[FileInfo]:
    """Picks files evenly by name, and the largest, which may outweigh all the others."""
    if len(files) <= _PLACES:
        return files
    largest = max(range(len(files)), key=lambda at: files[at].size)
    spread = {(len(files) - 1) * at // (_PLACES - 2) for at in range(_PLACES - 1)}
    return [files[at] for at in sorted({largest, *spread})]


def _extend_to_unopened(sample: Sample, picked: list[FileInfo]) -> None:
    """Scales the sample up to the unopened files. The largest file is taken to be untypical."""
    largest = max(picked, key=lambda file: file.size)
    opened, total = (sum(f.size for f in files) for files in (picked, sample.files))
    typical = [p for p in sample.portions if p.file.partition("!")[0] != printable(largest.path)]
    extra = (total - opened) / max(1, opened - largest.size)
    for portion in typical:
        sample.rows += extra * portion.weight * portion.rows
        portion.weight *= 1 + extra
    sample.rows_are_counted = False


def _sample_file(
    sample: Sample, file: FileInfo, options: ReadOptions, places: int, allowance: float
) -> None:
    is_cut = places and file.size > _SMALL_FILE
    parts = sample_parts(file, options, places) if is_cut else [FilePart(file, file.size)]
    groups = row_groups(file)
    readings = [_Reading(part, options, allowance / len(parts)) for part in parts]
    covered = sum(part.size for part in parts)
    is_counted = covered == file.size and all(reading.is_whole for reading in readings)
    rows = sum(groups) or sum(r.estimated_rows() for r in readings) * file.size / max(1, covered)
    seen = sum(reading.rows for reading in readings)
    if 0 < seen < _FEW_ROWS and covered < file.size and not groups:
        # Rows that dwarf the stretches start in few of them, so their own size is the better guide.
        texts = [text for each in readings for chunk in each.chunks for text in chunk.originals]
        rows = file.size * seen / sum(map(len, texts))
    sample.rows += rows
    sample.rows_are_counted &= is_counted or bool(groups)
    sample.only_starts |= parts[0].end is None and not readings[0].is_whole
    stride = max(1, -(-seen // max(1, int(_MOST_ROWS * allowance)))) | 1
    portions = []
    before: int | None = 0
    for reading, following in zip(readings, [*parts[1:], None], strict=True):
        part = reading.part
        before = sum(groups[: part.start]) if groups else before
        for chunk in reading.chunks:
            span = Span(chunk.file, 0, 0, False, is_converted=file.is_converted)
            batch = as_batch(_thinned(chunk, stride), span)
            portions.append(Portion(batch, printable(chunk.file), before, part.start, 1))
        runs_on = following and following.start == part.end and reading.is_whole
        before = before + reading.lines if runs_on and before is not None else None
        if reading.damage:
            kind = "unsupported" if isinstance(reading.damage, UnsupportedInput) else "damaged"
            message = str(reading.damage)
            sample.damaged.append({"file": printable(file.path), "kind": kind, "message": message})
    taken = sum(portion.rows for portion in portions)
    for portion in portions:
        portion.weight = rows / taken
    sample.portions += portions


def _thinned(chunk: Chunk, stride: int) -> Chunk:
    originals = [chunk.originals[at] for at in range(0, len(chunk.rows), stride)]
    rows, lines = chunk.rows[::stride], list(chunk.lines)[::stride]
    return Chunk(chunk.file, rows, lines, chunk.last_line, originals, chunk.consumed)


class _Reading:
    """Reads a part, to its end or until its allowance is used up."""

    def __init__(self, part: FilePart, options: ReadOptions, allowance: float) -> None:
        self.part = part
        self.chunks: list[Chunk] = []
        self.rows = self.lines = 0
        self.is_whole = True
        self.damage: DamagedInput | None = None
        self._marks: list[tuple[int, int]] = []
        """The rows so far and the stored bytes behind them, each time that more bytes are taken."""
        try:
            self._follow(read_part(part, options), allowance)
        except DamagedInput as damage:
            self.damage = damage

    def _follow(self, chunks: Iterator[Chunk], allowance: float) -> None:
        consumed = text = 0
        for chunk in chunks:
            if chunk.rows and (
                text > _MOST_TEXT * allowance or self.rows > _MOST_COUNTED * allowance
            ):
                self.is_whole = False
                break
            if chunk.consumed and consumed:
                self._marks.append((self.rows, consumed))
            consumed += chunk.consumed
            self.lines = max(self.lines, chunk.last_line)
            if chunk.rows:
                self.chunks.append(chunk)
                self.rows += len(chunk.rows)
                # Originals may be costly to make, so a few speak for the chunk.
                some = range(0, len(chunk.rows), 1 + len(chunk.rows) // 16)
                text += sum(len(chunk.originals[at]) for at in some) * some.step
        self._marks = self._marks or [(self.rows, consumed)]

    def estimated_rows(self) -> float:
        """Estimates the part's rows, from a difference of marks, which cancels any read-ahead."""
        if self.is_whole:
            return self.rows
        (first_rows, first_bytes), (rows, consumed) = self._marks[0], self._marks[-1]
        if rows > first_rows:
            rows, consumed = rows - first_rows, consumed - first_bytes
        return max(self.rows + 1, rows * self.part.size / max(1, consumed))
