"""report.json, and the other files that stand beside the data."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from beam_fmt.core.step import notes_of
from beam_fmt.core.streaming import USAGE, Streaming
from beam_fmt.core.wording import clipped, many
from beam_fmt.formats import find_target
from beam_fmt.quality.private import concealed
from beam_fmt.quality.rates import filter_rates
from beam_fmt.report.card import card_files
from beam_fmt.report.examples import Examples
from beam_fmt.report.lengths import by_number, character_lengths, token_lengths
from beam_fmt.report.loader_notes import loader_notes
from beam_fmt.report.page import render_page
from beam_fmt.report.quoting import Quoter, shortened
from beam_fmt.report.run import SIMILARITY, RunSummary
from beam_fmt.storage.base import as_typed
from beam_fmt.storage.destination import FOLDERS
from beam_fmt.tokens.counting import TOKENS
from beam_fmt.version import VERSION

Report = dict[str, Any]

REPORT_VERSION = 1
PAGE = "report.html"

_LONGEST_NOTE = 2000
_ROWS_OF_A_LARGE_RUN = 20_000
_REPORTED_ELSEWHERE = ("formats", "warnings", *FOLDERS, TOKENS, USAGE)


def build_report(run: RunSummary) -> Report:
    """Returns what report.json says, except for the list of files, which the commit adds."""
    run = dataclasses.replace(run, tally=Quoter(run).tally())
    counts = run.tally.counts
    problems = sorted(_problems(run), key=lambda each: (-each["rows"], each["code"]))
    tokens = token_lengths(run)
    callers = (step for step in run.steps if isinstance(step, Streaming))
    usage = [entry for step in callers for entry in step.usage(run.tally)]
    report = {
        "version": REPORT_VERSION,
        "tool": "beam-fmt",
        "tool_version": VERSION,
        "run": run.run_id,
        "command": run.command,
        "failure": run.failure,
        "counts": run.counts,
        "by_format": dict(sorted(counts.get("formats", {}).items())),
        "by_code": {problem["code"]: problem["rows"] for problem in problems},
        "by_file": run.by_file,
        **({"by_source": run.by_source} if run.by_source else {}),
        "problems": concealed(problems),
        "filter_rates": _filter_rates(run),
        "damaged": concealed(_unread(run, intact=False)),
        "unsupported": _unread(run, intact=True),
        "notes": [clipped(note, _LONGEST_NOTE) for note in dict.fromkeys(_notes(run, tokens))],
        "statistics": {
            topic: dict(sorted(names.items()))
            for topic, names in sorted(counts.items())
            if topic not in _REPORTED_ELSEWHERE and not topic.startswith(SIMILARITY)
        },
        "characters": character_lengths(run),
        "tokens": tokens,
        **({"usage": usage} if usage else {}),
        "settings": run.settings,
        "shards": run.shards,
    }
    return dict(as_typed(report))


def companions(run: RunSummary, report: Report) -> dict[str, bytes]:
    """Returns by name the files that describe the run and its output."""
    cards = card_files(run) if run.shards else {}
    return {**cards, PAGE: render_page(run, report)}


def _unread(run: RunSummary, *, intact: bool) -> list[dict[str, str]]:
    files = (each for each in run.damaged if each.is_intact == intact)
    return [{"file": each.file, "message": shortened(each.message)} for each in files]


def _problems(run: RunSummary) -> Iterator[dict[str, Any]]:
    counts, examples = run.tally.counts, Examples(run)
    for outcome in (*FOLDERS, "warning"):
        for code, rows in counts.get("warnings" if outcome == "warning" else outcome, {}).items():
            shown = examples.of_problem(outcome, code)
            problem = {"code": code, "outcome": outcome, "rows": rows, "examples": shown}
            similar = by_number(run.tally, f"{SIMILARITY}{code}")
            if min(similar, default=100) < 100:
                problem["similarities"] = _similarities(similar)
            yield problem


def _similarities(rows: dict[int, int]) -> list[dict[str, float]]:
    """Counts matches in ranges of five percent, and those of 100% apart."""
    return [
        {
            "from": start / 100,
            "to": min(start + 4, 100) / 100,
            "rows": sum(rows.get(percent, 0) for percent in range(start, start + 5)),
        }
        for start in range(min(rows) // 5 * 5, 101, 5)
    ]


def _filter_rates(run: RunSummary) -> dict[str, Any]:
    """The other cores are idle meanwhile, so a large run tries less text."""
    placed, place = run.sample.records, Examples(run).place
    records, is_large = [each for _, each in placed], run.counts["read"] > _ROWS_OF_A_LARGE_RUN
    return filter_rates(records, lambda index: place(placed[index][0]), quick=is_large)


def _notes(run: RunSummary, tokens: dict[str, Any] | None) -> Iterator[str]:
    yield from run.notes
    yield from notes_of((step for step in run.steps if step.only_input is None), run.tally)
    if tokens and tokens["over_context"]:
        yield (
            f"The model takes {tokens['context']:,} tokens, too few for"
            f" {many(tokens['over_context'])}. Filter with --max-tokens {tokens['context']}."
        )
    if run.shards:
        yield from loader_notes(run)
    if run.target is None or run.failure:
        return
    target, rows = find_target(run.target), run.counts["written"]
    fewest, most = target.row_limits
    if rows < fewest:
        yield f"{target.name} takes no fewer than {fewest} rows. Add more before you upload."
    if most and rows > most:
        yield f"{target.name} takes at most {most:,} rows in a run. Use one shard of that size."
    if run.shards and target.advice:
        yield from target.advice(rows, [shard["size"] for shard in run.shards])
