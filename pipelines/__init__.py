"""beam-fmt's whole jobs, and its command."""

from beam_fmt.problems import DataFailed, UsageError
from pipelines.jobs import convert, validate

__all__ = ["DataFailed", "UsageError", "convert", "validate"]
