"""What a sample says of the whole input."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import partial
from itertools import islice
from typing import Any

from beam_fmt.api import plain_rows
from beam_fmt.containers import ReadOptions
from beam_fmt.core.batch import Batch
from beam_fmt.core.step import notes_of, run_steps
from beam_fmt.core.tally import EXAMPLES, Tally
from beam_fmt.core.wording import printable
from beam_fmt.formats import FORMATS, find_target
from beam_fmt.formats.layouts.turn_rows import typical_turn
from beam_fmt.formats.shapes.catalogue import shape_of
from beam_fmt.inputs.files import find_files
from beam_fmt.inputs.splits import split_names
from beam_fmt.inspection.advice import advise
from beam_fmt.inspection.checks import (
    FITTING,
    batch_of_records,
    findings,
    fitted,
    steps_for,
    written,
)
from beam_fmt.inspection.columns import Columns
from beam_fmt.inspection.hints import tried_hint
from beam_fmt.inspection.sampling import Portion, take_sample
from beam_fmt.inspection.targets import Trial, Weighted, rounded
from beam_fmt.model.record import Record
from beam_fmt.quality.private import concealed
from beam_fmt.quality.rates import filter_rates
from beam_fmt.quality.redacting import for_display
from beam_fmt.report.transcript import in_turns, kind_of, transcript
from beam_fmt.steps.joining import GatherTurns, joining_stages
from beam_fmt.storage.base import shown_name
from beam_fmt.tokens.preview import model_views

_SHOWN = 3
_PATHS_TRIED = 4
_TRIED_WITH_A_HINT = 50
_TRIED_ON_EACH_TARGET = 100
_PATH_BELOW = re.compile(r"(?!\.\./)[^:/][^:]*")


def survey(inputs: tuple[str, ...], to: str | None, values: Mapping[str, Any]) -> dict[str, Any]:
    """Every count is of the whole input. Unless `exact` is true, it is an estimate."""
    to = to and find_target(to).name
    seen = _Seen(to, values)
    read = ReadOptions.pick(values)
    files = [file for each in find_files(inputs, options=read) for file in each]
    sample = take_sample(files, read)
    for portion in sample.portions:
        seen.add(portion)
    trial = Trial(seen.sound, _TRIED_ON_EACH_TARGET)
    fits = {name: trial.fit(name) for name, each in FORMATS.items() if each.write and seen.sound}
    shown = [(for_display(record), place) for record, place in seen.shown()]
    is_exact = sample.rows_are_counted and seen.rows == round(sample.rows)
    result: dict[str, Any] = {
        "version": 1,
        "inputs": list(map(shown_name, inputs)),
        "splits": list(split_names(files)),
        "to": to,
        "files": len(files),
        "files_opened": sample.files_opened,
        "size": sum(file.size for file in files),
        "rows": round(sample.rows),
        "rows_exact": sample.rows_are_counted,
        "sampled": seen.rows,
        "only_starts": sample.only_starts,
        "exact": is_exact,
        "sound": round(sum(weight for _, weight in seen.sound)),
        **{topic: dict(rounded(weights)) for topic, weights in seen.counts.items()},
        "media_beside_input": seen.media_is_beside(),
        "columns": seen.columns.described(),
        "problems": concealed(seen.problems()),
        "filter_rates": filter_rates(seen.records, seen.places.__getitem__),
        "notes": concealed(seen.notes()),
        "damaged": concealed(sample.damaged),
        "targets_exact": is_exact and trial.tried == len(seen.sound),
        "tried": trial.tried,
        "targets": {
            name: {"rows": fit.tasks.total(), "refused": dict(fit.refused)}
            for name, fit in fits.items()
        },
        "conversations": [concealed(transcript(record)) | place for record, place in shown],
    }
    if to:
        rows = plain_rows(written(batch_of_records([record for record, _ in shown]), to).items)
        result["preview"] = [p | {"row": row} for (_, p), row in zip(shown, rows, strict=True)]
    is_unread = result["sound"] * 2 < result["rows"]
    result["hint"] = concealed(tried_hint(seen.first_rows, values)) if is_unread else None
    if shown and (tokenizer := values.get("tokenizer")):
        record, place = shown[0]
        result["as_model"] = place | {"views": model_views(record, tokenizer, to)}
    result["next"] = advise(result, Trial(seen.sound, len(seen.sound)), values, to)
    return result | {"inputs": list(map(printable, result["inputs"]))}


class _Seen:
    def __init__(self, to: str | None, values: Mapping[str, Any]) -> None:
        self._to = to
        self._reading = steps_for("messages", values, "parse")
        self._tally = Tally()
        self._problems: dict[tuple[str, str], dict[str, Any]] = {}
        self._kinds: dict[tuple[str, str], list[tuple[Record, dict[str, Any]]]] = {}
        self._paths: list[str] = []
        self.rows = 0
        self.records: list[Record] = []
        self.places: list[dict[str, Any]] = []
        self.first_rows: list[bytes] = []
        self.columns = Columns()
        self.sound: Weighted = []
        """Those that `messages` holds."""
        self.counts: dict[str, dict[str, float]] = {
            topic: defaultdict(float)
            for topic in ("formats", "layouts", "shapes", "tasks", "traits")
        }

    def add(self, portion: Portion) -> None:
        batch = portion.batch
        self.rows += len(batch.items) + len(batch.drops)
        self.columns.observe(batch.items, portion.weight)
        self._count("shapes", Counter(filter(None, map(shape_of, batch.items))), portion)
        self.first_rows += islice(batch.originals, _TRIED_WITH_A_HINT - len(self.first_rows))
        for (step,) in joining_stages(self._reading, partial(typical_turn, batch.items[:100])):
            batch = step.within(batch) if isinstance(step, GatherTurns) else step(batch)
        parsed = run_steps(self._reading, batch)
        for topic in ("formats", "layouts"):
            self._count(topic, parsed.tally.counts.get(topic, {}), portion)
        if self._to:
            # In a batch of its own, so that only the target's problems are shown.
            self._note_sound(fitted(batch_of_records(parsed.items), "messages"), portion)
            fitting = fitted(parsed, self._to)
            held = written(fitting, self._to)
        else:
            held = fitting = fitted(parsed, "messages")
            self._note_sound(fitting, portion)
        self._tally.merge(Tally(held.tally.counts))
        self._note_problems(held, portion)
        self._note_examples(fitting, set(held.positions), portion)
        self.records += fitting.items
        self.places += map(portion.place, fitting.positions)

    def _count(self, topic: str, counts: Mapping[str, int], portion: Portion) -> None:
        for name, rows in counts.items():
            self.counts[topic][name] += rows * portion.weight

    def _note_sound(self, batch: Batch, portion: Portion) -> None:
        self.sound += [(record, portion.weight) for record in batch.items]
        for topic in ("tasks", "traits"):
            self._count(topic, batch.tally.counts.get(topic, {}), portion)
        references = (item.reference for record in batch.items for item in record.media)
        paths = (r for r in references if isinstance(r, str) and _PATH_BELOW.fullmatch(r))
        folder = os.path.dirname(portion.file)
        self._paths += [os.path.join(folder, path) for path in islice(paths, _PATHS_TRIED)]

    def _note_examples(self, batch: Batch, held: set[int], portion: Portion) -> None:
        for record, position in zip(batch.items, batch.positions, strict=True):
            alike = self._kinds.setdefault((record.source, kind_of(record.outline)), [])
            if len(alike) < _SHOWN and position in held:
                alike.append((record, portion.place(position)))

    def _note_problems(self, batch: Batch, portion: Portion) -> None:
        for outcome, code, rows, firsts in findings(batch):
            blank = {"code": code, "outcome": outcome, "rows": 0, "examples": []}
            problem = self._problems.setdefault((outcome, code), blank)
            problem["rows"] += rows * portion.weight
            problem["examples"] += [
                portion.place(position) | {"message": message}
                for position, message in firsts[:EXAMPLES]
            ]

    def problems(self) -> list[dict[str, Any]]:
        for problem in self._problems.values():
            known_first = sorted(problem["examples"], key=lambda each: each["line"] is None)
            problem |= {"rows": max(1, round(problem["rows"])), "examples": known_first[:EXAMPLES]}
        return sorted(
            self._problems.values(), key=lambda each: (each["outcome"] != "rejected", -each["rows"])
        )

    def notes(self) -> list[str]:
        """Gives the notes that converting the sampled rows would have."""
        fitting = steps_for(self._to or "messages", {}, *FITTING, "write")
        return notes_of([*self._reading, *fitting], self._tally)

    def media_is_beside(self) -> bool:
        """Whether most relative references lead to a file, which is not opened."""
        return 2 * sum(map(os.path.isfile, self._paths)) > len(self._paths)

    def shown(self) -> list[tuple[Record, dict[str, Any]]]:
        return in_turns(self._kinds.values())[:_SHOWN]
