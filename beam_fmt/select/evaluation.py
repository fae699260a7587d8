"""Reads evaluation sets into the index in which --decontaminate looks rows up."""

import functools
from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_fmt.containers import ReadOptions
from beam_fmt.core import jsontext, progress
from beam_fmt.core.batch import Batch
from beam_fmt.core.positions import Locator, Span
from beam_fmt.core.problems import UsageError
from beam_fmt.core.step import run_steps
from beam_fmt.formats.read.flat import PROMPT_KEYS
from beam_fmt.inputs.blocks import plan_blocks
from beam_fmt.inputs.reader import BlockReader
from beam_fmt.model.equality import plain_turn
from beam_fmt.model.record import USER, Record
from beam_fmt.select.comparing import without_placeholders
from beam_fmt.select.hashing import Hashes
from beam_fmt.select.words import shingles, whole_hash
from beam_fmt.steps import Parse, ParseOptions
from beam_fmt.storage import FileInfo

_MOST_RUNS = 50_000_000
_UNSPLIT = 2**60
_LONGER_THAN_A_LABEL = 16

_Text = tuple[str, bool]
"""A text, and whether it may be a prompt."""


@dataclass(frozen=True)
class Evaluation:
    """Holds the runs of tokens and the short prompts of some evaluation sets, as hashes."""

    runs: Hashes
    """Sorted."""
    positions: NDArray[np.int64]
    """Of the first row that has each run."""
    bloom: NDArray[np.bool_]
    """A Bloom filter on a hash's low bits, which saves most of the searching."""
    short_prompts: dict[int, int]
    """Positions, by `whole_hash`."""
    locator: Locator

    def find(self, hashes: Hashes) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        """Gives the indexes of the known hashes, and the position of the row that has each."""
        maybe = np.flatnonzero(self.bloom.take(hashes.view(np.int64) & (len(self.bloom) - 1)))
        places = np.searchsorted(self.runs, hashes[maybe]).clip(max=len(self.runs) - 1)
        found = self.runs[places] == hashes[maybe]
        return maybe[found], self.positions[places[found]]

    def name(self, position: int) -> str:
        return _name(self.locator, position)


@functools.lru_cache(2)
def load_evaluation(
    files: tuple[FileInfo, ...], size: int, read: ReadOptions, parse: ParseOptions
) -> Evaluation:
    """Reads the sets. An unreadable row is a `UsageError`, since its copies would be trained on."""
    progress.expect("Reading", sum(file.size for file in files))
    spans: list[Span] = []
    runs, owners = [np.empty(0, np.uint64)], [np.empty(0, np.int64)]
    short_prompts: dict[int, int] = {}
    total = 0
    for batch in _batches(files, read, spans):
        found = list(_texts(batch, Parse(parse)))
        hashes, counts = shingles([text for _, (text, _) in found], size)
        runs.append(hashes)
        owners.append(np.repeat(np.array([position for position, _ in found], np.int64), counts))
        for (position, (text, is_prompt)), count in zip(found, counts.tolist(), strict=True):
            if is_prompt and not count and text.strip():
                short_prompts.setdefault(whole_hash(text), position)
        total += len(hashes) + len(found)
        if total > _MOST_RUNS:
            raise UsageError(
                f"The sets given to --decontaminate have over {_MOST_RUNS:,} tokens. Name only"
                " their test splits, or use --exclude, which takes data of any size."
            )
    if not (short_prompts or any(map(len, runs))):
        raise UsageError("The sets given to --decontaminate have no text. Check the paths.")
    distinct, firsts = np.unique(np.concatenate(runs), return_index=True)
    bloom = np.zeros(8 << len(distinct).bit_length(), bool)
    bloom[distinct.view(np.int64) & (len(bloom) - 1)] = True
    positions = np.concatenate(owners)[firsts]
    return Evaluation(distinct, positions, bloom, short_prompts, Locator(spans))


def texts_at(
    positions: Set[int], files: tuple[FileInfo, ...], read: ReadOptions, parse: ParseOptions
) -> dict[int, list[str]]:
    """Reads the sets again, as far as the last of these rows, and returns each one's texts."""
    found: dict[int, list[str]] = {position: [] for position in positions}
    for batch in _batches(files, read, []) if positions else ():
        wanted = batch.take([at for at, each in enumerate(batch.positions) if each in positions])
        for position, (text, _) in _texts(wanted, Parse(parse)):
            found[position].append(text)
        if batch.positions and batch.positions[-1] >= max(positions):
            break
    return found


def _batches(files: tuple[FileInfo, ...], read: ReadOptions, spans: list[Span]) -> Iterator[Batch]:
    for block in plan_blocks([files], _UNSPLIT, read):
        reader = BlockReader(block, read, any_split=True)
        for batch in reader:
            for drop in batch.drops:
                raise UsageError(
                    f"--decontaminate cannot read {_name(Locator(reader.spans), drop.position)}:"
                    f" {drop.message}. Repair or remove that row."
                )
            yield batch
        for file, message, _ in reader.damaged:
            raise UsageError(f"--decontaminate cannot read {file}: {message}. Replace the file.")
        spans += reader.spans


def _name(locator: Locator, position: int) -> str:
    file, line = locator.locate(position)
    return f"{file}:{line}"


def _texts(rows: Batch, parse: Parse) -> Iterator[tuple[int, _Text]]:
    """Gives each text with the position of its row, in order."""
    parsed = run_steps([parse], rows)
    records = dict(zip(parsed.positions, parsed.items, strict=True))
    for at, position in enumerate(rows.positions):
        record = records.get(position)
        texts = _of_record(record) if record else _of_odd_row(jsontext.decode(rows.originals[at]))
        yield from ((position, text) for text in texts)


def _of_record(record: Record) -> Iterator[_Text]:
    """Gives a record's texts but its system prompt. A follow-up such as "go on" is no prompt."""
    turns = [plain_turn(turn) for turn in record.all_turns if not turn.is_system]
    prompt = next((turn for turn in turns if turn.role == USER), None)
    yield from ((without_placeholders(turn), turn is prompt) for turn in turns)
    if record.alpaca_input:
        yield record.alpaca_input, len(record.alpaca_input.encode()) >= _LONGER_THAN_A_LABEL
    yield from ((text, False) for _, text in _strings("", record.columns))


def _of_odd_row(row: Any) -> Iterator[_Text]:
    """Gives the texts of a row of no known format. Any but a short label may be the prompt."""
    strings = [(key, text) for key, text in _strings("", row) if "system" not in key]
    longest = max((len(text) for _, text in strings), default=0)
    for key, text in strings:
        is_long = len(text) == longest or len(text.encode()) >= _LONGER_THAN_A_LABEL
        yield text, is_long or key in PROMPT_KEYS


def _strings(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _strings(name.lower(), item)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(key, item)
