"""Turns options into steps. The command, the Python API and the transforms all come here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from beam_fmt.core.options import refuse_unknown
from beam_fmt.core.problems import UsageError
from beam_fmt.core.selection import Selection
from beam_fmt.core.step import Step
from beam_fmt.distill.checking import ShapeOptions
from beam_fmt.formats import find_target
from beam_fmt.images import ImageOptions
from beam_fmt.quality import QualityOptions
from beam_fmt.select import MergeOptions
from beam_fmt.select.filters import FilterOptions
from beam_fmt.select.lengths import LengthOptions
from beam_fmt.select.source_column import SourceColumnOptions
from beam_fmt.steps import EditOptions, ParseOptions, TargetOptions, Validate, Write
from beam_fmt.steps.custom import OwnCodeOptions
from beam_fmt.steps.dataset_type import OneDatasetType
from beam_fmt.steps.feature import Context, Feature
from beam_fmt.tokens import TokenOptions

Phase = Literal["parse", "edit", "validate", "quality", "images", "tokens", "select", "write"]

PHASES: dict[Phase, tuple[type[Feature], ...]] = {
    "parse": (ShapeOptions, ParseOptions),
    "edit": (FilterOptions, OwnCodeOptions, EditOptions, SourceColumnOptions),
    "validate": (TargetOptions,),
    "quality": (QualityOptions,),
    "images": (ImageOptions,),
    "tokens": (TokenOptions, LengthOptions),
    "select": (MergeOptions,),
    "write": (),
}
"""A conversion's phases in order, and the options of each.

Rows are validated before they are selected, so an invalid row never causes a valid one to be
dropped as its duplicate.
"""
ROW_PHASES: tuple[Phase, ...] = (
    "parse",
    "edit",
    "validate",
    "quality",
    "images",
    "tokens",
    "write",
)
"""Those that look at one row at a time."""


def features_of(phases: Iterable[Phase]) -> tuple[type[Feature], ...]:
    """Gives the groups of options that these phases take."""
    return tuple(feature for phase in phases for feature in PHASES[phase])


FEATURES = features_of(PHASES)


def conversion_steps(context: Context, phases: Iterable[Phase] = PHASES) -> list[Step]:
    """Builds the steps of a conversion, or of some of its phases, from `context.values`."""
    steps: list[Step] = []
    for phase in phases:
        steps += (s for group in PHASES[phase] for s in group.pick(context.values).steps(context))
        # A selection looks at stored rows, so they are written even if they are then thrown away.
        is_stored = context.writes_data or any(isinstance(step, Selection) for step in steps)
        if phase == "write" and is_stored:
            steps.append(Write(context.target.name))
    return steps


def row_by_row(steps: Iterable[Step]) -> list[Step]:
    """Gives the steps for a caller that never has the whole data set, so keeps no tasks apart."""
    kept = [step for step in steps if not isinstance(step, OneDatasetType)]
    if any(isinstance(step, Selection) for step in kept):
        raise UsageError("These options need the whole data set. Use them in ProcessBlocks.")
    return kept


@dataclass(frozen=True)
class Request:
    """Asks for one phase with its options, as a transform such as `Validate("trl")` does."""

    phase: Phase
    options: Mapping[str, Any]
    target: str | None = None

    def __post_init__(self) -> None:
        groups = features_of(["validate" if self.phase == "write" else self.phase])
        refuse_unknown(self.options, groups)
        for group in groups:
            group.pick(self.options)
        find_target(self.target or "messages")


def composed_steps(parts: Sequence[Request | Step], context: Context) -> list[Step]:
    """Builds the steps of phases that a user has put in order, perhaps around their own steps.

    Writing brings along what the command would do before it and the user has left out.
    """
    requests = [part for part in parts if isinstance(part, Request)]
    steps: list[Step] = []
    for at, part in enumerate(parts):
        if isinstance(part, Step):
            steps.append(part)
            continue
        phases: list[Phase] = [part.phase]
        if part.phase == "validate" and _is_final_check(part, parts[at + 1 :]):
            part = replace(part, target=None)
        elif part.phase == "validate" and any(each.phase == "write" for each in requests):
            own = TargetOptions.pick(part.options)
            steps.append(Validate(part.target or "messages", own, warn=False))
            continue
        elif part.phase == "write":
            phases = [*_missing_before(parts[: at + 1]), "write"]
        others = (each.options for each in requests if each.phase != part.phase)
        values = {
            name: value for options in (*others, part.options) for name, value in options.items()
        }
        target = find_target(part.target) if part.target else context.target
        steps += conversion_steps(replace(context, target=target, values=values), phases)
    return steps


def _is_final_check(check: Request, later: Sequence[Request | Step]) -> bool:
    """Tells whether the records reach the writer as this validation leaves them."""
    for part in later:
        if isinstance(part, Step) and part.keeps_records:
            continue
        if isinstance(part, Step) or part.phase in ("parse", "edit", "validate"):
            return False
        if part.phase == "write":
            return check.target in (None, part.target)
    return False


def _missing_before(parts: Sequence[Request | Step]) -> list[Phase]:
    requests = [(at, part) for at, part in enumerate(parts) if isinstance(part, Request)]
    checks = ((part, parts[at + 1 :]) for at, part in requests if part.phase == "validate")
    missing: list[Phase] = [] if any(_is_final_check(*check) for check in checks) else ["validate"]
    always: list[Phase] = ["quality", "images"]
    return missing + [each for each in always if all(part.phase != each for _, part in requests)]
