"""Everything that can go wrong: with one row (`Problem`) or with a whole run (the others)."""

import contextlib
import difflib
import inspect
import re
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Literal

Outcome = Literal["rejected", "duplicates", "filtered", "warning"]

PROBLEMS: dict[str, type["Problem"]] = {}


class Problem(Exception):
    """A problem is something to say about one row. Raised inside a step, it costs only that row.

    Each subclass is one code, named after the class. Its docstring is what `beam-fmt rules CODE`
    prints: a one-line summary, an optional explanation, and a last paragraph starting "Fix:".
    """

    code: ClassVar[str]
    outcome: ClassVar[Outcome] = "rejected"

    def __init_subclass__(cls, *, abstract: bool = False) -> None:
        if not abstract:
            cls.code = re.sub(r"(?<!^)(?=[A-Z])", "-", cls.__name__).lower()
            PROBLEMS[cls.code] = cls

    @classmethod
    def paragraphs(cls) -> list[str]:
        """Gives the code's documentation: the summary first, and the fix last."""
        return [
            " ".join(part.split()) for part in inspect.cleandoc(cls.__doc__ or "").split("\n\n")
        ]


class UsageError(Exception):
    """The run cannot start or go on. The message is one line, ending in what to do next."""


@contextlib.contextmanager
def naming(place: str) -> Iterator[None]:
    """Puts the name of a file, or of a place in it, before the message of a `UsageError`."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None


class DataFailed(Exception):
    """The run ended and wrote its side outputs and a report, but no data."""

    def __init__(self, message: str, report: dict[str, Any]) -> None:
        super().__init__(message, report)
        self.report = report

    def __str__(self) -> str:
        return str(self.args[0])


def nearest(name: str, known: Iterable[str]) -> str:
    """Gives the sentence after "unknown ...": the closest right name, or else all of them."""
    names = list(known)
    close = difflib.get_close_matches(name.lower(), names, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(names)}."


def excerpt(value: object, limit: int = 60) -> str:
    """Quotes a user's value, cut short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "…")
