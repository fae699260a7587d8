"""A mixture is made of named sources, each with its own options, and drawn from by weight."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, get_origin

from beam_fmt.containers import ReadOptions
from beam_fmt.conversion import PHASES, ROW_PHASES, conversion_steps, features_of
from beam_fmt.core.options import Options, coerce, option
from beam_fmt.core.problems import UsageError, naming
from beam_fmt.core.selection import Selection
from beam_fmt.core.step import Step
from beam_fmt.inputs.files import find_files
from beam_fmt.inputs.sources import naming_source
from beam_fmt.inputs.split_names import is_held_out
from beam_fmt.select import MergeOptions
from beam_fmt.select.drawing import Limit, Shares
from beam_fmt.select.filters import FilterOptions
from beam_fmt.select.numbering import Shuffle
from beam_fmt.select.quotas import MOST_REPEATS, Proportions
from beam_fmt.steps import EditOptions, TargetOptions, Write
from beam_fmt.steps.custom import OwnCodeOptions
from beam_fmt.steps.feature import Context

_AMOUNT = re.compile(r"(\d+(?:\.\d+)?(?:e\d\d?)?) *([kmbt]?)", re.IGNORECASE)
_SOURCE_PHASES = [phase for phase in ROW_PHASES if phase != "write"]
_SOURCE_MERGING = ("exclude", "decontaminate", "ngram", "sample")
_WHOLE_MIXTURE = {"tokenizer", "source_column", *MergeOptions.declared()} - {*_SOURCE_MERGING}
_EDITS: tuple[type[Options], ...] = (OwnCodeOptions, EditOptions, TargetOptions)
_CHOICES = ("where", "language", "keep_columns")
"""The lists that would let more through if a source's were joined to the step's."""


class DrawOptions(Options):
    """How much of a source goes into the mixture."""

    weight: float | None = option(default=None, help="Its share, against the other weights.")
    max_repeats: int = option(default=1, help="How many times a row may be written.")
    limit: int | str | None = option(default=None, help="The most rows to take from it.")

    def __post_init__(self) -> None:
        if self.weight is not None and not 0 < self.weight < math.inf:
            raise UsageError(f"`weight` cannot be {self.weight:g}. Give a number above 0.")
        if not 1 <= self.max_repeats <= MOST_REPEATS:
            raise UsageError(
                f"`max_repeats` cannot be {self.max_repeats}. Give 1 to {MOST_REPEATS}."
            )
        _count("limit", self.limit)


class TotalOptions(Options):
    """The size of the mixture."""

    total_rows: int | str | None = option(default=None, help="The number of training rows.")
    total_tokens: int | str | None = option(default=None, help="The number of training tokens.")
    shares_of: Literal["rows", "tokens"] | None = option(
        default=None, help="What the weights divide, if there is no total. Default: rows."
    )

    def __post_init__(self) -> None:
        if self.total_rows is not None and self.unit == "tokens":
            raise UsageError("`total_rows` makes the shares those of rows. Give only one total.")
        if self.shares_of not in (None, self.unit):
            raise UsageError("`total_tokens` makes the shares those of tokens. Remove `shares_of`.")
        _ = self.total

    @property
    def unit(self) -> Literal["rows", "tokens"]:
        """Says what the weights divide."""
        return "tokens" if self.total_tokens is not None else self.shares_of or "rows"

    @property
    def total(self) -> int | None:
        """Gives the total as a number."""
        return _count("total_rows", self.total_rows) or _count("total_tokens", self.total_tokens)


SOURCE_OPTIONS: tuple[type[Options], ...] = (
    DrawOptions,
    ReadOptions,
    *features_of([*_SOURCE_PHASES, "select"]),
)
"""The groups whose options a source takes, but for those that concern the whole mixture."""


def _count(name: str, given: int | str | None) -> int | None:
    if given is None:
        return None
    found = _AMOUNT.fullmatch(re.sub("[,_]", "", str(given).strip()))
    count = found and round(float(found[1]) * 1000 ** " kmbt".index(found[2].lower() or " "), 3)
    if not count or count % 1:
        raise UsageError(f"`{name}` cannot be {given!r}. Give a count such as 1000, 200k or 50M.")
    return int(count)


@dataclass(frozen=True)
class Mixture:
    """Holds the options of each source, by name, and those of the total."""

    sources: Mapping[str, Mapping[str, Any]]
    totals: TotalOptions

    def __post_init__(self) -> None:
        for name, values in self.sources.items():
            with naming_source(name):
                if shared := sorted(values.keys() & _WHOLE_MIXTURE):
                    raise UsageError(
                        f"`{shared[0]}` is for the whole mixture. Move it to the convert step."
                    )
                ReadOptions.pick(values)
                if DrawOptions.pick(values).max_repeats > 1 and not self.has_shares:
                    raise UsageError("`max_repeats` only fills a share. Give each source a weight.")

    @property
    def has_shares(self) -> bool:
        """Tells whether rows are drawn by weight. If not, each source gives all that it has."""
        has_weights = any(values.get("weight") is not None for values in self.sources.values())
        return has_weights or self.totals != TotalOptions()

    def conversion_steps(self, context: Context) -> list[Step]:
        """Builds a conversion in which each source has its own steps, up to the merging."""
        # Built first, so that a mistake in the step's own options is not blamed on a source.
        checks = [s for s in conversion_steps(context, _SOURCE_PHASES) if isinstance(s, Selection)]
        steps: list[Step] = []
        for number, (name, values) in enumerate(self.sources.items()):
            with naming_source(name):
                for step in _source_steps(context, values):
                    step.only_input = number
                    steps.append(step)
        rest = [phase for phase in PHASES if phase not in _SOURCE_PHASES]
        return [*steps, *checks, *conversion_steps(context, rest)]

    def with_draws(self, steps: list[Step], *, counts_tokens: bool) -> list[Step]:
        """Adds the draws to a job's last steps, after all that leave rows out."""
        own = {name: DrawOptions.pick(values) for name, values in self.sources.items()}
        limits = {name: _count("limit", each.limit) for name, each in own.items()}
        draws: list[Step] = [Limit(limits)] if any(limits.values()) else []
        if self.totals.unit == "tokens" and not counts_tokens:
            raise UsageError(
                "Shares of tokens need a model to count with. End the steps with a convert that"
                " has `tokenizer: NAME`."
            )
        if self.has_shares:
            proportions = Proportions(
                tuple(own),
                tuple(each.weight or 1 for each in own.values()),
                tuple(each.max_repeats for each in own.values()),
                self.totals.unit,
                self.totals.total,
            )
            splits = next((step.splits for step in steps if step.splits), ())
            draws.append(Shares(proportions, _training_split(splits) if splits else None))
        last = (at for at, step in enumerate(steps) if isinstance(step, Shuffle | Write))
        at = next(last, len(steps))
        return [*steps[:at], *draws, *steps[at:]]


