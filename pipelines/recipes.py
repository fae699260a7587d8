"""Runs a recipe: several steps, written in one file, as one job."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from beam_fmt.containers import ReadOptions
from beam_fmt.conversion import FEATURES, conversion_steps
from beam_fmt.core.batch import Batch
from beam_fmt.core.options import field_key
from beam_fmt.core.problems import UsageError, naming
from beam_fmt.core.step import Step
from beam_fmt.core.tally import Tally
from beam_fmt.distill.settings import read_settings
from beam_fmt.distill.stage import StageContext
from beam_fmt.distill.stages import find_stage
from beam_fmt.engine.job import into_passes
from beam_fmt.formats import find_target
from beam_fmt.images.search_path import absolute
from beam_fmt.inputs.tables import saving_tables
from beam_fmt.mixture import DrawOptions, Mixture, TotalOptions
from beam_fmt.report.build import Report
from beam_fmt.steps import TargetOptions
from beam_fmt.steps.feature import Context
from beam_fmt.storage import StorageOptions
from beam_fmt.tokens.counting import TOKENS
from pipelines.distilling import (
    MODEL_JOB_OPTIONS,
    DamageOptions,
    check_job_options,
    labels_of,
    run_stages,
    server_of,
)
from pipelines.easydistill.config import Config, is_config
from pipelines.jobs import JOB_OPTIONS, Inputs, Path
from pipelines.recipe_parts import (
    CONVERT,
    anchored,
    keys_of,
    read_input,
    read_mixture,
    read_step,
    refuse_unknown_keys,
    with_paths,
)


def run_recipe(
    recipe: Path, inputs: Inputs = (), out: Path | None = None, **options: Any
) -> Report:
    """Runs a recipe or an EasyDistill config. `inputs`, `out` and `options` replace its own.

    Raises `UsageError`, or `DataFailed` with the report.
    """
    check_job_options(options)
    StorageOptions.pick(options).apply()
    with saving_tables(inputs) as paths:
        return read_recipe(os.fspath(recipe), paths, out).run(options)


def read_recipe(path: str, inputs: tuple[str, ...], out: Path | None) -> "Recipe | Config":
    """Returns the job in a file, which is a recipe or one of EasyDistill's configs."""
    document = read_settings(path)
    if is_config(document):
        return Config(path, document, inputs, os.fspath(out or ""))
    return Recipe.of(path, document, inputs, out)


class _RecipeStep(NamedTuple):
    """Holds one step of a recipe, ready to run."""

    name: str
    steps: list[Step]
    settings: dict[str, Any]
    changes_rows: bool = True


