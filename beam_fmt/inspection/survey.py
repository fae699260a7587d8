"""What a sample says of the whole input, and what there is to say of one row."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import islice, zip_longest
from typing import Any

from beam_fmt.api import plain_rows
from beam_fmt.batch import Batch, run_steps
from beam_fmt.containers import ReadOptions
from beam_fmt.distill.shapes import shape_of
from beam_fmt.formats import FORMATS, find_target
from beam_fmt.inspection.advice import advise
from beam_fmt.inspection.checks import (
    batch_of_records,
    findings,
    fitting_steps,
    reading_steps,
    written,
)
from beam_fmt.inspection.columns import Columns
from beam_fmt.inspection.lines import one_file, rows_on_line
from beam_fmt.inspection.sampling import Portion, take_sample
from beam_fmt.inspection.targets import Trial, Weighted, rounded
from beam_fmt.record import Record
from beam_fmt.report.transcript import kind_of, transcript
from beam_fmt.tally import EXAMPLES
from beam_fmt.work.drops import printable
from beam_fmt.work.inputs import find_files

_SHOWN = 3
_PATHS_TRIED = 4
_TRIED_ON_EACH_TARGET = 100
_LONGEST_OF_ONE_ROW = 4000


def survey(inputs: tuple[str, ...], to: str | None, values: Mapping[str, Any]) -> dict[str, Any]:
    """Every count is of the whole input. Unless `exact` is true, it is an estimate."""
    to = to and find_target(to).name
    seen = _Seen(to, values)
    files = [file for each in find_files(inputs) for file in each]
    sample = take_sample(files, ReadOptions.pick(values))
    for portion in sample.portions:
        seen.add(portion)
    trial = Trial(seen.sound, _TRIED_ON_EACH_TARGET)
    fits = {name: trial.fit(name) for name, each in FORMATS.items() if each.write and seen.sound}
    shown = seen.shown()
    is_exact = sample.rows_are_counted and seen.rows == round(sample.rows)
    result = {
        "version": 1,
        "inputs": list(inputs),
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
        "problems": seen.problems(),
        "damaged": sample.damaged,
        "targets_exact": is_exact and trial.tried == len(seen.sound),
        "tried": trial.tried,
        "targets": {
            name: {"rows": fit.tasks.total(), "refused": dict(fit.refused)}
            for name, fit in fits.items()
        },
        "conversations": [transcript(record) | place for record, place in shown],
    }
    if to:
        rows = plain_rows(written(batch_of_records([record for record, _ in shown]), to).items)
        result["preview"] = [p | {"row": row} for (_, p), row in zip(shown, rows, strict=True)]
    result["next"] = advise(result, Trial(seen.sound, len(seen.sound)), values, to)
    return result | {"inputs": list(map(printable, inputs))}


class _Seen:
    def __init__(self, to: str | None, values: Mapping[str, Any]) -> None:
        self._to = to
        self._reading = reading_steps(values)
        self._problems: dict[tuple[str, str], dict[str, Any]] = {}
        self._kinds: dict[tuple[str, str], list[tuple[Record, dict[str, Any]]]] = {}
        self._paths: list[str] = []
        self.rows = 0
        self.columns = Columns()
        self.sound: Weighted = []
        """Those that `messages` holds."""
        self.counts: dict[str, dict[str, float]] = {
            topic: defaultdict(float) for topic in ("formats", "shapes", "tasks", "traits")
        }

    def add(self, portion: Portion) -> None:
        batch, weight = portion.batch, portion.weight
        self.rows += len(batch.items) + len(batch.drops)
        self.columns.observe(batch.items, weight)
        shapes = Counter(filter(None, map(shape_of, batch.items)))
        parsed = run_steps(self._reading, batch)
        general = batch_of_records(parsed.items) if self._to else parsed
        sound = fitted = run_steps(fitting_steps("messages", {}), general)
        self.sound += [(record, weight) for record in sound.items]
        for topic, counts in self.counts.items():
            tally = (parsed if topic == "formats" else sound).tally
            for name, rows in (
                shapes if topic == "shapes" else tally.counts.get(topic, {})
            ).items():
                counts[name] += rows * weight
        references = (item.reference for record in sound.items for item in record.media)
        relative = (
            r for r in references if isinstance(r, str) and re.match(r"(?!\.\./)[^:/][^:]*$", r)
        )
        folder = os.path.dirname(portion.file)
        self._paths += [os.path.join(folder, path) for path in islice(relative, _PATHS_TRIED)]
        held = set(fitted.positions)
        if self._to:
            fitted = run_steps(fitting_steps(self._to, {}), parsed)
            held = set(written(fitted, self._to).positions)
        self._note_problems(fitted, portion)
        for record, position in zip(fitted.items, fitted.positions, strict=True):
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

    def media_is_beside(self) -> bool:
        """Whether most relative references lead to a file, which is not opened."""
        return 2 * sum(map(os.path.isfile, self._paths)) > len(self._paths)

    def shown(self) -> list[tuple[Record, dict[str, Any]]]:
        """One of each kind, before a second of any."""
        return [each for rank in zip_longest(*self._kinds.values()) for each in rank if each][
            :_SHOWN
        ]


def survey_line(
    inputs: tuple[str, ...], line: int, to: str | None, values: Mapping[str, Any]
) -> dict[str, Any]:
    """The row that starts on a line; or the rows, where JSON objects touch."""
    target, reading = find_target(to or "messages").name, reading_steps(values)
    file, name = one_file(inputs)
    rows = []
    for batch in rows_on_line(file, name, line, ReadOptions.pick(values)):
        raw = batch.drops[0].raw if batch.drops else batch.originals[0]
        shape = shape_of(batch.items[0]) if batch.items else None
        parsed = run_steps(reading, batch)
        shown = [transcript(record, longest=_LONGEST_OF_ONE_ROW) for record in parsed.items]
        converted = written(run_steps(fitting_steps(target, {}), parsed), target)
        row = {
            "raw": raw.decode(errors="backslashreplace").rstrip("\r\n"),
            "shape": shape,
            "problems": [
                {"code": code, "outcome": outcome, "message": firsts[0][1]}
                for outcome, code, _, firsts in findings(converted)
            ],
            "conversation": next(iter(shown), None),
        }
        rows.append(row | {"row": next(iter(plain_rows(converted.items)), None)} if to else row)
    return {"version": 1, "file": printable(name), "line": line, "to": to and target, "rows": rows}
