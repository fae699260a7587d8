"""Writes records as a target's rows."""

from collections.abc import Collection, Iterable
from itertools import chain
from operator import attrgetter

from beam_fmt.core.batch import Batch
from beam_fmt.core.jsontext import Row
from beam_fmt.core.step import Step
from beam_fmt.core.tally import MOST_NAMES, Tally
from beam_fmt.core.wording import listed
from beam_fmt.formats import Format, find_target
from beam_fmt.formats.layouts.prompts import joins_prompt
from beam_fmt.model.record import Record


class Write(Step):
    """Writes each record as a row of the target. They must have passed `Validate` for it."""

    ends_pass = True

    def __init__(self, target: str) -> None:
        self.target, self.fast_path = find_target(target).name, find_target(target).fast_path

    def __call__(self, batch: Batch) -> Batch:
        target = find_target(self.target)
        assert target.write
        write = target.write
        both = batch.map(lambda record: (record, write(record)))
        records: list[Record] = [record for record, _ in both.items]
        written = both.with_items([row for _, row in both.items])
        columns = list(map(attrgetter("columns"), records))
        dropped: list[str] = []
        if target.carry is None:
            dropped += (name for name in chain.from_iterable(columns) if name not in target.takes)
        elif names := set(chain.from_iterable(columns)):
            if any(name == "label" or _is_reserved(name, target) for name in names):
                columns = [_with_reserved_moved(r, target, batch.tally) for r in records]
            carried = columns if target.carry is dict else [c and target.carry(c) for c in columns]
            for row, extra in zip(written.items, carried, strict=True):
                row |= extra
        for record in records if "turn-keys" not in target.holds else ():
            if "turn-keys" in record.outline.traits:
                keys = {key for turn in record.all_turns for key in turn.extra or ()}
                dropped += (f"{key} (in turns)" for key in keys - target.takes)
        batch.tally.note_names("columns-dropped", dropped)
        return written

    def notes(self, tally: Tally) -> Iterable[str]:
        if names := tally.counts.get("columns-dropped"):
            yield f"Left out, as {self.target} has no room for them: the columns {_named(names)}."
        if names := tally.counts.get("columns-moved"):
            yield (
                f"These columns would mean something else in {self.target}, so they moved under"
                f" `metadata`: {_named(names)}."
            )


def _is_reserved(name: str, target: Format) -> bool:
    """Tells whether a reader of the target would give this column a meaning, in any case."""
    if target.family in ("instruction", "query") and joins_prompt(name, target.name == "alpaca"):
        return True
    return name in target.reserved or name.lower() in target.reserved


def _with_reserved_moved(record: Record, target: Format, tally: Tally) -> Row:
    columns = record.columns
    clashing = {name for name in columns if _is_reserved(name, target)}
    if record.label is not None and "label" in columns:
        clashing.add("label")
    if not clashing or target.carry is not dict:
        return columns
    tally.note_names("columns-moved", clashing)
    metadata = columns.get("metadata")
    if isinstance(metadata, dict) and clashing.isdisjoint(metadata):
        moved = dict(metadata)
    else:
        moved = {} if metadata is None else {"metadata": metadata}
    moved |= {name: value for name, value in columns.items() if name in clashing}
    return {**{k: v for k, v in columns.items() if k not in clashing}, "metadata": moved}


def _named(names: Collection[str]) -> str:
    return listed(sorted(names)) + (", at least" if len(names) >= MOST_NAMES else "")
