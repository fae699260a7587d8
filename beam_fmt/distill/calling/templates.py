"""Reads and checks prompts: the bundled ones, and the user's own in their place."""

import string
from collections.abc import Collection
from pathlib import Path

from beam_fmt.core.problems import UsageError
from beam_fmt.distill.settings import read_file

PROMPTS = Path(__file__).parents[1] / "prompts"


def prompt_text(file: str | None, inline: str | None, bundled: str | None) -> str:
    """Returns the text of the user's file, or else the inline text, or else the bundled prompt."""
    if not file and (inline or not bundled):
        return inline or ""
    return read_file(file or str(PROMPTS / f"{bundled}.txt")).rstrip("\n")


def checked_template(text: str, names: Collection[str], what: str, *, fixed: bool = False) -> str:
    """Returns a `str.format` template, once it is known that each row can fill it.

    Unless it may be `fixed`, it must use one of `names`, or every row would get the same prompt.
    """
    allowed = ", ".join(f"{{{name}}}" for name in names)
    advice = f"Use {allowed}, and write a brace itself as {{{{ or }}}}."
    try:
        used = {name for _, name, _, _ in string.Formatter().parse(text) if name is not None}
        if unknown := sorted(used.difference(names)):
            name = " ".join(unknown[0].split())[:40]
            raise UsageError(f"{what} has the unknown placeholder {{{name}}}. {advice}")
        text.format_map(dict.fromkeys(names, ""))
    except (ValueError, LookupError, AttributeError) as error:
        raise UsageError(f"{what} cannot be filled ({error}). {advice}") from None
    if not (used or fixed):
        raise UsageError(f"{what} has no placeholder, so the model would see no row. {advice}")
    return text
