"""Holds the steps from a row to a trainer's row: Parse, Edit, Validate and Write."""

from beam_fmt.steps.edit import Edit, EditOptions
from beam_fmt.steps.parse import Parse, ParseOptions
from beam_fmt.steps.validate import TargetOptions, Validate
from beam_fmt.steps.write import Write

__all__ = ["Edit", "EditOptions", "Parse", "ParseOptions", "TargetOptions", "Validate", "Write"]
