"""What `beam-fmt inspect` prints."""

import re
from typing import Any

import msgspec
from rich.cells import cell_len, set_cell_size

from beam_fmt.core import jsontext
from beam_fmt.core.problems import PROBLEMS
from beam_fmt.core.wording import clipped, inert, many, size
from beam_fmt.quality.codes import PRIVATE
from beam_fmt.quality.rates import rates_in_words
from beam_fmt.report.transcript import Transcript
from pipelines.terminal import (
    MARGIN,
    cut,
    one_line,
    print_block,
    print_wrapped,
    show,
    styled,
    styled_code,
    width,
    wrapped,
)

Found = dict[str, Any]

_MOST_COLUMNS, _MOST_PROBLEMS = 12, 8
_LINES_OF_A_TURN = 2
_LONGEST_RAW, _MOST_JSON_LINES = 20_000, 40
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
    if found["splits"][1:]:
        print_wrapped("Splits", ", ".join(found["splits"]))
    contents = {_CONTENTS[k]: rows for k, rows in found["traits"].items() if k in _CONTENTS}
    for title, counts in (
        ("Formats", found["formats"]),
        ("Layouts", found["layouts"]),
        ("EasyDistill", found["shapes"]),
        ("Tasks", found["tasks"]),
        ("With", contents),
    ):
        if counts:
            listed = ", ".join(f"{name} ({_amount(found, rows)})" for name, rows in counts.items())
            print_wrapped(title, listed)
    _print_columns(found)
    _print_problems(found)
    if rates := rates_in_words(found["filter_rates"]):
        print_wrapped("Cleaning", rates)
        for rate in found["filter_rates"]["filters"]:
            example = rate["examples"][0]
            print_wrapped("", f"{rate['code']}: {_place(example)}  {example['message']}")
        if any(rate["code"] in PRIVATE for rate in found["filter_rates"]["filters"]):
            print_wrapped("", "Here a private value is shown as its type, such as [EMAIL].")
    for note in found["notes"] if found["to"] else ():
        print_wrapped("Note", note if found["exact"] else f"In the sample: {note}")
    _print_targets(found)
    for shown in [] if found["to"] else found["conversations"]:
        show(f"\n{_place(shown, bold=True)}  {styled(_kind(shown), dim=True)}")
        _print_conversation(shown, _LINES_OF_A_TURN)
    for shown in found.get("preview", ()):
        show(f"\n{_place(shown, bold=True)}  {styled('as ' + found['to'], dim=True)}")
        _print_json(shown["row"], short=True)
    if hint := found["hint"]:
        maps = " ".join(f"--map {entry}" for entry in hint["options"]["map"])
        show(f"\n{styled(f'With {maps}', bold=True)}")
        _print_conversation(hint["conversation"], _LINES_OF_A_TURN)
    if as_model := found.get("as_model"):
        show(f"\n{_place(as_model, bold=True)}")
        _print_as_model(as_model["views"])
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
            code = styled_code(problem)
            show(f"{problem['outcome']}: {code}  {inert(problem['message'])}")
            if at := re.search(r" at character (\d+)$", problem["message"]):
                _point_at(row["raw"], int(at[1]) - 1)
            show(PROBLEMS[problem["code"]].paragraphs()[-1])
        if not row["problems"]:
            show(f"No problem{' for ' + found['to'] if found['to'] else ''}.")
        if row.get("row"):
            show(f"\nAs {found['to']}:")
            _print_json(row["row"], short=False)
        if row.get("as_model"):
            show()
            _print_as_model(row["as_model"]["views"])


def _print_as_model(views: list[Found]) -> None:
    for view, side in zip(views, ("the chosen side", "the rejected side"), strict=False):
        if pieces := view["pieces"]:
            total = sum(piece["tokens"] for piece in pieces)
            learnt = sum(piece["tokens"] for piece in pieces if piece["in_loss"])
            what = side if len(views) > 1 else "it"
            show(f"As the model sees {what}: {total:,} tokens, {learnt:,} of them ⟦in the loss⟧")
            show("".join(map(_marked, pieces)))
        if view["problem"]:
            print_wrapped("Problem", view["problem"])


def _marked(piece: Found) -> str:
    lines = clipped(piece["text"], _LONGEST_RAW).split("\n")
    if not piece["in_loss"]:
        return "\n".join(map(inert, lines))
    return "⟦" + "\n".join(styled(line, fg="green") for line in lines) + "⟧"


