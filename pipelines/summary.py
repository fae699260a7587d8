"""Prints the summary of a run that has ended."""

from typing import Any, get_args

from rich.cells import cell_len

from beam_fmt.core.wording import clipped, fate, inert, many, size
from beam_fmt.model.outline import Task
from beam_fmt.quality.rates import rates_in_words
from beam_fmt.report.build import PAGE, Report
from beam_fmt.report.sources import NAMING, source_table
from beam_fmt.storage.base import STANDARD
from beam_fmt.storage.destination import FOLDERS, Destination
from pipelines.terminal import OUTCOME_COLOURS, say, say_error, styled, styled_code

_MOST_PROBLEMS = 8
_MOST_FORMATS = 4
_LONGEST_MESSAGE = 240


def print_summary(report: Report, out: str | None) -> None:
    """Prints a report's counts, problems and notes, and where in `out` its files are."""
    say(_headline(report))
    _print_kinds(report["statistics"])
    problems = sorted(report["problems"], key=lambda problem: problem["outcome"] != "rejected")
    for problem in problems[:_MOST_PROBLEMS]:
        _print_problem(problem)
    if hidden := problems[_MOST_PROBLEMS:]:
        say(f"  and {many(len(hidden), 'more kind')}, {'in the report' if out else 'with --json'}")
    for kind in ("damaged", "unsupported"):
        for unread in report[kind][:_MOST_PROBLEMS]:
            say(f"  {styled(kind, fg='red')}  {inert(unread['file'])}: {inert(unread['message'])}")
        if hidden := report[kind][_MOST_PROBLEMS:]:
            say(f"  and {many(len(hidden), f'more {kind} file')}")
    if sources := report.get("by_source"):
        print_sources(sources, failed=bool(report["failure"]))
    if tokens := report["tokens"]:
        say(
            f"Tokens: {tokens['total']:,} in all; median {tokens['p50']:,}, 95% within"
            f" {tokens['p95']:,}, longest {tokens['max']:,}."
        )
    if rates := rates_in_words(report["filter_rates"]):
        say(rates)
    for note in report["notes"]:
        say(f"{styled('Note:', bold=True)} {inert(note)}")
    if out:
        _print_places(report, out)
    if report["failure"]:
        say_error(report["failure"])


def print_sources(sources: dict[str, Any], *, failed: bool) -> None:
    """Prints the table of a mixture's sources."""
    table = [list(map(inert, row)) for row in source_table(sources, failed=failed)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for row in table:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        cells = zip(row, gaps, table[0], strict=True)
        line = "  ".join(c + gap if title in NAMING else gap + c for c, gap, title in cells)
        say(f"  {styled(line, bold=True) if row is table[0] else line}")


def _headline(report: Report) -> str:
    counts = report["counts"]
    formats = sorted(report["by_format"].items(), key=lambda item: -item[1])
    kinds = [name if len(formats) == 1 else f"{rows:,} {name}" for name, rows in formats]
    if len(kinds) > _MOST_FORMATS:
        kinds = [f"in {len(kinds)} formats"]
    is_good = counts["kept"] and not report["failure"]
    fates = [styled(f"{counts['kept']:,} kept", fg="green" if is_good else None)]
    fates += (
        styled(fate(counts[name], name), fg=OUTCOME_COLOURS[name])
        for name in FOLDERS
        if counts[name]
    )
    # A recipe's formats are those of the rows that reach its conversion, wherever that comes.
    are_of_input = "convert" in report["settings"].get("steps", [["convert"]])[0]
    listed = f" ({', '.join(kinds)})" if kinds and are_of_input else ""
    return f"Read {many(counts['read'])}{listed}: {', '.join(fates)}."


def _print_kinds(statistics: dict[str, dict[str, int]]) -> None:
    """Says what the rows were read as, so that a set that came out as bare prompts is noticed."""
    if tasks := statistics.get("tasks"):
        sft, pairs, kto, prompts = (tasks.get(task, 0) for task in get_args(Task))
        counted = f"{sft:,} SFT", many(pairs, "pair"), f"{kto:,} KTO", many(prompts, "prompt")
        say(f"Valid rows: {', '.join(counted)}.")
    if layouts := statistics.get("layouts"):
        say(f"Layouts: {', '.join(f'{name} ({rows:,})' for name, rows in layouts.items())}.")


def _print_problem(problem: dict[str, Any]) -> None:
    say(f"  {fate(problem['rows'], problem['outcome'])}: {styled_code(problem)}")
    for example in problem["examples"][:1]:
        message = clipped(example["message"], _LONGEST_MESSAGE)
        if match := example.get("of"):
            lead_in = " See" if message.endswith(".") else ""
            message += f"{lead_in} {match['file']}:{match['line']}"
        position = f"{example['file']}:{example['line']}"
        say(f"      {styled(position, dim=True)}  {inert(message)}")


def _print_places(report: Report, out: str) -> None:
    destination = Destination.of(out, may_be_file=report["command"] != "validate")
    folder = destination.folder.rstrip("/")
    if shards := report["shards"]:
        place = destination.file or f"{folder}/data"
        if shards[0]["path"] == STANDARD:
            place = "standard output"
        amount = f"{many(len(shards), 'file')}, {size(sum(shard['size'] for shard in shards))}"
        say(f"Wrote {many(report['counts']['written'])} to {inert(place)} ({amount}).")
    page = next(name for name in report["files"] if name.rpartition("/")[2] == PAGE)
    sides = [f"{name}/" for outcome, name in FOLDERS.items() if report["counts"][outcome]]
    beside = f". The other rows are beside it, in {', '.join(sides)}" if sides else ""
    say(f"See {inert(f'{folder}/{page}')}{beside}.")
