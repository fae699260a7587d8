"""Runs one of EasyDistill's config files as a job. Its paths start from the working directory."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from beam_fmt.core.batch import Batch
from beam_fmt.core.problems import UsageError, naming
from beam_fmt.core.step import Step
from beam_fmt.core.tally import Tally
from beam_fmt.core.wording import listed
from beam_fmt.distill.calling.model_stage import ModelStage
from beam_fmt.distill.stage import Stage, StageContext
from beam_fmt.distill.stages import find_stage
from beam_fmt.distill.values import without
from beam_fmt.report.build import Report
from beam_fmt.storage import store_for
from pipelines.distilling import DamageOptions, labels_of, run_stages, server_of
from pipelines.easydistill.backend import expanded, server_options
from pipelines.easydistill.files import NamedFile, SaveRows
from pipelines.easydistill.translation import Planned, Translation, job_type_of, section

_RETRIES = 3


def is_config(document: Mapping[str, Any]) -> bool:
    """Tells one of EasyDistill's configs from a recipe."""
    own_keys = {"job_type", "dataset", "backend", "pipeline"}
    return "steps" not in document and not own_keys.isdisjoint(document)


class Config:
    """Holds a config that was read and checked. `inputs` and `out` take the place of its own."""

    def __init__(
        self, path: str, document: Mapping[str, Any], inputs: tuple[str, ...], out: str
    ) -> None:
        from dotenv import load_dotenv

        load_dotenv(".env")
        self.path = path
        with naming(path):
            self._job_type, self._backend = job_type_of(document), section(document, "backend")
            config = expanded(without(dict(document), "backend"))
            self._translation = Translation(config | {"backend": self._backend})
            dataset = section(config, "dataset")
            self.inputs = inputs or (_path(dataset.get("input_path"), "dataset.input_path"),)
            self.out = out or _path(dataset.get("output_path"), "dataset.output_path")
        self._renamed = None
        if not (out or self.out.endswith(".jsonl")):
            # EasyDistill writes JSONL under any name, so the one shard is copied to that name.
            self._renamed, self.out = self.out, f"{self.out}.report"

    def run(self, overrides: Mapping[str, Any]) -> Report:
        """Runs the job, over the output of any earlier run of it."""
        planned = self._translation.stages
        options = {"overwrite": True, **overrides}
        if self._renamed:
            options |= {"shards": 1, "container": "jsonl"}
        with naming(self.path):
            if any(issubclass(find_stage(each.name), ModelStage) for each in planned):
                options = server_options(self._backend, overrides) | options
            labels = labels_of([find_stage(each.name).name for each in planned])
            made = [self._stage(*each, options) for each in zip(planned, labels, strict=True)]
            files = [[NamedFile(_path(f, "output_path")) for f in each.files] for each in planned]
            final = NamedFile(self._renamed or self.out)
            files = [[file for file in each if file.real_path != final.real_path] for each in files]
            written = [file for each in files for file in each]
            self._check([*written, final] if self._renamed else written, overrides)
        stages: list[list[Step]] = []
        for stage, saved in zip(made, files, strict=True):
            stages.append(stage.steps())
            stages += [[SaveRows(file)] for file in saved]
        stages[-1].append(_Notes(list(self._notes())))
        settings = {
            "recipe": self.path,
            "job_type": self._job_type,
            "steps": [{stage.name: stage.given.values()} for stage in made],
            **DamageOptions.pick(options).values(),
        }
        report = run_stages("run", self.inputs, self.out, stages, None, settings, options)
        if self._renamed and "shards" in report:
            shard = f"{self.out}/{report['shards'][0]['path']}"
            with store_for(shard).open(shard) as rows:
                final.write(rows)
        return report

    def _stage(self, planned: Planned, label: str, options: Mapping[str, Any]) -> Stage[Any]:
        stage, values = find_stage(planned.name), planned.values
        more, own = self._backend.get("max_retries"), values.get("retry_attempts", _RETRIES)
        if issubclass(stage, ModelStage) and isinstance(more, int) and isinstance(own, int):
            values = values | {"retry_attempts": own + more}
        return stage.of(values, StageContext(label, server=server_of(options)))

    def _check(self, files: list[NamedFile], overrides: Mapping[str, Any]) -> None:
        inputs = {NamedFile(name).real_path for name in self.inputs}
        for file in files:
            if file.real_path in inputs:
                raise UsageError(
                    f"The input {file.path} would be replaced. Name another output_path."
                )
            if not overrides.get("overwrite"):
                file.refuse_foreign()

    def _notes(self) -> Iterable[str]:
        if ignored := self._translation.ignored:
            yield f"These settings have no effect in {self._job_type}: {listed(ignored, 40)}."
        if self._renamed:
            yield f"The config's output is {self._renamed}, which holds JSONL."


def _path(value: Any, key: str) -> str:
    if not (value and isinstance(value, str)):
        raise UsageError(f"`{key}` must name a file. Add its path.")
    return value


@dataclass
class _Notes(Step):
    sentences: list[str]

    def __call__(self, batch: Batch) -> Batch:
        return batch

    def notes(self, tally: Tally) -> Iterable[str]:
        return self.sentences