def _point_at(text: str, at: int) -> None:
    before, after = inert(text[max(0, at - 24) : at]), inert(text[at : at + 12])
    show(f"  {before}{after}\n  {' ' * cell_len(before)}{styled('^', fg='red', bold=True)}")


def _print_headline(found: Found) -> None:
    rows, files, inputs = found["rows"], found["files"], found["inputs"]
    # Two digits are all that an estimate is good for.
    count = many(rows) if found["rows_exact"] else f"about {round(rows, 2 - len(str(rows))):,} rows"
    name = inputs[0] if len(inputs) == files == 1 else many(files, "file")
    show(f"{styled(name, bold=True)}: {count}, {size(found['size'])}")
    if not found["exact"]:
        sample = many(found["sampled"])
        if found["files_opened"] < files:
            sample += f" of {found['files_opened']} files"
        if found["only_starts"]:
            sample += ", some read only from the start" if files > 1 else " at its start"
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
        (cut(inert(c["name"]), 24), "/".join(c["types"]), _amount(found, c["rows"]))
        for c in columns
    ]
    widths = [max(map(cell_len, cells)) for cells in zip(*table, strict=True)]
    lines = []
    for (name, types, rows), column in zip(table, columns, strict=True):
        start = f"{set_cell_size(name, widths[0])}  {types:{widths[1]}}  {rows:>{widths[2]}}  "
        example = cut(one_line(column["example"]), width() - MARGIN - cell_len(start))
        lines.append(start + styled(example, dim=True))
    if len(found["columns"]) > len(columns):
        others = ", ".join(column["name"] for column in found["columns"][len(columns) :])
        lines += wrapped(f"and {others}", 3)
    print_block("Columns", lines)


def _print_problems(found: Found) -> None:
    lines = []
    for damage in found["damaged"][:_MOST_PROBLEMS]:
        lines.append(f"{styled(damage['kind'], fg='red', bold=True)}: {inert(damage['file'])}")
        lines += (f"  {line}" for line in wrapped(damage["message"], 4, indent=2))
    for problem in found["problems"][:_MOST_PROBLEMS]:
        code = styled_code(problem)
        example = problem["examples"][0]
        amount = _amount(found, problem["rows"])
        lines.append(f"{amount} {problem['outcome']}: {code}  {_place(example, dim=True)}")
        lines += (f"  {line}" for line in wrapped(example["message"], 3, indent=2))
    if hidden := found["problems"][_MOST_PROBLEMS:]:
        lines += wrapped(f"and {', '.join(problem['code'] for problem in hidden)}", 3)
    print_block("Problems", lines or ["none" if found["exact"] else "none in the sample"])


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
        tried = "" if found["targets_exact"] else f" (tried on {many(found['tried'])})"
        print_wrapped("Fits", ", ".join(holding) + tried)
    listed = [f"{reason}: {', '.join(names)}" for reason, names in groups.items()]
    print_block("Would reject", [line for text in listed for line in wrapped(text, hang=2)])


def _print_conversation(shown: Transcript, most_lines: int | None) -> None:
    def say(title: str, text: str, **style: Any) -> None:
        paragraphs = [one_line(text)] if most_lines else text.splitlines()
        lines = [line for each in paragraphs for line in wrapped(each, most_lines)]
        print_block(f"  {title}", lines or [""], **style)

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


def _print_json(row: Any, *, short: bool) -> None:
    lines = msgspec.json.format(jsontext.encode(row)).decode().split("\n")
    for line in lines[:_MOST_JSON_LINES] if short else lines:
        show(f"  {cut(inert(line), width() - 2) if short else inert(clipped(line, _LONGEST_RAW))}")
    if short and len(lines) > _MOST_JSON_LINES:
        show(styled(f"  and {many(len(lines) - _MOST_JSON_LINES, 'more line')}", dim=True))


def _kind(shown: Transcript) -> str:
    label = {True: ", good answer", False: ", bad answer", None: ""}[shown["label"]]
    return f"{shown['format']}, {shown['task']}{label}"


def _place(at: Found, **style: Any) -> str:
    where = f":{at['line']}" if at["line"] else f", {size(at['near_byte'])} in"
    place: str = at["file"] + where
    return styled(place, **style) if style else place
