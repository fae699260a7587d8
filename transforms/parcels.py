"""Rows wait in storage while Beam groups them, so that their text never enters the shuffle."""

import uuid
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from beam_fmt.storage import Store

Place = tuple[int, str, int]
"""A row's position, file and line."""
Entry = tuple[int, str, int, bytes]
"""A row's place and its text. Entries sort into the order of the output."""

_decode_entries = msgspec.msgpack.Decoder(list[Entry]).decode


class Parcel(NamedTuple):
    """Some sorted entries of one group, and where they are stored."""

    first: Place
    last: Place
    path: str
    offset: int
    length: int


def pack(store: Store, folder: str, groups: dict[int, list[Entry]]) -> list[tuple[int, Parcel]]:
    """Store the groups in one new file. A failed attempt leaves a file that no parcel names."""
    path, parcels = f"{folder}/{uuid.uuid4().hex}", []
    with store.create(path) as file:
        for group, entries in groups.items():
            entries.sort()
            offset = file.tell()
            file.write(msgspec.msgpack.encode(entries))
            first, last = entries[0][:3], entries[-1][:3]
            parcels.append((group, Parcel(first, last, path, offset, file.tell() - offset)))
    return parcels


def unpack(store: Store, parcels: Iterable[Parcel]) -> Iterator[Entry]:
    """One group's entries in order. Only parcels that overlap are held together."""
    held: list[Entry] = []
    reach: Place = (0, "", 0)
    for parcel in sorted(parcels):
        if parcel.first > reach:
            yield from sorted(held)
            held = []
        reach = max(reach, parcel.last)
        (data,) = store.read_ranges(parcel.path, [(parcel.offset, parcel.length)])
        held += _decode_entries(data)
    yield from sorted(held)