@dataclass(frozen=True)
class Recipe:
    """Holds a recipe whose names are checked, and whose paths no longer start from its folder."""

    path: str
    inputs: tuple[str, ...]
    out: str
    steps: list[tuple[str, dict[str, Any]]]
    options: dict[str, Any]
    mixture: Mixture | None

    @classmethod
    def of(
        cls, path: str, document: dict[str, Any], inputs: tuple[str, ...], out: Path | None
    ) -> "Recipe":
        """Reads a recipe's document. `inputs` and `out`, if given, replace its own."""
        folder = os.path.dirname(path)
        with naming(path):
            own = ["input", "sources", "output", "tokenizer", "steps"]
            refuse_unknown_keys(document, own, (*MODEL_JOB_OPTIONS, TotalOptions))
            if inputs and "sources" in document:
                raise UsageError("Its `sources` name their own inputs. Give no other.")
            if mixture := read_mixture(document, folder):
                inputs = tuple(name for each in mixture.sources.values() for name in each["input"])
            named, own_out = document.pop("input", None), document.pop("output", None)
            inputs = inputs or read_input(named, folder)
            out = os.fspath(out or anchored(own_out or "", folder))
            if not out:
                raise UsageError("There is no `output`. Add `output: FOLDER`, or use -o.")
            entries = document.pop("steps", None)
            if not (entries and isinstance(entries, list)):
                raise UsageError(
                    "`steps` must be a list. Add items such as `- convert: {to: trl}`."
                )
            tokenizer = with_paths(document.pop("tokenizer", None), "NAME_OR_FOLDER", folder)
        steps = []
        for number, entry in enumerate(entries, 1):
            with naming(f"{path}, step {number}"):
                steps.append(read_step(entry, folder))
        # Rows are counted again after each conversion, so that the totals are those of the output.
        for values in (values for name, values in steps if name == CONVERT):
            if tokenizer := values.get("tokenizer") or tokenizer:
                values["tokenizer"] = tokenizer
        options = {field_key(name): value for name, value in document.items()}
        if cache := options.get("cache"):
            options["cache"] = with_paths(cache, "PATH", folder)
        return cls(path, inputs, out, steps, options, mixture)

    def run(self, overrides: Mapping[str, Any]) -> Report:
        """Makes the steps, and runs them as one job. `overrides` replace the recipe's options."""
        conversions = [values for name, values in self.steps if name == CONVERT]
        # A convert step takes every option of its command, and some are the whole job's.
        of_job = keys_of(JOB_OPTIONS)
        options = {k: v for values in conversions for k, v in values.items() if k in of_job}
        options |= self.options | dict(overrides)
        StorageOptions.pick(options).apply()
        made = []
        for number, (name, values) in enumerate(self.steps, 1):
            with naming(f"{self.path}, step {number}"):
                if name == CONVERT:
                    made.append(self._conversion(number, {**options, "allow_loss": None, **values}))
                else:
                    made.append(self._stage(number, name, values, options))
        _explain_late_errors(made)
        counts_tokens = _forget_stale_tokens(made)
        if self.mixture:
            with naming(self.path):
                self._add_draws(self.mixture, made, counts_tokens=counts_tokens)
        last = made[-1].settings if made[-1].name == CONVERT else {}
        losses = [kind for values in conversions for kind in TargetOptions.pick(values).losses]
        settings = {
            **last,
            "recipe": self.path,
            "steps": [{step.name: step.settings} for step in made],
            "allow_loss": [*losses, *DamageOptions.pick(options).allow_loss],
        }
        if self.mixture:
            settings |= {"sources": self.mixture.sources, **self.mixture.totals.given()}
        stages = [step.steps for step in made]
        return run_stages("run", self.inputs, self.out, stages, last.get("to"), settings, options)

    def _add_draws(self, mixture: Mixture, made: list[_RecipeStep], *, counts_tokens: bool) -> None:
        if all(step.name != CONVERT for step in made):
            for name, values in mixture.sources.items():
                if others := values.keys() - {"input", *keys_of([DrawOptions, ReadOptions])}:
                    raise UsageError(
                        f"source {name}: `{min(others)}` is for a conversion. Add a convert step."
                    )
        made[-1].steps[:] = mixture.with_draws(made[-1].steps, counts_tokens=counts_tokens)

    def _stage(
        self, number: int, name: str, values: Mapping[str, Any], options: Mapping[str, Any]
    ) -> _RecipeStep:
        label = labels_of([other for other, _ in self.steps])[number - 1]
        folders = (os.getcwd(), absolute(os.path.dirname(self.path)))
        stage = find_stage(name).of(values, StageContext(label, folders, server_of(options)))
        return _RecipeStep(name, stage.steps(), stage.given.values(), stage.changes_rows)

    def _conversion(self, number: int, values: dict[str, Any]) -> _RecipeStep:
        target = find_target(str(values["to"]))
        numbers = [at for at, (name, _) in enumerate(self.steps, 1) if name == CONVERT]
        first, last = number == numbers[0], number == numbers[-1]
        context = Context(target, True, self.inputs, self.out, values, is_first=first, is_last=last)
        names = tuple(self.mixture.sources) if self.mixture else ()
        context = replace(context, recipe_folder=os.path.dirname(self.path), sources=names)
        build = self.mixture.conversion_steps if self.mixture and first else conversion_steps
        steps = build(context)
        if number < len(self.steps) and any(step.splits for step in steps):
            raise UsageError("Only the last step can split. Move `split` there.")
        checked = {k: v for group in FEATURES for k, v in group.pick(values).values().items()}
        given = {k: v for k, v in checked.items() if values.get(k) is not None}
        return _RecipeStep(CONVERT, steps, {"to": target.name, **given})


def _explain_late_errors(made: list[_RecipeStep]) -> None:
    """Adds a note that, after the first pass, a rejected row's `raw` is not the input's text."""
    stages = [step.steps for step in made]
    for at in range(1, len(made)):
        starts_pass = len(into_passes(stages[: at + 1])) > len(into_passes(stages[:at]))
        if starts_pass and any(step.changes_rows for step in made[:at]):
            stages[at - 1].append(_RawIsChanged(f"step {at + 1} ({made[at].name})"))
            return


@dataclass
class _RawIsChanged(Step):
    since: str

    def __call__(self, batch: Batch) -> Batch:
        return batch

    def notes(self, tally: Tally) -> Iterable[str]:
        if tally.counts.get("rejected"):
            yield (
                f"From {self.since} on, a rejected row's `raw` is what earlier steps made of it."
                " Repair such a row at its `file` and `line`, and run the recipe again."
            )


def _forget_stale_tokens(made: list[_RecipeStep]) -> bool:
    """Tells whether the rows' token counts still hold at the end, and drops them if they do not."""
    counts_tokens = False
    for step in made:
        if step.name == CONVERT:
            counts_tokens = "tokenizer" in step.settings
        elif counts_tokens and step.changes_rows:
            counts_tokens = False
            if all(later.name != CONVERT for later in made[made.index(step) :]):
                step.steps.append(_WithoutTokens(step.name))
    return counts_tokens


@dataclass
class _WithoutTokens(Step):
    stage: str

    def __call__(self, batch: Batch) -> Batch:
        return replace(batch, keys={k: v for k, v in batch.keys.items() if k != TOKENS})

    def notes(self, tally: Tally) -> Iterable[str]:
        yield f"{self.stage} changed rows whose tokens were counted, so no total is given."
