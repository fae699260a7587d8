"""Looks up a column by the name that it has in the user's rows."""

from typing import Any

from beam_fmt.core import jsontext
from beam_fmt.core.batch import Batch


def column_values(batch: Batch, name: str) -> list[Any]:
    """Gives each record's value in a column, or None. `a.b` is a key inside the column `a`."""
    values = [_look_up(record.columns, name) for record in batch.items]
    # A column such as `label` or `instruction` has become part of the record, so ask the row.
    for at in [at for at, value in enumerate(values) if value is None]:
        if row := batch.originals[at]:
            values[at] = _look_up(jsontext.decode(row), name)
    return values


def as_text(value: Any) -> str:
    """Gives a value as text. 7 and "7" come out alike, since a CSV file cannot tell them apart."""
    return value if isinstance(value, str) else jsontext.encode_sorted(value).decode()


def _look_up(row: Any, name: str) -> Any:
    if not isinstance(row, dict):
        return None
    outer, dot, inner = name.partition(".")
    return row.get(name) if name in row or not dot else _look_up(row.get(outer), inner)
