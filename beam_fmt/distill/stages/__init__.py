"""Lists all stages, for the command, its help, recipes and the docs."""

from typing import Any

from beam_fmt.core.problems import UsageError, nearest
from beam_fmt.distill.stage import Stage
from beam_fmt.distill.stages import (
    agent,
    agent_tasks,
    agent_trajectory,
    agentic_rewrite,
    balance,
    cot_mix,
    expand,
    export,
    extract,
    filters,
    generate,
    images,
    judge,
    media_sft,
    pairs,
    rewrite,
    rewrite_stats,
    score_cot,
    sft,
)

_STAGES: tuple[type[Stage[Any]], ...] = (
    filters.QualityFilter,
    balance.Balance,
    cot_mix.CotMix,
    sft.BuildSft,
    sft.BuildMmSft,
    agent.BuildAgentSft,
    sft.BuildPeSft,
    media_sft.BuildT2iSft,
    media_sft.BuildT2vSft,
    agent.BuildSearchSft,
    score_cot.ScoreCot,
    pairs.BuildPairs,
    export.ExportDpo,
    agent.BuildAgentDpo,
    filters.PeFilter,
    extract.Extract,
    rewrite_stats.Long2ShortStats,
    rewrite_stats.Short2LongStats,
    images.NormalizeImages,
    generate.Generate,
    generate.InstructDistill,
    generate.CotDistill,
    generate.MmInstructDistill,
    generate.MmCotDistill,
    generate.GenerateCandidates,
    rewrite.InstructionRefinement,
    rewrite.Extraction,
    rewrite.CotLong2Short,
    rewrite.CotShort2Long,
    rewrite.MmCotLong2Short,
    rewrite.MmCotShort2Long,
    rewrite.InstructionBalance,
    expand.InstructionExpansion,
    expand.SeedAnchoredExpansion,
    judge.InstructEval,
    judge.CotEval,
    judge.MmInstructEval,
    judge.MmCotEval,
    judge.CotRvcdScore,
    judge.ScoreCandidates,
    judge.PeRewriteEval,
    agentic_rewrite.AgenticRewrite,
    agent_tasks.AgentTaskSynthesis,
    agent_tasks.AgentFuzzyTask,
    agent_tasks.AgentToolCheck,
    agent_trajectory.AgentTrajectory,
    agent_tasks.AgentRubrics,
)
STAGES = {stage.name: stage for stage in _STAGES}

_UPSTREAM_NAMES = {
    "cot-mix-by-rv-cd": "cot-mix",
    "pe-rewrite-build-sft": "build-pe-sft",
    "pe-rewrite-filter": "pe-filter",
    "build-preference-pairs": "build-pairs",
    "build-preference-dataset": "export-dpo",
}


def find_stage(name: str, *others: str) -> type[Stage[Any]]:
    """Returns the stage of this name, which may be EasyDistill's and may have `_` for `-`.

    `others` are names that would be right in the same place.
    """
    dashed = name.replace("_", "-")
    if stage := STAGES.get(_UPSTREAM_NAMES.get(dashed, dashed)):
        return stage
    raise UsageError(f"Unknown stage {name!r}. {nearest(dashed, [*STAGES, *others])}")