def _training_split(splits: tuple[str, ...]) -> int:
    others = [name for name in splits if not is_held_out(name)]
    if "train" not in splits and len(others) != 1:
        raise UsageError("The shares are those of the split `train`. Name one so in `split`.")
    return splits.index("train" if "train" in splits else others[0])


def _source_steps(shared: Context, own: Mapping[str, Any]) -> Iterator[Step]:
    """A source's single values replace the conversion's, and its lists are added to them."""
    values = {**shared.values, **own}
    for group in features_of(_SOURCE_PHASES):
        for name, (_, kind) in group.declared().items():
            if own.get(name) and get_origin(kind) is tuple and name not in _CHOICES:
                values[name] = (*coerce(name, shared.values.get(name) or (), kind), *own[name])
    context = replace(shared, values=values)
    for phase in _SOURCE_PHASES:
        if phase == "edit" and "where" in own:
            yield from FilterOptions.pick(shared.values).steps(shared)
        yield from (s for s in conversion_steps(context, [phase]) if not isinstance(s, Selection))
    for key in filter(own.get, ("exclude", "decontaminate")):
        with naming(f"`{key}`"):
            find_files(own[key])
    merging = {name: own.get(name) for name in _SOURCE_MERGING}
    if own.get("decontaminate"):
        merging["ngram"] = values.get("ngram")
    # Rows are looked up as they stand after their edits, so the other data needs the same ones.
    if any(group.pick(values) != group.pick(shared.values) for group in _EDITS):
        merging["exclude"] = (*MergeOptions.pick(shared.values).exclude, *own.get("exclude", ()))
    merging["dedupe_on"] = values.get("dedupe_on") if merging["exclude"] else None
    for step in MergeOptions.pick(merging).steps(context):
        if isinstance(step, Selection):
            step.key = f"source-{step.key}"
        yield step
