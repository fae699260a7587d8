"""Writes to the terminal, where users' text must stay text."""

import os
import re
import shutil
import sys
from collections.abc import Iterable
from typing import Any

import click
from rich.cells import cell_len, chop_cells, set_cell_size

from beam_fmt.core.wording import inert

OUTCOME_COLOURS = {"rejected": "red", "warning": "yellow", "duplicates": "cyan", "filtered": "cyan"}
MARGIN = 14
"""Cells for the title of a block."""

_WIDEST, _NARROWEST = 120, 40
_WORD = re.compile(r"(?:[!-\u2e7f]+|.)[，。、；：！？）》」]* *")


def styled(text: object, **style: Any) -> str:
    """Gives a text in a Click style, unless NO_COLOR is set. Control characters are escaped."""
    return inert(text) if os.environ.get("NO_COLOR") else click.style(inert(text), **style)


def styled_code(problem: dict[str, Any]) -> str:
    """Gives a problem's code in the colour of its outcome."""
    return styled(problem["code"], fg=OUTCOME_COLOURS[problem["outcome"]], bold=True)


def say(line: str = "") -> None:
    """Prints a line on standard error."""
    click.echo(line, err=True)


def show(line: str = "") -> None:
    """Prints a line on standard output, with escapes for what its encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(line.encode(encoding, "backslashreplace").decode(encoding))


def say_error(message: str) -> None:
    say(f"{styled('Error:', fg='red', bold=True)} {inert(message)}")


def print_wrapped(title: str, text: str) -> None:
    print_block(title, wrapped(text))


def print_block(title: str, lines: Iterable[str], **style: Any) -> None:
    """Prints lines beside a title, which stands in the margin."""
    start = styled(title, **(style or {"bold": True})) + " " * max(1, MARGIN - len(title))
    for line in lines:
        show(f"{start}{line}".rstrip())
        start = " " * MARGIN


def width() -> int:
    """Gives the terminal's width in cells, within readable limits."""
    return max(_NARROWEST, min(_WIDEST, shutil.get_terminal_size((100, 24)).columns))


def one_line(text: str) -> str:
    """Puts a text on one line, with a mark for each line break."""
    return inert(re.sub(r"\s*\n\s*", " ↵ ", text.strip()).replace("\t", " "))


def cut(text: str, cells: int) -> str:
    """Cuts a text to a width in the terminal's cells, and marks the cut."""
    if cell_len(text) <= cells:
        return text
    return set_cell_size(text, max(0, cells - 1)).rstrip() + "…"


def wrapped(text: str, most: int | None = None, *, indent: int = 0, hang: int = 0) -> list[str]:
    """Breaks a text into at most `most` lines, between words or between Chinese characters."""
    room = width() - MARGIN - indent
    lines = [""]
    for word in _WORD.findall(inert(text.expandtabs(4))):
        for piece in chop_cells(word, room - hang):
            if cell_len(lines[-1] + piece.rstrip()) > room:
                if len(lines) == most:
                    return [*lines[:-1], cut(lines[-1] + piece, room)]
                lines.append(" " * hang)
            lines[-1] += piece
    return [line.rstrip() for line in lines]
