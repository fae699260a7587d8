"""All of beam-fmt's logic, in plain Python. Nothing here imports Beam."""

from beam_fmt.api import Rejected, convert_row, convert_rows, read_record
from beam_fmt.formats import FORMATS
from beam_fmt.meaning import same
from beam_fmt.problems import Problem, UsageError
from beam_fmt.record import Call, Media, Record, Turn
from beam_fmt.version import VERSION as __version__

__all__ = [
    "FORMATS",
    "Call",
    "Media",
    "Problem",
    "Record",
    "Rejected",
    "Turn",
    "UsageError",
    "__version__",
    "convert_row",
    "convert_rows",
    "read_record",
    "same",
]
