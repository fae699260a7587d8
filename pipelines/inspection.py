"""What `beam-fmt inspect` prints."""

import re
import shutil
from collections.abc import Iterable
from typing import Any

import msgspec
from rich.cells import cell_len, chop_cells, set_cell_size

from beam_fmt import jsontext
from beam_fmt.problems import PROBLEMS
from beam_fmt.report.transcript import Transcript
from beam_fmt.report.words import clipped, inert, many, size
from pipelines.terminal import OUTCOME_COLOURS, show, styled

Found = dict[str, Any]

_MARGIN = 14
_WIDEST, _NARROWEST = 120, 40
_MOST_COLUMNS, _MOST_PROBLEMS = 12, 8
_LINES_OF_A_TURN = 2
_LONGEST_RAW, _MOST_JSON_LINES = 20_000, 40
_WORD = re.compile(r"(?:[!-\u2e7f]+|.)[，。、；：！？）》」]* *")
_ROLE_COLOURS = {"user": "blue", "assistant": "green", "tool": "magenta", "rejected": "red"}
_CONTENTS = {
    "system": "system prompts",
    "tools": "tools",
    "reasoning": "reasoning fields",
    "inline-reasoning": "reasoning in the text",
    "images": "images",
    "videos": "videos",
    "audios": "sounds",
    "weights": "loss weights",
}


def print_survey(found: Found) -> None:
    _print_headline(found)
    contents = {_CONTENTS[k]: rows for k, rows in found["traits"].items() if k in _CONTENTS}
    for title, counts in (
        ("Formats", found["formats"]),
        ("EasyDistill", found["shapes"]),
        ("Tasks", found["tasks"]),
        ("With", contents),
    ):
        if counts:
            listed = ", ".join(f"{name} ({_amount(found, rows)})" for name, rows in counts.items())
            _print_wrapped(title, listed)
    _print_columns(found)
    _print_problems(found)
    _print_targets(found)
    for shown in [] if found["to"] else found["conversations"]:
        show(f"\n{_place(shown, bold=True)}  {styled(_kind(shown), dim=True)}")
        _print_conversation(shown, _LINES_OF_A_TURN)
    for shown in found.get("preview", ()):
        show(f"\n{_place(shown, bold=True)}  {styled('as ' + found['to'], dim=True)}")
        _print_json(shown["row"], cut=True)
    if advice := found["next"]:
        show(f"\n{styled('Next:', bold=True)} {inert(advice['why'])}".rstrip())
        show(f"  {styled(advice['command'], fg='cyan')}")


def print_line(found: Found) -> None:
    for row in found["rows"]:
        shown = row["conversation"]
        kind = ", ".join(filter(None, (shown and _kind(shown), row["shape"])))
        show(_place(found, bold=True) + (f"  {styled(kind, dim=True)}" if kind else ""))
        show(inert(clipped(row["raw"], _LONGEST_RAW).replace("\r\n", "\n"), keep="\n"))
        if shown:
            show()
            _print_conversation(shown, None)
        show()
        for problem in row["problems"]:
            code = styled(problem["code"], fg=OUTCOME_COLOURS[problem["outcome"]], bold=True)
            show(f"{problem['outcome']}: {code}  {inert(problem['message'])}")
            if at := re.search(r" at character (\d+)$", problem["message"]):
                _point_at(row["raw"], int(at[1]) - 1)
            show(PROBLEMS[problem["code"]].paragraphs()[-1])
        if not row["problems"]:
            show(f"No problem{' for ' + found['to'] if found['to'] else ''}.")
        if row.get("row"):
            show(f"\nAs {found['to']}:")
            _print_json(row["row"], cut=False)


def _point_at(text: str, at: int) -> None:
    before, after = inert(text[max(0, at - 24) : at]), inert(text[at : at + 12])
    show(f"  {before}{after}\n  {' ' * cell_len(before)}{styled('^', fg='red', bold=True)}")


def _print_headline(found: Found) -> None:
    rows = found["rows"]
    # Two digits are all that an estimate is good for.
    count = (
        many(rows, "row")
        if found["rows_exact"]
        else f"about {round(rows, 2 - len(str(rows))):,} rows"
    )
    files = (
        found["inputs"][0]
        if len(found["inputs"]) == found["files"] == 1
        else many(found["files"], "file")
    )
    show(f"{styled(files, bold=True)}: {count}, {size(found['size'])}")
    if not found["exact"]:
        source = (
            f" of {found['files_opened']} files" if found["files_opened"] < found["files"] else ""
        )
        limit = ", some read only from the start" if found["files"] > 1 else " at its start"
        sample = f"{many(found['sampled'], 'row')}{source}{limit * found['only_starts']}"
        show(styled(f"~ marks an estimate, from {sample}.", dim=True))
    show()


def _amount(found: Found, rows: int, *, exact: bool = True) -> str:
    if found["exact"] and exact:
        return f"{rows:,}"
    part = rows / max(1, found["rows"])
    return "<0.1%" if part < 0.001 else f"~{part:.1%}" if part < 0.1 else f"~{part:.0%}"


def _print_columns(found: Found) -> None:
    columns = found["columns"][:_MOST_COLUMNS]
    table = [
        (_cut(inert(c["name"]), 24), "/".join(c["types"]), _amount(found, c["rows"]))
        for c in columns
    ]
    widths = [max(map(cell_len, cells)) for cells in zip(*table, strict=True)]
    lines = []
    for (name, types, rows), column in zip(table, columns, strict=True):
        start = f"{set_cell_size(name, widths[0])}  {types:{widths[1]}}  {rows:>{widths[2]}}  "
        example = _cut(_one_line(column["example"]), _width() - _MARGIN - cell_len(start))
        lines.append(start + styled(example, dim=True))
    if len(found["columns"]) > len(columns):
        others = ", ".join(column["name"] for column in found["columns"][len(columns) :])
        lines += _wrapped(f"and {others}", 3)
    _print_block("Columns", lines)


