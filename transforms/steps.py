"""The phases of a conversion as transforms: on single rows alone, on blocks in `ProcessBlocks`."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection

from beam_fmt.conversion import Request, composed_steps, row_by_row
from beam_fmt.core.options import Options, refuse_unknown
from beam_fmt.core.problems import UsageError
from beam_fmt.core.step import Step, conceal_drops, notes_of, stream_steps
from beam_fmt.core.tally import Tally
from beam_fmt.formats import find_target
from beam_fmt.model.record import Record
from beam_fmt.steps import custom
from beam_fmt.steps.feature import Context
from transforms import metrics
from transforms.items import Item, as_item, kept_items, rejected_row, to_batch

_ROWS_AT_ONCE = 32
"""Few, since larger batches live long enough to set off the collector of the user's process."""
_MOST_ROWS_AT_ONCE = 256
"""For heavy steps, which fetch all of a batch's images together."""


class RunSteps(beam.PTransform[Any, Any]):
    """Runs transforms such as `Parse()` and `Convert("alpaca")` on `Item`s or bare rows.

    A function from a `Record` to a `Record` may stand among them. The result has `.kept`,
    `.rejected` and `.notes`. Rows are batched inside, and a retry gives the same results.
    """

    def __init__(self, *parts: Any) -> None:
        super().__init__()
        self.parts: list[Request | Step] = [each for part in parts for each in _parts_of(part)]
        self.image_folder = next(filter(None, (getattr(p, "image_folder", "") for p in parts)), "")

    @property
    def target(self) -> str | None:
        """Gives the format that the rows are converted to, if they are."""
        writes = (p.target for p in self.parts if isinstance(p, Request) and p.phase == "write")
        return next(writes, None)

    def expand(self, elements: Any) -> "Results":
        context = Context(find_target(self.target or "messages"), image_folder=self.image_folder)
        steps = row_by_row(composed_steps(self.parts, context))
        weight = max((step.weight for step in steps), default=1)
        size = min(weight * _ROWS_AT_ONCE, _MOST_ROWS_AT_ONCE)
        outputs = (
            elements
            | beam.BatchElements(min_batch_size=size, max_batch_size=size)
            | beam.ParDo(_RunSteps(steps)).with_outputs("rejected", "tallies", main="kept")
        )
        return Results(outputs, steps)


class Results(dict[str, Any]):
    """Holds the outputs of `RunSteps`, by name or as attributes."""

    def __init__(self, outputs: Any, steps: list[Step]) -> None:
        super().__init__(kept=outputs.kept, rejected=outputs.rejected, tallies=outputs.tallies)
        self.kept: PCollection[Item] = outputs.kept
        self.rejected, self._steps = outputs.rejected, steps
        outputs.kept.results = self  # So that `WriteShards` finds the notes of all before it.

    @cached_property
    def notes(self) -> Any:
        """Gives the sentences of the command's summary. They are made only if asked for."""
        assert self.kept.producer
        label = self.kept.producer.full_label
        merged = self["tallies"] | f"{label}/Add up" >> beam.CombineGlobally(_merged)
        steps = self._steps
        return merged | f"{label}/Notes" >> beam.FlatMap(lambda tally: notes_of(steps, tally))


def _parts_of(part: Any) -> list[Request | Step]:
    if isinstance(part, RunSteps):
        return part.parts
    if isinstance(step := getattr(part, "selection", part), Request | Step):
        return [step]
    if not callable(part):
        raise UsageError(f"{part!r} is no step. Give one of ours, or a function of a Record.")
    return [custom.Apply(part)]


def _merged(tallies: Iterable[Tally]) -> Tally:
    total = Tally()
    for tally in tallies:
        total.merge(tally)
    return total


class _RunSteps(beam.DoFn):
    def __init__(self, steps: list[Step]) -> None:
        self._steps = steps

    def start_bundle(self) -> None:
        self._tally = Tally()

    def process(self, elements: list[Any]) -> Iterator[Any]:
        items = [as_item(element) for element in elements]
        given = to_batch(items)
        given.warnings = []
        for batch in stream_steps(self._steps, given):
            metrics.add({"kept": len(batch.items), "rejected": len(batch.drops)})
            conceal_drops(self._steps, batch.drops + given.warnings)
            yield from kept_items(batch, items)
            for drop in batch.drops:
                yield beam.pvalue.TaggedOutput("rejected", rejected_row(drop, items[drop.position]))
        self._tally.merge(counts := Tally(given.tally.counts))
        yield beam.pvalue.TaggedOutput("tallies", counts)

    def finish_bundle(self) -> None:
        for note in notes_of(self._steps, self._tally):
            logging.getLogger("beam_fmt").info(note)


def checked(group: type[Options], options: dict[str, Any]) -> Any:
    """Builds a group of options from keywords, and refuses any that it does not have."""
    refuse_unknown(options, [group])
    return group.pick(options)


class Parse(RunSteps):
    """Reads rows of any format as records. Options: from_, map, role and others of `convert`."""

    def __init__(self, **options: Any) -> None:
        super().__init__(Request("parse", options))


class Edit(RunSteps):
    """Changes or filters records. Options: task, pairs, system, where and others of `convert`."""

    def __init__(self, **options: Any) -> None:
        super().__init__(Request("edit", options))


class KeepIf(RunSteps):
    """Keeps the records for which a function is true. The others are counted as filtered."""

    def __init__(self, function: Callable[[Record], object]) -> None:
        super().__init__(custom.KeepIf(function))


class Validate(RunSteps):
    """Keeps the valid records that `target` can hold. Options: allow_loss, reasoning.

    Fused with a `Convert` that follows it, its target is that of the conversion.
    """

    def __init__(self, target: str | None = None, **options: Any) -> None:
        super().__init__(Request("validate", options, target))


class Clean(RunSteps):
    """Filters and redacts records. Options: filter, redact, language and others of `convert`."""

    def __init__(self, **options: Any) -> None:
        super().__init__(Request("quality", options))


class ResolveImages(RunSteps):
    """Checks the records' media, and rewrites the references as the mode `images` says.

    Images are made to fit `target`. Outside `ProcessBlocks`, copies go to `folder`. They are named
    by content hash, so a retry is harmless. Options: image_root and others of `convert`.
    """

    def __init__(
        self,
        images: str = "check",
        *,
        target: str | None = None,
        folder: str | os.PathLike[str] = "",
        **options: Any,
    ) -> None:
        super().__init__(Request("images", {**options, "images": images}, target))
        self.image_folder = os.fspath(folder)


class CountTokens(RunSteps):
    """Measures records through a model's chat template. Options: max_tokens."""

    def __init__(self, tokenizer: str, **options: Any) -> None:
        super().__init__(Request("tokens", {**options, "tokenizer": tokenizer}))


class SelectRows(RunSteps):
    """Selects from all rows, in `ProcessBlocks`. Options: exclude, sample, shuffle, split, ..."""

    def __init__(self, **options: Any) -> None:
        super().__init__(Request("select", options))


class Convert(RunSteps):
    """Writes records as rows of a format, and rejects those that it cannot hold.

    Options: allow_loss, reasoning.
    """

    def __init__(self, to: str, **options: Any) -> None:
        super().__init__(Request("write", options, to))
