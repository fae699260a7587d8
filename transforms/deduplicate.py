"""De-duplication in a user's own pipeline, by the same rounds as in our jobs."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import xxhash
from apache_beam.pvalue import TaggedOutput
from apache_beam.transforms import combiners
from msgspec.structs import replace
from numpy.typing import NDArray

from beam_fmt.api import Rejected
from beam_fmt.core import jsontext
from beam_fmt.core.batch import Drop
from beam_fmt.core.positions import LINE_BITS
from beam_fmt.core.selection import (
    TEXTS,
    VERDICT,
    Entries,
    Selection,
    Visit,
    decide,
    ids_of,
    joined,
    row_of,
    scatter,
)
from beam_fmt.core.step import run_steps
from beam_fmt.core.tally import Tally
from beam_fmt.model.record import Record
from beam_fmt.select import DedupeOptions
from beam_fmt.select.building import deduplicating
from beam_fmt.steps import Parse
from transforms.items import Item, as_item, rejected_row, to_batch
from transforms.steps import checked

_LINES_OF_A_PARTITION = 2**13
_ROWS_AT_ONCE = 256
_LAST_BLOCK = 2**62
"""That of bare rows, which come after all that were read from files."""

_Place = tuple[int, str, int]
"""The rows that make one partition: their block, their file, and which stretch of its lines."""
_Places = dict[_Place, int]
"""The number of each partition, in input order."""
_Copies = tuple[Item, int]
"""A row, and how many identical ones it stands for."""
_Group = tuple[int, Any]


@dataclass(frozen=True)
class Duplicate(Rejected):
    """Describes a row that gave way to the one at `of_file` and `of_line`."""

    of_file: str = ""
    of_line: int = 0
    similarity: float = 1.0


class _Keys(NamedTuple):
    """The `StoredKeys` of a partition that is held in memory."""

    own: Entries
    own_texts: list[bytes]

    def entries(self) -> Entries:
        return self.own

    def texts(self, rows: NDArray[np.intp]) -> list[bytes]:
        return [self.own_texts[at] for at in rows]


class Deduplicate(beam.PTransform[Any, Any]):
    """Records or rows to `.kept` items, `.duplicates`, and `.rejected` rows of no known format.

    `mode` is exact, normalized or near. Options: dedupe_on, threshold. Of rows from `ReadRows` the
    first in input order stays; of bare rows, which have no order, one that their content decides.
    It needs a bounded collection in the global window. A retry gives the same results.
    """

    def __init__(self, mode: str = "exact", **options: Any) -> None:
        super().__init__()
        self.selection = deduplicating(checked(DedupeOptions, {**options, "dedupe": mode}))

    def expand(self, elements: Any) -> Any:
        selection = self.selection
        placed = elements | beam.Map(as_item) | _Placed()
        places = beam.pvalue.AsSingleton(
            placed
            | "First positions" >> beam.MapTuple(lambda place, row: (place, row[0].position))
            | beam.CombinePerKey(min)
            | combiners.ToList()
            | beam.Map(_numbered)
        )
        stored = placed | beam.GroupByKey() | beam.FlatMap(_store, selection, places).with_outputs()
        keyed = stored.keys | beam.FlatMap(_scatter, selection, places)
        for at, each in enumerate(selection.rounds()):
            inputs = (keyed, stored.keys) if isinstance(each, Visit) else (keyed,)
            keyed = inputs | f"Round {at + 1}" >> beam.CoGroupByKey()
            keyed |= f"Decide {at + 1}" >> beam.FlatMap(_decide, selection, at, places)
        apply = beam.FlatMap(_apply, selection, places)
        return (
            (keyed, stored.rows)
            | "Verdicts" >> beam.CoGroupByKey()
            | "Apply" >> apply.with_outputs("duplicates", "rejected", main="kept")
        )


class _Placed(beam.PTransform[Any, Any]):
    """Items to `(place, copies)`. Bare rows go by hash, so identical ones are counted first."""

    def expand(self, items: Any) -> Any:
        read = items | "Read" >> beam.Filter(lambda item: item.line)
        bare = items | "Bare" >> beam.Filter(lambda item: not item.line)
        counted = (
            bare | beam.Map(lambda item: (_digest(item), (item, 1))) | beam.CombinePerKey(_add_up)
        )
        count = beam.pvalue.AsSingleton(counted | combiners.Count.Globally())
        return (
            read | beam.Map(_by_line),
            counted | beam.FlatMap(_by_hash, count),
        ) | beam.Flatten()


def _as_text(item: Item) -> bytes:
    value = item.value
    return jsontext.encode(replace(value, outline=None) if isinstance(value, Record) else value)


def _digest(item: Item) -> bytes:
    return xxhash.xxh3_128_digest(_as_text(item))


def _add_up(copies: Iterable[_Copies]) -> _Copies:
    items, counts = zip(*copies, strict=True)
    return items[0], sum(counts)


def _by_line(item: Item) -> tuple[_Place, _Copies]:
    return (item.position >> LINE_BITS, item.file, item.line // _LINES_OF_A_PARTITION), (item, 1)


def _by_hash(counted: tuple[bytes, _Copies], rows: int) -> Iterator[tuple[_Place, _Copies]]:
    """One row stands for itself, and a second for all its further copies."""
    digest, (item, count) = counted
    partitions = 1 + rows // _LINES_OF_A_PARTITION
    place = _LAST_BLOCK, "", (int.from_bytes(digest) * partitions) >> 128  # In the digests' order.
    yield from ((place, (item, some)) for some in (1, count - 1) if some)


def _numbered(firsts: list[tuple[_Place, int]]) -> _Places:
    """Orders the places by block, and within one by the position of each one's first row."""
    ordered = sorted((place[0], position, place) for place, position in firsts)
    return {place: number for number, (_, _, place) in enumerate(ordered)}


