"""Turns the options of merging into steps."""

import dataclasses
from collections.abc import Iterator

from beam_fmt.containers import ReadOptions
from beam_fmt.core.options import parse_amount
from beam_fmt.core.selection import Selection
from beam_fmt.core.step import Step
from beam_fmt.images import ImageOptions
from beam_fmt.inputs.files import find_files
from beam_fmt.select import DedupeOptions, MergeOptions
from beam_fmt.select.comparing import PROMPT, Comparison
from beam_fmt.select.contamination import Decontaminate
from beam_fmt.select.exact import ExactDuplicates, Exclude, OnlyColumn
from beam_fmt.select.near import NearDuplicates
from beam_fmt.select.numbering import Sample, Shuffle
from beam_fmt.select.splitting import Split
from beam_fmt.steps import EditOptions, Parse, ParseOptions, TargetOptions, Validate
from beam_fmt.steps.custom import OwnCodeOptions
from beam_fmt.steps.feature import Context

_THRESHOLD, _NGRAM = 0.8, 13


def merging_steps(options: MergeOptions, context: Context) -> Iterator[Step]:
    """Gives the steps, with filters first, so that no row is dropped for a filtered copy.

    Filters come first, so no row is dropped for a copy that is then filtered.
    """
    if options.decontaminate:
        yield _decontaminating(options, context)
    if options.exclude:
        yield _excluding(options, context)
    if options.dedupe:
        yield deduplicating(options)
    if options.sample is not None:
        yield Sample(parse_amount("sample", options.sample))
    if options.shuffle is not None and context.writes_data:
        yield Shuffle(options.shuffle)
    if options.split and context.writes_data:
        yield Split(options.shares)


def deduplicating(options: DedupeOptions) -> Selection:
    """Makes the selection that --dedupe asks for."""
    if options.dedupe == "near":
        return NearDuplicates(_comparison(options), options.threshold or _THRESHOLD)
    return ExactDuplicates(_comparison(options))


def _comparison(options: DedupeOptions) -> Comparison:
    return Comparison(options.dedupe_on, normalizes=options.dedupe in ("normalized", "near"))


def _parsing_others(context: Context) -> ParseOptions:
    """Gives the options for parsing other data sets: the input's own, less --from."""
    given = ParseOptions.pick(context.values)
    return ParseOptions.pick(given.values() | {"from": None})


def _decontaminating(options: MergeOptions, context: Context) -> Step:
    files = tuple(file for each in find_files(options.decontaminate) for file in each)
    read = ReadOptions.pick(context.values)
    step = Decontaminate(files, options.ngram or _NGRAM, read, _parsing_others(context))
    step.evaluation()  # So that a set that cannot be read stops the run before it starts.
    return step


def _excluding(options: MergeOptions, context: Context) -> Step:
    comparison = dataclasses.replace(_comparison(options), topic="not-looked-up")
    if comparison.on and comparison.on != PROMPT:
        return Exclude(comparison, options.exclude, [OnlyColumn(comparison.on)], [])
    values, target = context.values, TargetOptions.pick(context.values)
    applied = OwnCodeOptions.pick({"apply": values.get("apply")}).steps(context)
    changes = [applied, EditOptions.pick(values).steps(context)]
    if target.losses or target.reasoning == "drop" or context.target.reasoning == "drop":
        changes.append([Validate(context.target.name, target, warn=False)])
    # Where the input's media count by their content, those of the other data must too.
    looking = Context(context.target, False, options.exclude, values=values)
    reading = [Parse(_parsing_others(context)), *ImageOptions.pick(values).resolving(looking)]
    return Exclude(comparison, options.exclude, reading, [c for c in changes if c])
