"""Describes one row in full, for `inspect --line`."""

from collections.abc import Mapping
from typing import Any

from beam_fmt.api import plain_rows
from beam_fmt.containers import ReadOptions
from beam_fmt.core.step import run_steps
from beam_fmt.core.wording import printable
from beam_fmt.formats import find_target
from beam_fmt.formats.shapes.catalogue import shape_of
from beam_fmt.inspection.checks import findings, fitted, steps_for, written
from beam_fmt.inspection.lines import one_file, rows_on_line
from beam_fmt.report.transcript import transcript
from beam_fmt.tokens.preview import model_views

_LONGEST_TEXT = 4000


def survey_line(
    inputs: tuple[str, ...], line: int, to: str | None, values: Mapping[str, Any]
) -> dict[str, Any]:
    """Describes the row that starts on a line, or the rows if JSON objects touch there."""
    target, reading = find_target(to or "messages").name, steps_for("messages", values, "parse")
    file, name = one_file(inputs)
    rows = []
    for batch in rows_on_line(file, name, line, ReadOptions.pick(values)):
        raw = batch.drops[0].raw if batch.drops else batch.originals[0]
        shape = shape_of(batch.items[0]) if batch.items else None
        parsed = run_steps(reading, batch)
        shown = [transcript(record, longest=_LONGEST_TEXT) for record in parsed.items]
        fitting = fitted(parsed, target)
        converted = written(fitting, target)
        row = {
            "raw": raw.decode(errors="backslashreplace").rstrip("\r\n"),
            "shape": shape,
            "problems": [
                {"code": code, "outcome": outcome, "message": firsts[0][1]}
                for outcome, code, _, firsts in findings(converted)
            ],
            "conversation": next(iter(shown), None),
        }
        if fitting.items and (tokenizer := values.get("tokenizer")):
            row["as_model"] = {"views": model_views(fitting.items[0], tokenizer, to)}
        rows.append(row | {"row": next(iter(plain_rows(converted.items)), None)} if to else row)
    return {"version": 1, "file": printable(name), "line": line, "to": to and target, "rows": rows}
