"""Writing to the terminal, where users' text must stay text."""

import os
import re
from typing import Any

import click

# Control characters, and the marks that reverse the direction of what follows.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: object) -> str:
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def styled(text: object, **style: Any) -> str:
    return inert(text) if os.environ.get("NO_COLOR") else click.style(inert(text), **style)


def say(line: str = "") -> None:
    click.echo(line, err=True)


def say_error(message: str) -> None:
    say(f"{styled('Error:', fg='red', bold=True)} {inert(message)}")