def _store(group: tuple[_Place, Any], selection: Selection, places: _Places) -> Iterator[Any]:
    """A partition's keys and rows. An entry's position is the partition's number and its line."""
    ordered = sorted(group[1], key=lambda row: (row[0].line, _digest(row[0]), row[1]))
    rows: list[_Copies] = []
    keys, rejected = [], []
    for start in range(0, len(ordered), _ROWS_AT_ONCE):
        some = ordered[start : start + _ROWS_AT_ONCE]
        parse = [] if isinstance(some[0][0].value, Record) else [Parse()]
        batch = run_steps([*parse, selection], to_batch([item for item, _ in some]))
        keys += [batch.keys] if batch.items else []
        rows += [some[at] for at in batch.positions]
        for drop in batch.drops:
            item, count = some[drop.position]
            rejected += [rejected_row(drop, item)] * count
    number = places[group[0]]
    yield TaggedOutput("rows", (number, (rows, rejected)))
    if rows:
        lines = np.array([item.line for item, _ in rows], np.int64) % _LINES_OF_A_PARTITION
        own = np.concatenate([each[selection.key] for each in keys])
        own = selection.entries(
            own, ids_of(number, len(rows)), number * _LINES_OF_A_PARTITION + lines
        )
        texts = [text for each in keys for text in each.get(TEXTS, ())]
        yield TaggedOutput("keys", (number, _Keys(own, texts)))


def _scatter(stored: tuple[int, _Keys], selection: Selection, places: _Places) -> list[Any]:
    return scatter(selection, stored[1].own, 1 + math.isqrt(len(places)))


def _decide(group: _Group, selection: Selection, at: int, places: _Places) -> list[Any]:
    received, *stored = group[1]
    keys = next(itertools.chain(*stored), None)
    return decide(selection, at, list(received), keys, 1 + math.isqrt(len(places)), Tally())


def _apply(group: _Group, selection: Selection, places: _Places) -> Iterator[Any]:
    received, ((rows, rejected),) = group[1]
    verdicts, in_order = joined(list(received), VERDICT), list(places)
    drops = {drop.position: drop for drop in selection.drops(verdicts, row_of(verdicts["id"]))}
    for at, (item, count) in enumerate(rows):
        if drop := drops.get(at):
            item = TaggedOutput("duplicates", _duplicate(item, drop, in_order))
        yield from itertools.repeat(item, count)
    yield from (TaggedOutput("rejected", row) for row in rejected)


def _duplicate(item: Item, drop: Drop, places: list[_Place]) -> Duplicate:
    number, line = divmod(drop.of, _LINES_OF_A_PARTITION)
    block, file, stretch = places[number]
    line = 0 if block == _LAST_BLOCK else stretch * _LINES_OF_A_PARTITION + line
    row = rejected_row(replace(drop, raw=item.raw or _as_text(item)), item)
    return Duplicate(**vars(row), of_file=file, of_line=line, similarity=round(drop.similarity, 3))
