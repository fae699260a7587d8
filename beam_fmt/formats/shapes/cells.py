"""Every cell of a CSV file or a workbook is read as text, even a score, a flag or a list."""

import re
from typing import Any

from beam_fmt.core import jsontext
from beam_fmt.core.batch import Batch
from beam_fmt.core.problems import Problem

_TEXT_TABLE = re.compile(r"\.(?:[ct]sv(\.\w+)?$|xlsx(!|$))", re.IGNORECASE)
_WORDS = {"true": True, "false": False, "": None}


def is_from_table(batch: Batch, index: int) -> bool:
    """Tells whether this row of the batch came from a CSV or TSV file, or from a workbook."""
    return bool(_TEXT_TABLE.search(batch.origins[index].file))


def typed(cell: Any) -> Any:
    """Gives the value that a cell spells. Any other text stays text."""
    if type(cell) is not str:
        return cell
    if cell.lower() in _WORDS:
        return _WORDS[cell.lower()]
    try:
        return jsontext.from_text(cell)
    except Problem:
        return cell


def typed_list(value: Any) -> Any:
    """Gives the list that a cell spells, or else the cell itself."""
    return typed(value) if type(value) is str and value.startswith("[") else value
