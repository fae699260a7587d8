"""Recognises well-known data sets by their columns, from the entries of `catalogue.toml`."""

import functools
import tomllib
from pathlib import Path

import msgspec

from beam_fmt.core.jsontext import Row
from beam_fmt.formats.layouts.mapping import Mapper
from beam_fmt.formats.layouts.names import Names, Rearrange
from beam_fmt.formats.layouts.votes import VOTE_FIELDS
from beam_fmt.formats.read.lists import LIST_KEYS
from beam_fmt.formats.read.reading import Reading

_SETTLING = {*LIST_KEYS, *VOTE_FIELDS, "chosen", "instruction", "response", "output"}
"""A row that has one of these besides an entry's columns was reworked or mapped by someone."""


class Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Describes the layout of one data set, and of all that have its columns."""

    sets: list[str]
    columns: list[str]
    map: dict[str, str] = {}
    """As in --map. The general rules then read what it leaves."""
    switches: list[str] = []
    """Columns such as `reasoning` that only say on or off, so that no row need be looked into."""


@functools.cache
def entries() -> dict[str, Entry]:
    """Gives the catalogue's entries by name."""
    text = Path(__file__).with_suffix(".toml").read_text("utf-8")
    return msgspec.convert(tomllib.loads(text), dict[str, Entry])


def name_for(names: Names) -> str | None:
    """Gives the name of the first entry whose columns the rows have."""
    for name, entry in entries().items():
        if names.has_all(entry.columns) and not names.first(_SETTLING.difference(entry.columns)):
            return name
    return None


def known_set(names: Names) -> Rearrange | None:
    """Applies the rows' entry, if they have one."""
    name = name_for(names)
    return functools.partial(_apply, name, Mapper(entries()[name].map)) if name else None


def _apply(name: str, mapper: Mapper, row: Row, reading: Reading) -> Row:
    reading.note(name)
    return mapper(row)
