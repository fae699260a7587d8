"""All of beam-fmt's logic, in plain Python. Nothing here imports Beam."""

from typing import TYPE_CHECKING

from beam_fmt.lazily import exports
from beam_fmt.version import VERSION as __version__

if TYPE_CHECKING:
    from beam_fmt.api import Rejected, convert_row, convert_rows, read_record
    from beam_fmt.formats import FORMATS
    from beam_fmt.meaning import same
    from beam_fmt.problems import Problem, UsageError
    from beam_fmt.record import Call, Media, Record, Turn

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
__getattr__ = exports(
    __all__, *(f"beam_fmt.{name}" for name in ("problems", "record", "meaning", "formats", "api"))
)
