"""Defines the base classes of all stages."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from msgspec import Meta

from beam_fmt.chat.options import ModelOptions
from beam_fmt.core import jsontext
from beam_fmt.core.batch import Batch
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import Options, field_key
from beam_fmt.core.problems import Problem, UsageError, nearest
from beam_fmt.core.step import Step
from beam_fmt.core.tally import Tally
from beam_fmt.core.wording import listed
from beam_fmt.distill.faults import UnusableRow, WrongShape
from beam_fmt.distill.values import wrong_kind
from beam_fmt.formats.shapes.catalogue import shape_of
from beam_fmt.formats.shapes.cells import typed_list

P = TypeVar("P", bound=Options)

Count = Annotated[int, Meta(ge=0, le=2**53)]
Positive = Annotated[int, Meta(ge=1, le=2**53)]
Number = Annotated[float, Meta(ge=-1e300, le=1e300)]
Amount = Annotated[float, Meta(ge=0, le=1e300)]
Share = Annotated[float, Meta(ge=0, le=1)]
Key = Annotated[str, Meta(min_length=1)]


@dataclass(frozen=True)
class StageContext:
    """Holds what a stage needs to know of its job."""

    label: str = ""
    """Tells it from other uses of the same stage."""
    folders: tuple[str, ...] = field(default_factory=lambda: (os.getcwd(),))
    """Where relative image paths start, in order."""
    server: ModelOptions = field(default_factory=ModelOptions)
    """Where its calls go, if it makes any."""


class Stage(Step, Generic[P]):
    """A stage is a step from rows to rows. A subclass's docstring is its help, summary first."""

    name: ClassVar[str]
    takes: ClassVar[tuple[str, ...]]
    """The shapes that it is meant for. Any row with the keys that it reads will do."""
    parameters: type[P]
    defaults: ClassVar[Mapping[str, Any]] = {}
    """Its own defaults for parameters that it shares with other stages."""
    changes_rows: ClassVar[bool] = True

    def __init__(self, given: P, context: StageContext | None = None) -> None:
        self.given = given
        self.context = context or StageContext()
        self.label = self.context.label or self.name
        self.prepare()

    @classmethod
    def of(cls, values: Mapping[str, Any], context: StageContext | None = None) -> "Stage[Any]":
        """Makes the stage with these parameters. Raises `UsageError` for a wrong name or value."""
        known = cls.parameters.declared()
        for name in map(str, values):
            if field_key(name) not in known:
                raise UsageError(f"{cls.name} has no parameter {name!r}. {nearest(name, known)}")
        try:
            stated = {name: value for name, value in values.items() if value is not None}
            given = cls.parameters.pick({**cls.defaults, **stated})
            jsontext.encode(given.values())
            return cls(given, context)
        except UnicodeError:
            raise UsageError(
                f"{cls.name}: a parameter has half of a character, or bytes that are not UTF-8."
                " Write the character itself, in UTF-8."
            ) from None
        except UsageError as error:
            # Parameters are not flags.
            message = re.sub(r"^--([\w-]+)", lambda flag: field_key(flag[1]), str(error))
            raise UsageError(f"{cls.name}: {message}") from None

    def prepare(self) -> None:
        """Works out what follows from the parameters, and refuses what cannot work."""

    def steps(self) -> list[Step]:
        """Gives the stage itself, and then its selection if it has one."""
        return [self]

    def needed(self, row: Row, key: str) -> Any:
        """Gives a row's value under `key`, or rejects the row if that is blank."""
        if value := row.get(key):
            return value
        raise self.lacks(row, key)

    def needed_list(self, row: Row, key: str) -> list[Any]:
        """Acts as `needed` for a list, which a table's cell may hold as text."""
        if not (value := typed_list(row.get(key))):
            raise self.lacks(row, key)
        if type(value) is not list:
            raise wrong_kind(key, "a list", value)
        return value

    def lacks(self, row: Row, *keys: str, advice: str = "") -> Problem:
        """Gives the problem of a row that is blank under all of these keys."""
        names = " or ".join(f"`{key}`" for key in keys)
        shape = shape_of(row)
        if shape in self.takes or any(row.get(key) is not None for key in keys):
            return UnusableRow(f"{self.name} needs {names}, which is blank or missing{advice}")
        return self.wrong_shape(row, f"there is no {names}{advice}")

    def wrong_shape(self, row: Row, reason: str) -> WrongShape:
        """Gives the problem that names the row's shape and those that the stage takes."""
        found = shape_of(row) or f"of no known shape (keys: {listed(row) or 'none'})"
        needed = " or ".join(filter(None, (", ".join(self.takes[:-1]), self.takes[-1])))
        return WrongShape(f"the row is {found}, but {self.name} needs {needed}: {reason}")

    def count(self, batch: Batch, what: str, amount: int = 1) -> None:
        """Adds to one of the stage's own counters, which `counted` reads at the end."""
        if amount:
            batch.tally.count(self.label, what, amount)

    def counted(self, tally: Tally, what: str) -> int:
        return tally.counts.get(self.label, {}).get(what, 0)

    def remember(self, batch: Batch, what: str, names: Iterable[str]) -> None:
        """Keeps the first few names for the notes, however many the data has."""
        batch.tally.note_names(f"{self.label} {what}", names, amount=0)

    def remembered(self, tally: Tally, what: str) -> str:
        return listed(sorted(tally.counts.get(f"{self.label} {what}", ())))


class Builder(Stage[P]):
    """Makes a new row of each, and tells the user which columns are left behind."""

    used: Collection[str] = ()
    """The columns that live on in the new row."""

    def build(self, batch: Batch, row: Row) -> Row:
        """Gives the new row for one row of `batch`, or raises the `Problem` that drops it."""
        raise NotImplementedError

    def __call__(self, batch: Batch) -> Batch:
        built, sources = batch.map(partial(self.build, batch)), batch.items
        if len(built.items) < len(sources):
            is_kept = map(set(built.positions).__contains__, batch.positions)
            sources = list(compress(sources, is_kept))
        return self.finish(built, sources)

    def finish(self, built: Batch, sources: list[Row]) -> Batch:
        """Does what remains once a batch is built. `sources` has the old row of each new one."""
        self.remember(built, "left out", self.left_out(sources))
        return built

    def left_out(self, sources: list[Row]) -> set[str]:
        """Names the columns of these rows that the new rows lack."""
        return set[str]().union(*sources).difference(self.used)

    def notes(self, tally: Tally) -> Iterable[str]:
        if columns := self.remembered(tally, "left out"):
            yield f"{self.label} leaves out the columns {columns}."
