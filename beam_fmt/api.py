"""Converting rows in this process, without Beam."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import msgspec

from beam_fmt.conversion import ROW_PHASES, conversion_steps, features_of, row_by_row
from beam_fmt.core import jsontext
from beam_fmt.core.batch import Batch, Drop, Origin
from beam_fmt.core.decoding import decode_rows
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import refuse_unknown
from beam_fmt.core.plain_values import json_line
from beam_fmt.core.problems import PROBLEMS, Outcome, Problem, UsageError
from beam_fmt.core.step import conceal_drops, notes_of, run_steps
from beam_fmt.core.tally import Tally
from beam_fmt.formats import find_target
from beam_fmt.inputs.tables import rows_of
from beam_fmt.model.record import Record
from beam_fmt.steps.custom import OwnFilter
from beam_fmt.steps.feature import Context

GivenRow = Mapping[str, Any] | str | bytes
"""A mapping, whose values may be NumPy's or pandas', or a row's JSON text."""

_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Rejected:
    """Describes a row that was not kept, or a warning about one that was."""

    line: int
    """Its number, from 1."""
    code: str
    message: str
    raw: str
    file: str = ""
    outcome: Outcome = "rejected"


def convert_row(row: GivenRow, to: str, **options: Any) -> Row:
    """Converts one row to the format `to`. Raises a `Problem` if it is not kept.

    The options are those of `beam-fmt convert` that look at one row at a time.
    """
    if options.get("pairs") == "unpair" or options.get("row_per_answer"):
        raise UsageError("These options make several rows of one. Use convert_rows.")
    converted: Row
    (converted,) = convert_rows([row], to, **options)
    return converted


def convert_rows(
    rows: Iterable[GivenRow],
    to: str,
    *,
    rejected: list[Rejected] | None = None,
    warnings: list[Rejected] | None = None,
    notes: list[str] | None = None,
    **options: Any,
) -> Iterator[Row]:
    """Converts rows as they come. Those not kept are added to `rejected`; without it, they raise.

    `rows` may be a pandas, Polars or Arrow table.
    `warnings` gets each warning. Once the rows are used up, `notes` gets the sentences that the
    command's summary would have, such as which columns were left out.
    """
    refuse_unknown(options, features_of(ROW_PHASES))
    steps = row_by_row(conversion_steps(Context(find_target(to), values=options), ROW_PHASES))
    remaining, tally = rows_of(rows), Tally()

    def converted() -> Iterator[Row]:
        done = 0
        while some := list(islice(remaining, _ROWS_AT_ONCE)):
            batch = batch_of(some, range(done + 1, done + len(some) + 1))
            batch.tally, batch.warnings, done = tally, [], done + len(some)
            batch = run_steps(steps, batch)
            conceal_drops(steps, batch.drops + (batch.warnings or []))
            if warnings is not None:
                warnings.extend(_as_rejected(batch.warnings or []))
            yield from _kept_rows(batch, rejected)
        if notes is not None:
            notes.extend(notes_of(steps, tally))

    return converted()


def read_record(row: GivenRow, **options: Any) -> Record:
    """Reads the conversation in a row of any format. No rule is checked."""
    refuse_unknown(options, features_of(["parse"]))
    steps = conversion_steps(Context(find_target("messages"), values=options), ["parse"])
    batch = run_steps(steps, batch_of([row], [1]))
    for drop in batch.drops:
        raise PROBLEMS[drop.code](drop.message)
    record: Record = batch.items[0]
    return record


def _kept_rows(batch: Batch, rejected: list[Rejected] | None) -> Iterator[Row]:
    lost, rows = _as_rejected(batch.drops), plain_rows(batch.items)
    if rejected is not None:
        rejected += lost
    elif lost:
        yield from rows[: sum(position < lost[0].line for position in batch.positions)]
        error = PROBLEMS.get(lost[0].code, OwnFilter)(lost[0].message)
        error.add_note(f"{lost[0].code}, in row {lost[0].line}")
        raise error
    yield from rows


def _as_rejected(drops: list[Drop]) -> list[Rejected]:
    return [
        Rejected(
            d.position, d.code, d.message, d.raw.decode(errors="backslashreplace"), "", d.outcome
        )
        for d in sorted(drops, key=lambda drop: drop.position)
    ]


def batch_of(rows: Sequence[Any], positions: Sequence[int]) -> Batch:
    """Copies the caller's rows, which are never altered, and checks them as if read from a file."""
    texts = list(map(json_line, rows))
    items = decode_rows(texts)
    batch = Batch(items, positions, [Origin("")] * len(texts), texts)
    return batch.drop({at: item for at, item in enumerate(items) if isinstance(item, Problem)})


def plain_rows(rows: list[Any]) -> list[Row]:
    """Gives a writer's rows as dicts and lists."""
    plain: list[Row] = msgspec.to_builtins(rows, builtin_types=[jsontext.SpelledFloat])
    return plain
