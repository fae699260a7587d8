"""Rows that only EasyDistill has."""

from collections.abc import Set

from beam_fmt.formats.read_lists import Reader


def distilled_reader(keys: Set[str]) -> Reader | None:
    """The reader for rows with these keys, unless an ordinary format covers them."""
    return None
