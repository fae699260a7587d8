"""Writing to the terminal, where users' text must stay text."""

import os
import sys
from typing import Any

import click

from beam_fmt.report.words import inert

__all__ = ["OUTCOME_COLOURS", "inert", "say", "say_error", "show", "styled"]

OUTCOME_COLOURS = {"rejected": "red", "warning": "yellow", "duplicates": "cyan", "filtered": "cyan"}


def styled(text: object, **style: Any) -> str:
    return inert(text) if os.environ.get("NO_COLOR") else click.style(inert(text), **style)


def say(line: str = "") -> None:
    click.echo(line, err=True)


def show(line: str = "") -> None:
    """Like `say`, on standard output, which does not escape what its encoding lacks by itself."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(line.encode(encoding, "backslashreplace").decode(encoding))


def say_error(message: str) -> None:
    say(f"{styled('Error:', fg='red', bold=True)} {inert(message)}")
