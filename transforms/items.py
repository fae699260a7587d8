"""The elements of a user's own pipeline, and their way into a batch and out again."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from beam_fmt.api import Rejected, batch_of, plain_rows
from beam_fmt.core.batch import Batch, Drop, Origin
from beam_fmt.model.outline import changed
from beam_fmt.model.record import Record


@dataclass(frozen=True)
class Item:
    """An item is a row (a dict) or a `Record`, with where it came from."""

    value: Any
    file: str = ""
    line: int = 0
    position: int = 0
    """Rises with input order. 0 if the row was not read by `ReadRows`."""
    raw: bytes = b""
    warnings: tuple[tuple[str, str], ...] = ()
    """The code and message of each warning that a transform has had about it."""


def as_item(element: Any) -> Item:
    """Gives an element as an item. A bare row has no file and no line."""
    return element if isinstance(element, Item) else Item(element)


def to_batch(items: Sequence[Item]) -> Batch:
    """Makes a batch of copies, whose positions are indexes into `items`."""
    if isinstance(items[0].value, Record):
        # The user's own step may have made or edited a record, so its outline is taken afresh.
        records = [changed(item.value) for item in items]
        batch = Batch(records, range(len(items)), [], [item.raw for item in items])
    else:
        batch = batch_of([item.value for item in items], range(len(items)))
    batch.origins = [Origin(items[index].file) for index in batch.positions]
    return batch


def kept_items(batch: Batch, items: Sequence[Item]) -> Iterator[Item]:
    """Yields a batch's results as items, each with the place of the one that it came from."""
    is_rows = batch.items and not isinstance(batch.items[0], Record)
    values = plain_rows(batch.items) if is_rows else batch.items
    warned = defaultdict(list)
    for warning in batch.warnings or ():
        warned[warning.position].append((warning.code, warning.message))
    for at, (index, value) in enumerate(zip(batch.positions, values, strict=True)):
        item = items[index]
        warnings = item.warnings
        if index in warned:  # `Convert` finds again what `Validate` has found.
            warnings = tuple(dict([*warnings, *warned[index]]).items())
        raw = item.raw or batch.originals[at]
        yield Item(value, item.file, item.line, item.position, raw, warnings)


def rejected_row(drop: Drop, item: Item) -> Rejected:
    """Describes a dropped item for the `rejected` output."""
    raw = (item.raw or drop.raw).decode(errors="backslashreplace").rstrip("\r\n")
    return Rejected(item.line, drop.code, drop.message, raw, item.file, drop.outcome)
