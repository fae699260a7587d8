"""EasyDistill's stages, with those that call a model, as a transform on single rows."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import apache_beam as beam
import numpy as np
import xxhash

from beam_fmt.api import Rejected
from beam_fmt.chat.options import ModelOptions
from beam_fmt.core import jsontext
from beam_fmt.core.batch import Batch
from beam_fmt.core.disk_map import DiskMap, key_of
from beam_fmt.core.problems import UsageError
from beam_fmt.core.step import stream_steps
from beam_fmt.core.streaming import Stream, Streaming
from beam_fmt.core.tally import Tally
from beam_fmt.distill.stage import Stage, StageContext
from beam_fmt.model.record import Record
from beam_fmt.storage.destination import HIDDEN
from transforms import metrics
from transforms.items import Item, as_item, kept_items, rejected_row, to_batch
from transforms.steps import Results, checked

_ROWS_AT_ONCE = 256


class Distill(beam.PTransform[Any, Any]):
    """Runs a stage of `beam-fmt distill`, such as "generate", on `Item`s or bare rows.

    `params` are the stage's. The options are those for calling a model: base_url, model, cache,
    concurrency and the others. The result has `.kept`, `.rejected` and `.notes`.

    All the rows go to one worker, in the order of their positions, so the limits hold for the whole
    transform. A retry finds the replies in `cache`, which on a cluster should be in a bucket.
    """

    def __init__(self, stage: str, params: Mapping[str, Any] | None = None, **options: Any) -> None:
        from beam_fmt.distill.stages import find_stage  # Other jobs need none of the stages.

        super().__init__(f"Distill({stage})")
        server = checked(ModelOptions, options).located()
        self.stage = find_stage(stage).of(params or {}, StageContext(server=server))
        if len(self.stage.steps()) > 1:
            raise UsageError(
                f"With these parameters {stage} selects among all rows, which only a job does. Use"
                " pipelines.distill, or leave out dedup_key and the top selection, or set"
                " resample=False."
            )
        if isinstance(self.stage, Streaming):
            server.address()

    def expand(self, elements: Any) -> Results:
        outputs = (
            elements
            | "Key" >> beam.Map(lambda row: (0, as_item(row))).with_output_types(tuple[int, Any])
            | beam.GroupByKey()
            | beam.ParDo(_RunStage(self.stage)).with_outputs("rejected", "tallies", main="kept")
        )
        return Results(outputs, [self.stage])


class _RunStage(beam.DoFn):
    def __init__(self, stage: Stage[Any]) -> None:
        self._stage, self._lasting = stage, os.path.abspath(HIDDEN)

    def process(self, group: tuple[int, Iterable[Item]]) -> Iterator[Any]:
        stage, tally = self._stage, Tally()
        with contextlib.closing(_Rows(tally)) as rows, ThreadPoolExecutor(1) as thread:
            for rejected in rows.add(group[1]):
                yield beam.pvalue.TaggedOutput("rejected", rejected)
            if isinstance(stage, Streaming):
                results = stage.over(Stream(rows.batches, rows.count, tally, self._lasting))
            else:
                results = (
                    part for batch in rows.batches() for part in stream_steps([stage], batch)
                )
            # The stage runs an event loop, and in a notebook this thread already has one.
            while batch := thread.submit(next, results, None).result():
                metrics.add({"kept": len(batch.items), "rejected": len(batch.drops)})
                yield from kept_items(batch, rows.items)
                for drop in batch.drops:
                    row = rejected_row(drop, rows.items[drop.position])
                    yield beam.pvalue.TaggedOutput("rejected", row)
        yield beam.pvalue.TaggedOutput("tallies", Tally(tally.counts))


class _Rows:
    """Keeps items on disk, in an order that does not depend on how they arrived."""

    def __init__(self, tally: Tally) -> None:
        self.count = 0
        self.items: list[Item] = []
        """Those of the batch that was read last."""
        self._stored, self._tally = DiskMap(), tally

    def add(self, items: Iterable[Item]) -> Iterator[Rejected]:
        """Stores the items, and yields those that are no rows."""
        for item in items:
            if isinstance(item.value, Record):
                raise UsageError("Distill takes rows, not records. Put it before Parse.")
            batch = to_batch([item])
            yield from (rejected_row(drop, item) for drop in batch.drops)
            for row in batch.items:
                text = jsontext.encode(row)
                key = key_of(item.position, xxhash.xxh3_64_intdigest(text), self.count)
                raw = item.raw.decode("latin-1")
                self._stored[key] = row, item.file, item.line, item.position, raw, item.warnings
                self.count += 1

    def batches(self) -> Iterator[Batch]:
        stored, done = self._stored.values(), 0
        while some := list(islice(stored, _ROWS_AT_ONCE)):
            self.items = [
                Item(row, file, line, position, raw.encode("latin-1"), tuple(map(tuple, warnings)))
                for row, file, line, position, raw, warnings in some
            ]
            batch = to_batch(self.items)
            batch.tally, batch.warnings = self._tally, []
            yield batch.with_key("index", np.arange(len(some)) + done)
            done += len(some)

    def close(self) -> None:
        self._stored.close()
