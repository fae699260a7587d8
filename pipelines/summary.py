"""What a run prints when it ends."""

from typing import Any

from beam_fmt.report.build import Report
from beam_fmt.work.destination import Destination
from beam_fmt.work.drops import FOLDERS
from pipelines.terminal import inert, say, say_error, styled

_MOST_PROBLEMS = 8
_LONGEST_MESSAGE = 240
_COLOURS = {"rejected": "red", "warning": "yellow", "duplicates": "cyan", "filtered": "cyan"}


def print_summary(report: Report, out: str | None) -> None:
    counts = report["counts"]
    say(_headline(report))
    problems = sorted(report["problems"], key=lambda problem: problem["outcome"] != "rejected")
    for problem in problems[:_MOST_PROBLEMS]:
        _print_problem(problem)
    if hidden := problems[_MOST_PROBLEMS:]:
        say(f"  and {len(hidden)} more kinds, in the report")
    for damage in report["damaged"][:_MOST_PROBLEMS]:
        say(f"  {styled('damaged', fg='red')}  {inert(damage['file'])}: {inert(damage['message'])}")
    for note in report["notes"]:
        say(f"{styled('Note:', bold=True)} {inert(note)}")
    if out:
        destination = Destination.of(out) if report["command"] != "validate" else Destination(out)
        if shards := report["shards"]:
            place = destination.file or f"{destination.folder}/data"
            size = _size(sum(shard["size"] for shard in shards))
            files = _many(len(shards), "file")
            say(f"Wrote {_many(counts['written'], 'row')} to {inert(place)} ({files}, {size}).")
        sides = {name.rpartition("/")[0] for name in report["files"] if name.endswith(".jsonl")}
        sides = {name for name in sides if name.rpartition("/")[2] in FOLDERS.values()}
        if sides:
            places = ", ".join(f"{destination.folder}/{name}" for name in sorted(sides))
            say(f"The other rows are in {inert(places)}.")
    if report["failure"]:
        say_error(report["failure"])


def _headline(report: Report) -> str:
    counts = report["counts"]
    formats = sorted(report["by_format"].items(), key=lambda item: -item[1])
    kinds = ", ".join(name if len(formats) == 1 else f"{rows:,} {name}" for name, rows in formats)
    fates = [styled(f"{counts['kept']:,} kept", fg="green")]
    fates += (
        styled(f"{counts[name]:,} {name}", fg=_COLOURS[name]) for name in FOLDERS if counts[name]
    )
    return f"Read {_many(counts['read'], 'row')}{f' ({kinds})' * bool(kinds)}: {', '.join(fates)}."


def _print_problem(problem: dict[str, Any]) -> None:
    code = styled(problem["code"], fg=_COLOURS[problem["outcome"]], bold=True)
    say(f"  {problem['rows']:,} {problem['outcome']}: {code}")
    for example in problem["examples"][:1]:
        message = example["message"]
        if len(message) > _LONGEST_MESSAGE:
            message = message[:_LONGEST_MESSAGE] + "…"
        if match := example.get("of"):
            message += f" {match['file']}:{match['line']}"
        position = f"{example['file']}:{example['line']}"
        say(f"      {styled(position, dim=True)}  {inert(message)}")


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _size(size: int) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("KB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} bytes"
