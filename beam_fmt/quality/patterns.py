"""Loads the filters' patterns, and compiles them with RE2, which runs in linear time."""

import functools
import re
import tomllib
from collections.abc import Callable, Iterable, Sequence
from importlib import resources
from typing import Any, cast

import re2

from beam_fmt.core.problems import UsageError

Matcher = Callable[[str | memoryview], list[int] | None]
"""Gives the numbers of the patterns that occur in a text, or None."""

_MEMORY = 64 * 2**20
"""The most that one pattern's automaton may grow to. It is built as texts need it."""
_WORD_LIST = re.compile(r"(?<!\\p)\{([a-z_]+)\}")
_CLASS_OR_OTHER = re.compile(r"\[.*?\]|['\u4e00-\u9fff]")


@functools.cache
def data_file(name: str) -> dict[str, Any]:
    """Reads one of the TOML files beside this module."""
    return tomllib.loads((resources.files(__package__) / f"{name}.toml").read_text("utf-8"))


def phrases(table: str, name: str) -> list[str]:
    """Gives a list of phrases.toml as patterns, with its word lists filled in."""
    file = data_file("phrases")
    filled = (
        _WORD_LIST.sub(lambda found: "|".join(file["words"][found[1]]), pattern)
        for pattern in file[table].get(name, ())
    )
    return ["(?i)" + _CLASS_OR_OTHER.sub(_with_variants, pattern) for pattern in filled]


def _with_variants(found: re.Match[str]) -> str:
    wider = found[0].translate(_variants())
    return wider if wider == found[0] or wider.startswith("[") else f"[{wider}]"


@functools.cache
def _variants() -> dict[int, str]:
    return {ord(pair[0]): pair for pair in data_file("phrases")["variants"].split()}


def literal(text: str) -> str:
    """Gives the pattern that matches exactly this text."""
    return str(re2.escape(text))


def any_of(patterns: Iterable[str]) -> str:
    """Joins patterns into one that matches where any of them does."""
    return "|".join(f"(?:{pattern})" for pattern in patterns)


@functools.lru_cache(256)
def compiled(pattern: str, *, captures: bool = False) -> Any:
    """Compiles a pattern. Without groups to capture, it finds its matches much faster."""
    options = _options()
    options.never_capture = not captures
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise UsageError(
            f"The pattern {pattern!r} is not valid ({reason})."
            " Write it in RE2's syntax, which has no lookaround and no backreferences."
        ) from None


@functools.cache
def exception(name: str) -> Any:
    """Gives one of the lists under [exceptions], compiled."""
    return compiled(any_of(phrases("exceptions", name)))


def matcher(patterns: Sequence[str]) -> Matcher:
    """Compiles patterns into one automaton, which reads a text once for all of them."""
    if not patterns:
        return lambda _: None
    together = re2.Set.SearchSet(_options())
    for pattern in patterns:
        together.Add(pattern)
    together.Compile()
    return cast(Matcher, together.Match)


def _options() -> Any:
    options = re2.Options()
    options.max_mem, options.log_errors = _MEMORY, False
    return options
