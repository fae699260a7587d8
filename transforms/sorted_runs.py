"""An external sort: rows wait in sorted runs, so that their text never enters Beam's shuffle."""

import uuid
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from beam_fmt.storage import Store

SortKey = tuple[int, str, int]
"""A row's position, file and line."""
Entry = tuple[int, str, int, tuple[tuple[str, str], ...], bytes]
"""A row's sort key, warnings and text. Entries sort into the order of the output."""

_decode_entries = msgspec.msgpack.Decoder(list[Entry]).decode


class Run(NamedTuple):
    """A run is some sorted entries of one group, with where they are stored."""

    first: SortKey
    last: SortKey
    path: str
    offset: int
    length: int


def store_runs(store: Store, folder: str, groups: dict[int, list[Entry]]) -> list[tuple[int, Run]]:
    """Stores the groups in one new file. A failed attempt leaves a file that no run names."""
    path, runs = f"{folder}/{uuid.uuid4().hex}", []
    with store.create(path) as file:
        for group, entries in groups.items():
            entries.sort()
            offset = file.tell()
            file.write(msgspec.msgpack.encode(entries))
            first, last = entries[0][:3], entries[-1][:3]
            runs.append((group, Run(first, last, path, offset, file.tell() - offset)))
    return runs


def merge_runs(store: Store, runs: Iterable[Run]) -> Iterator[Entry]:
    """Yields one group's entries in order. Only runs that overlap are held together."""
    held: list[Entry] = []
    reach: SortKey = (0, "", 0)
    for run in sorted(runs):
        if run.first > reach:
            yield from sorted(held)
            held = []
        reach = max(reach, run.last)
        (data,) = store.read_ranges(run.path, [(run.offset, run.length)])
        held += _decode_entries(data)
    yield from sorted(held)