def _print_problems(found: Found) -> None:
    lines = []
    for damage in found["damaged"][:_MOST_PROBLEMS]:
        lines.append(f"{styled('damaged', fg='red', bold=True)}: {inert(damage['file'])}")
        lines += (f"  {line}" for line in _wrapped(damage["message"], 4, indent=2))
    for problem in found["problems"][:_MOST_PROBLEMS]:
        code = styled(problem["code"], fg=OUTCOME_COLOURS[problem["outcome"]], bold=True)
        example = problem["examples"][0]
        amount = _amount(found, problem["rows"])
        lines.append(f"{amount} {problem['outcome']}: {code}  {_place(example, dim=True)}")
        lines += (f"  {line}" for line in _wrapped(example["message"], 3, indent=2))
    if hidden := found["problems"][_MOST_PROBLEMS:]:
        lines += _wrapped(f"and {', '.join(problem['code'] for problem in hidden)}", 3)
    _print_block("Problems", lines or ["none" if found["exact"] else "none in the sample"])


def _print_targets(found: Found) -> None:
    """Targets that fare alike are listed together."""
    groups: dict[str, list[str]] = {}
    for name, fit in sorted(found["targets"].items(), key=lambda item: -item[1]["rows"]):
        reason = ""
        if codes := list(fit["refused"]):
            amount = _amount(found, sum(fit["refused"].values()), exact=found["targets_exact"])
            reason = f"{amount} for {codes[0]}{' and more' * (len(codes) > 1)}"
        groups.setdefault(reason, []).append(name)
    if holding := groups.pop("", None):
        tried = "" if found["targets_exact"] else f" (tried on {many(found['tried'], 'row')})"
        _print_wrapped("Fits", ", ".join(holding) + tried)
    listed = [f"{reason}: {', '.join(names)}" for reason, names in groups.items()]
    _print_block("Would reject", [line for text in listed for line in _wrapped(text, hang=2)])


def _print_conversation(shown: Transcript, most_lines: int | None) -> None:
    def say(title: str, text: str, **style: Any) -> None:
        paragraphs = [_one_line(text)] if most_lines else text.splitlines()
        lines = [line for each in paragraphs for line in _wrapped(each, most_lines)]
        _print_block(f"  {title}", lines or [""], **style)

    if shown["tools"]:
        say("tools", shown["tools"], dim=True)
    for turn in shown["turns"]:
        if "skipped" in turn:
            say("…", many(turn["skipped"], "more turn"), dim=True)
            continue
        is_answer = turn["role"] == "assistant"
        role = (is_answer and turn["side"]) or turn["role"]
        colour = _ROLE_COLOURS.get(role, _ROLE_COLOURS.get(turn["role"]))
        if turn["reasoning"]:
            say("reasoning", turn["reasoning"], dim=True)
        if turn["text"] or not turn["calls"]:
            weight = "" if turn["weight"] is None else f"[weight {turn['weight']:g}] "
            say(role, weight + turn["text"], fg=colour)
        for item in turn["media"]:
            say(item["kind"], item["name"], dim=True)
        for call in turn["calls"]:
            say("call", call, fg=colour)


def _print_json(row: Any, *, cut: bool) -> None:
    lines = msgspec.json.format(jsontext.encode(row)).decode().split("\n")
    for line in lines[:_MOST_JSON_LINES] if cut else lines:
        show(f"  {_cut(inert(line), _width() - 2) if cut else inert(clipped(line, _LONGEST_RAW))}")
    if cut and len(lines) > _MOST_JSON_LINES:
        show(styled(f"  and {many(len(lines) - _MOST_JSON_LINES, 'more line')}", dim=True))


def _kind(shown: Transcript) -> str:
    label = {True: ", good answer", False: ", bad answer", None: ""}[shown["label"]]
    return f"{shown['format']}, {shown['task']}{label}"


def _place(at: Found, **style: Any) -> str:
    where = f":{at['line']}" if at["line"] else f", {size(at['near_byte'])} in"
    return styled(at["file"] + where, **style)


def _print_wrapped(title: str, text: str) -> None:
    _print_block(title, _wrapped(text))


def _print_block(title: str, lines: Iterable[str], **style: Any) -> None:
    start = styled(title, **(style or {"bold": True})) + " " * max(1, _MARGIN - len(title))
    for line in lines:
        show(f"{start}{line}".rstrip())
        start = " " * _MARGIN


def _width() -> int:
    return max(_NARROWEST, min(_WIDEST, shutil.get_terminal_size((100, 24)).columns))


def _one_line(text: str) -> str:
    return inert(re.sub(r"\s*\n\s*", " ↵ ", text.strip()).replace("\t", " "))


def _cut(text: str, cells: int) -> str:
    return (
        text if cell_len(text) <= cells else set_cell_size(text, max(0, cells - 1)).rstrip() + "…"
    )


def _wrapped(text: str, most: int | None = None, *, indent: int = 0, hang: int = 0) -> list[str]:
    """Measured in the terminal's cells, and broken between words or between Chinese characters."""
    room = _width() - _MARGIN - indent
    lines = [""]
    for word in _WORD.findall(inert(text.expandtabs(4))):
        for piece in chop_cells(word, room - hang):
            if cell_len(lines[-1] + piece.rstrip()) > room:
                if len(lines) == most:
                    return [*lines[:-1], _cut(lines[-1] + piece, room)]
                lines.append(" " * hang)
            lines[-1] += piece
    return [line.rstrip() for line in lines]
