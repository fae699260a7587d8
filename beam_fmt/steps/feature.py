"""Defines how a group of options adds steps to a conversion."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from beam_fmt.core.options import Options
from beam_fmt.core.step import Step
from beam_fmt.formats import Format


@dataclass(frozen=True)
class Context:
    """Holds what a feature may need to know of its conversion."""

    target: Format
    """`messages`, for a `validate` that names none."""
    writes_data: bool = True
    """False for `validate`."""
    inputs: tuple[str, ...] = ()
    output: str = ""
    values: Mapping[str, Any] = field(default_factory=dict)
    """All the options that were given, from which any group can be picked."""
    has_target: bool = True
    """False for a `validate` without --for."""
    image_folder: str = ""
    """Where copies of images go, if there is no job to commit them to its output."""
    is_first: bool = True
    is_last: bool = True
    """Of a recipe's conversions, the first counts the formats and the last describes the rows."""
    recipe_folder: str = ""
    """What was put before the paths that a recipe gives."""
    sources: tuple[str, ...] = ()
    """In a mixture, the name of each input."""


class Feature(Options):
    """A feature is a group of options that adds steps to a conversion."""

    def steps(self, context: Context) -> list[Step]:
        """Gives the steps that the options ask for, or raises `UsageError` if they cannot work."""
        raise NotImplementedError
