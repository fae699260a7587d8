"""Works out which stages a config stands for, and which of its settings each of them gets."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from beam_fmt.core.problems import UsageError, nearest
from beam_fmt.distill.stages import STAGES, find_stage
from beam_fmt.distill.values import without
from beam_fmt.formats.shapes.vocabulary import COT_METRICS, INSTRUCT_METRICS

Values = dict[str, Any]

_JUDGES = ("instruct_eval", "mm_instruct_eval", "cot_eval", "mm_cot_eval", "pe_rewrite_eval")
_TEACHERS = ("cot_distill", "mm_instruct_distill", "mm_cot_distill")
_REWRITERS = ("cot_long2short", "cot_short2long", "mm_cot_long2short", "mm_cot_short2long")
_SYNTHESIS = (
    *("instruction_expansion", "instruction_refinement", "instruction_response_extraction"),
    "seed_anchored_expansion",
)
_JOBS = {
    "instruct_distill": ("sft", "generation"),
    "mm_instruct_distill": ("mm",),
    **dict.fromkeys(("cot_distill", "mm_cot_distill", *_REWRITERS), ("cot",)),
    **dict.fromkeys(_SYNTHESIS, ("synthesis",)),
    **dict.fromkeys(_JUDGES, ("eval",)),
    "agentic_rewrite": ("agentic_rewrite",),
    "pe_rewrite_filter": ("quality_filter",),
    "pe_rewrite_build_sft": ("sft",),
}
"""The jobs of one stage, which has the job's name, and the sections that hold its parameters."""

_PIPELINES: dict[str, dict[str, str]] = {
    **{f"{kind}_instruct_distill": {} for kind in ("advanced", "balanced", "augmented")},
    **{f"advanced_{kind}_distill": {} for kind in ("cot", "mm", "mm_cot")},
    "dpo_data_build": {},
    "agent_distill": {
        "build_sft": "build-agent-sft",
        "build_preference_dataset": "build-agent-dpo",
    },
    "pe_rewrite_distill": {"build_sft": "build-pe-sft", "quality_filter": "pe-filter"},
}
"""The jobs with a `pipeline`, and the stages whose names mean something else in each."""

_INHERITED = {
    "generate": ("generation",),
    "instruct_distill": ("sft", "generation"),
    **dict.fromkeys((*_JUDGES, "cot_rvcd_score"), ("eval",)),
    "generate_candidates": ("generation", "preference"),
    "score_candidates": ("preference",),
    "build_preference_pairs": ("preference",),
    "build_preference_dataset": ("generation", "preference"),
    "agent_trajectory": ("agent",),
    "build_sft": ("agent", "sft"),
}
"""The sections that a pipeline's stage inherits. A later one wins, and then its own `config`."""

_SECTIONS = (
    *("dataset", "generation", "cot", "mm", "synthesis", "eval", "agentic_rewrite", "preference"),
    *("agent", "sft", "quality_filter"),
)
_READ_HERE = ("input_path", "output_path", "output_format", "stream_output_path")
_OF_OTHER_JOBS = (
    *("output_dir", "prompt_key", "size", "negative_prompt", "infer_steps", "cfg_scale", "ratio"),
    *("resolution", "duration", "watermark", "target", "i2v_frame_check", "i2v_frame_min_edge"),
    *("i2v_frame_max_aspect", "synthesize_reasons", "call_retries", "retry_delay_sec"),
    *("conflict_threshold", "max_debate_dims", "checkers"),
)
"""Keys that EasyDistill allows in a section, for jobs that beam-fmt does not run."""
_KEY_NAMES = ("instruction_key", "system_key", "problem_key", "answer_key", "text_key")
_LIMITS = ("skip_empty", "min_length", "max_length")


class Planned(NamedTuple):
    """Names one of our stages, with its parameters and the files that get its rows."""

    name: str
    values: Values
    files: list[str]


def job_type_of(config: Mapping[str, Any]) -> str:
    """Returns the config's job type, or refuses one that beam-fmt does not run."""
    name = str(config.get("job_type") or "instruct_distill")
    if name not in _JOBS and name not in _PIPELINES:
        raise UsageError(
            f"beam-fmt does not run the job type {name!r}. Use EasyDistill for it, or choose from"
            f" {', '.join([*_JOBS, *_PIPELINES])}."
        )
    return name


def section(config: Mapping[str, Any], name: str) -> Values:
    """Returns the settings under `name`. One that is null is not set."""
    if not isinstance(values := config.get(name) or {}, dict):
        raise UsageError(f"`{name}` must hold names with values. Write them as `name: value`.")
    return {key: value for key, value in values.items() if value is not None}


