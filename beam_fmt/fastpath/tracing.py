"""Tracing runs the steps on a skeleton, to see whether one result holds for all its rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from beam_fmt.core import jsontext
from beam_fmt.core.batch import Batch, Origin
from beam_fmt.core.decoding import decode_row, is_error_entry
from beam_fmt.core.step import Keying, Screening, Step
from beam_fmt.core.tally import Tally
from beam_fmt.fastpath.opaque import Trace, ValueNeeded
from beam_fmt.fastpath.template import Template

ROW = ""
"""The name of the output row's template. The others are named by the key that they are for, or
by the number of their `Screening` step."""


@dataclass(eq=False)
class Traced:
    """Says what the steps do with each row of one skeleton."""

    templates: dict[str | int, Template]
    record: Any
    """What `Keying` steps see of it."""
    example: Any
    """The result for one real row."""
    counts: bytes
    """What each row adds to the tally, as MessagePack."""
    warns: bool
    conditions: list[tuple[int, int, bool]]
    """Pairs of slots, and whether their values must be equal."""


@dataclass
class _Result:
    row: Any = None
    record: Any = None
    tally: Tally = field(default_factory=Tally)
    texts: dict[str | int, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Tracer:
    """Traces the steps of one pass. `writes` says whether the rows themselves are stored."""

    steps: Sequence[Step]
    writes: bool

    def trace(
        self, skeleton: Callable[[Trace], Any], line: bytes, values: list[bytes], origin: Origin
    ) -> Traced | None:
        """Gives the skeleton's templates, if they also give what the steps make of `line`."""
        row, trace = decode_row(line), Trace(values)
        if not isinstance(row, dict) or is_error_entry(row):
            return None
        try:
            real = self._run(row, origin, Trace())
            general = real and self._run(skeleton(trace), origin, trace)
        except (Exception, ValueNeeded):  # A real fault shows when the row itself is converted.
            return None
        if not (real and general) or trace.was_refused or general.tally != real.tally:
            return None
        templates = {name: Template(text) for name, text in general.texts.items()}
        if {name: template.filled(values) for name, template in templates.items()} != real.texts:
            return None
        conditions = [(*slots, is_equal) for slots, is_equal in trace.compared.items()]
        trace.values = ()  # The opaque values that `general.record` holds would keep them alive.
        counts, warns = (
            msgspec.msgpack.encode(replace(real.tally, samples={})),
            bool(real.tally.samples),
        )
        return Traced(templates, general.record, real.row, counts, warns, conditions)

    def _run(self, row: Any, origin: Origin, trace: Trace) -> _Result | None:
        """Gives None unless one row comes out, with at most warnings to report."""
        result = _Result()
        batch = Batch([row], [0], [origin], [b""], tally=result.tally)
        for number, step in enumerate(self.steps):
            if isinstance(step, Screening):
                trace.is_writing = True
                result.texts[number] = step.excerpt(*batch.items)
                trace.is_writing = False
            if isinstance(step, Keying):
                (result.record,) = batch.items
                continue
            batch = step.trace(batch)
            topics = {topic.partition(":")[0] for topic in batch.tally.samples}
            if len(batch.items) != 1 or not topics <= {"warning", "row"}:
                return None
        (result.row,) = batch.items
        trace.is_writing = True
        for step in self.steps:
            if isinstance(step, Keying) and (text := step.excerpt(result.record)):
                result.texts[step.key] = text
        if self.writes:
            result.texts[ROW] = jsontext.encode_lines(batch.items)
        return result
