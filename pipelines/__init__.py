"""beam-fmt's whole jobs, and its command."""

from beam_fmt.problems import DataFailed, UsageError
from pipelines.distilling import distill
from pipelines.jobs import convert, validate
from pipelines.recipes import run_recipe

__all__ = ["DataFailed", "UsageError", "convert", "distill", "run_recipe", "validate"]
