"""Implements --where, which keeps the rows whose columns meet conditions."""

import operator
import re
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from typing import Any

from beam_fmt.core.batch import Batch
from beam_fmt.core.options import option
from beam_fmt.core.problems import Problem, UsageError, excerpt
from beam_fmt.core.step import Step
from beam_fmt.core.tally import Tally
from beam_fmt.formats.shapes.cells import is_from_table
from beam_fmt.select.columns import as_text, column_values
from beam_fmt.steps.feature import Context, Feature

_CONDITION = re.compile(r"(.*?)([<>!]=|[<>=])(.*)", re.DOTALL)
_ORDERINGS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
_NUMBER = re.compile(r"\s*[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?\s*", re.ASCII)
_PADDED = re.compile(r"0\d")


class OtherValue(Problem):
    """A column does not have the value that --where asks for.

    Fix: nothing is wrong with the row. To keep it, change --where.
    """

    outcome = "filtered"


class FilterOptions(Feature):
    """Choosing rows."""

    where: tuple[str, ...] = option(
        default=(),
        metavar="CONDITION",
        help="Keep only the rows where COLUMN=VALUE, or !=, >=, >, <=, <. Repeated = on one column"
        " means any of them; all other conditions must hold together.",
    )

    def steps(self, context: Context) -> list[Step]:
        steps: list[Step] = []
        any_of: dict[str, list[str]] = {}
        for column, sign, value in map(_parsed, self.where):
            if sign == "=":
                any_of.setdefault(column, []).append(value)
            else:
                steps.append(Where(column, sign, [value]))
        return [*(Where(column, "=", values) for column, values in any_of.items()), *steps]


def _parsed(condition: str) -> tuple[str, str, str]:
    found = _CONDITION.fullmatch(condition)
    column, sign, value = found.groups() if found else ("", "", "")
    if column.endswith(" "):
        column, value = column.rstrip(), value.lstrip()
    is_reversed = sign == "=" and value[:1] in _ORDERINGS and _number(value[1:]) is not None
    if not column or value.startswith("=") or is_reversed:
        raise UsageError(
            f"--where cannot be {condition!r}. Write it as COLUMN=VALUE, or with !=, >=, >, <=, <."
        )
    if sign in _ORDERINGS and _number(value) is None:
        raise UsageError(f"--where cannot be {condition!r}. Give {sign} a number.")
    return column, sign, value


class Where(Step):
    """Keeps the rows whose column compares with the wanted values as `sign` says."""

    def __init__(self, column: str, sign: str, wanted: list[str]) -> None:
        self.column, self.sign = column, sign
        self.texts, self.numbers = wanted, [n for n in map(_number, wanted) if n is not None]

    def __call__(self, batch: Batch) -> Batch:
        values = column_values(batch, self.column)
        batch.tally.count("where", self.column, len(values) - values.count(None))
        is_table = bool(values) and is_from_table(batch, 0)
        return batch.drop(
            {
                at: OtherValue(f"`{self.column}` is {_described(value)}")
                for at, value in enumerate(values)
                if not self._holds(value, is_table)
            }
        )

    def _holds(self, value: Any, is_table: bool) -> bool:
        if self.sign not in _ORDERINGS:
            return self._matches(value, is_table) == (self.sign == "=")
        number = _number(as_text(value))
        return number is not None and _ORDERINGS[self.sign](number, self.numbers[0])

    def _matches(self, value: Any, is_table: bool) -> bool:
        if isinstance(value, list):
            return any(self._matches(item, is_table) for item in value)
        if value is None or isinstance(value, bool):
            spellings = (as_text(value), "") if value is None else (as_text(value),)
            return any(text.lower() in spellings for text in self.texts)
        # The cells of CSV and workbooks are read as text. One such as 007 is taken for a name.
        if isinstance(value, str) and (value in self.texts or not is_table or _PADDED.match(value)):
            return value in self.texts
        return _number(as_text(value)) in self.numbers

    def notes(self, tally: Tally) -> Iterable[str]:
        if tally.counts.get("where", {}).get(self.column) == 0:
            yield f"No row has a column named {self.column}. Check the spelling in --where."


def _described(value: Any) -> str:
    return "missing" if value is None else excerpt(as_text(value))


def _number(text: str) -> Decimal | None:
    try:
        return Decimal(text) if _NUMBER.fullmatch(text) else None
    except InvalidOperation:
        return None
