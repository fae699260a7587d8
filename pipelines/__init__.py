"""Holds beam-fmt's whole jobs, and its command."""

from typing import TYPE_CHECKING

from beam_fmt.core.lazy_imports import exports

if TYPE_CHECKING:
    from beam_fmt.core.problems import DataFailed, UsageError
    from pipelines.distilling import distill
    from pipelines.jobs import convert, validate
    from pipelines.recipes import run_recipe

__all__ = ["DataFailed", "UsageError", "convert", "distill", "run_recipe", "validate"]
__getattr__ = exports(
    __all__, "beam_fmt.core.problems", "pipelines.jobs", "pipelines.distilling", "pipelines.recipes"
)
