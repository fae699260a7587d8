"""Runs a planned job on one of Beam's runners. Beam is imported only once it is needed."""

import importlib
from collections.abc import Sequence

from pipelines.runners.base import NEWS, Runner
from pipelines.runners.local import Local
from pipelines.runners.options import RunnerOptions
from pipelines.runners.quiet import import_beam

__all__ = ["NEWS", "Runner", "RunnerOptions", "runner_for"]


def runner_for(options: RunnerOptions, beam_args: Sequence[str]) -> Runner:
    """Gives the runner that the options name."""
    if options.kind == "direct":
        return Local(options, beam_args)
    import_beam()
    module = importlib.import_module(f"pipelines.runners.{options.kind}")
    runner: Runner = getattr(module, options.kind.title())(options, beam_args)
    return runner