class Translation:
    """Finds the `stages` of a config, and the settings in it that are `ignored` by all of them."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self._config, self._job = config, job_type_of(config)
        known = {key for stage in STAGES.values() for key in stage.parameters.declared()}
        known |= {*_READ_HERE, *_OF_OTHER_JOBS}
        self._unused: dict[str, None] = {}
        for name in _SECTIONS:
            for key in section(config, name):
                if key not in known:
                    raise UsageError(
                        f"Unknown key {key!r} in `{name}`. {nearest(key, sorted(known))}"
                    )
                if key not in _READ_HERE:
                    self._unused[f"{name}.{key}"] = None
        self.stages = [self._stand_alone()] if self._job in _JOBS else list(self._pipeline())
        self.ignored = list(self._unused)

    def _taken(self, stage: str, source: str, only: tuple[str, ...] | None = None) -> Values:
        """Returns those settings of a section that are parameters of the stage."""
        declared = find_stage(stage).parameters.declared()
        values = section(self._config, source)
        wanted = declared.keys() if only is None else declared.keys() & only
        taken = {key: value for key, value in values.items() if key in wanted}
        for key in taken:
            self._unused.pop(f"{source}.{key}", None)
        return taken

    def _stand_alone(self) -> Planned:
        name, dataset = self._job, section(self._config, "dataset")
        # Only a teacher's job takes its limits from `dataset`: a rewriter's max_length cuts.
        keys = tuple(key for key in dataset if name in _TEACHERS or key not in _LIMITS)
        values = self._taken(name, "dataset", keys)
        if name in _JUDGES[:-1]:
            values = {"as_output": True, "output_key": "output", **values}
        for source in _JOBS[name]:
            values |= self._taken(name, source)
        if name in (*_TEACHERS, "instruct_distill"):
            values |= {"as_messages": True, "backend": self._backend_name()}
        if name == "seed_anchored_expansion":
            values["id_prefix"] = ""
        streamed = section(self._config, _JOBS[name][0]).get("stream_output_path")
        return Planned(name, values, [streamed] if streamed else [])

    def _backend_name(self) -> str | None:
        name = str(section(self._config, "backend").get("type")).lower()
        return name if name.startswith("pai_") else None

    def _pipeline(self) -> Iterator[Planned]:
        entries = self._config.get("pipeline")
        if not (entries and isinstance(entries, list)):
            raise UsageError(f"{self._job} needs a `pipeline`. List its stages there.")
        for number, entry in enumerate(entries, 1):
            if not (isinstance(entry, dict) and isinstance(entry.get("stage"), str)):
                raise UsageError(f"Item {number} of `pipeline` names no stage. Add `stage: NAME`.")
            for key in entry.keys() - {"stage", "config", "output_path"}:
                raise UsageError(
                    f"Unknown key {key!r} in item {number} of `pipeline`. Move it under `config`."
                )
            theirs, own = str(entry["stage"]), section(entry, "config")
            name = _PIPELINES[self._job].get(theirs, theirs)
            files = [own.pop("stream_output_path", None), entry.get("output_path")]
            read = set(find_stage(name).parameters.declared())
            if theirs == "instruct_distill":
                self._unused |= {
                    f"{theirs}.{key}": None for key in without(own, "sft", "generation")
                }
                own = section(own, "sft") | section(own, "generation")
            elif theirs == "build_sft" and name != "build-pe-sft":
                read = set()  # In EasyDistill it reads only the section `sft`.
            self._unused |= {f"{theirs}.{key}": None for key in own if key not in read}
            values = self._inherited(theirs, name, entries[: number - 1])
            values |= {key: value for key, value in own.items() if key in read}
            yield Planned(name, values, [file for file in files if file])

    def _inherited(self, theirs: str, name: str, earlier: list[Values]) -> Values:
        # The input's key names hold until a stage writes `instruction`, which no DPO stage does.
        reads_input = not earlier or self._job == "dpo_data_build"
        values = self._taken(name, "dataset", _KEY_NAMES) if reads_input else {}
        for source in _INHERITED.get(theirs, ()):
            values |= self._taken(name, source)
        # The system prompt that build_sft writes is one that the teacher must have seen.
        if theirs in _TEACHERS or (theirs == "build_sft" and name == theirs):
            values |= self._taken(name, "generation", ("system_prompt",))
        if name == "quality_filter":
            judges = [entry["stage"] for entry in earlier]
            usual = COT_METRICS if any("cot" in each for each in judges) else INSTRUCT_METRICS
            values["metrics"] = self._taken(name, "eval", ("metrics",)).get("metrics") or usual
        if name == "instruct_distill":
            values["backend"] = self._backend_name()
        return values
