"""Implements --source-column, which adds a column that says where each row came from."""

import os
from collections.abc import Iterable

from msgspec.structs import replace

from beam_fmt.core.batch import Batch
from beam_fmt.core.options import option
from beam_fmt.core.problems import UsageError
from beam_fmt.core.step import Step
from beam_fmt.core.tally import Tally
from beam_fmt.core.wording import many, printable
from beam_fmt.model.record import Record
from beam_fmt.steps.feature import Context, Feature
from beam_fmt.storage.base import as_typed

_OWN = "own-source"


class SourceColumnOptions(Feature):
    """Choosing rows."""

    source_column: str | None = option(
        default=None,
        metavar="NAME",
        help="Add a column with the path of each row's file, or in a mixture its source's name.",
    )

    def steps(self, context: Context) -> list[Step]:
        name, target = self.source_column, context.target
        if name is None:
            return []
        if target.carry is None and name not in target.takes:
            raise UsageError(f"{target.name} has no room for columns. Leave out --source-column.")
        if not name or name.lower() in target.reserved:
            raise UsageError(f"--source-column cannot be {name!r} in {target.name}. Try `source`.")
        return [NameColumn(name, context.sources) if context.sources else FileColumn(name, context)]


class FileColumn(Step):
    """Adds the path of each row's file, unless the row has a value of its own there.

    In a recipe the path is the recipe's own, so that it does not depend on the working folder.
    """

    fast_path = reads_file_name = True

    def __init__(self, column: str, context: Context) -> None:
        self.column, self.folder = column, printable(os.path.join(context.recipe_folder, ""))

    def __call__(self, batch: Batch) -> Batch:
        def with_source(record: Record) -> Record:
            if record.columns.get(self.column) is not None:
                batch.tally.count(_OWN, self.column)
                return record
            path = as_typed(printable(batch.origins[batch.index].file).removeprefix(self.folder))
            return replace(record, columns={**record.columns, self.column: path})

        return batch.map(with_source)

    def notes(self, tally: Tally) -> Iterable[str]:
        if rows := tally.counts.get(_OWN, {}).get(self.column):
            yield (
                f"`{self.column}` already had a value in {rows:,} of the rows, which they keep."
                " To name every row's file, give --source-column a new name."
            )


class NameColumn(Step):
    """Adds the name of each row's source. A value that the row has there moves aside."""

    fast_path = True
    """Each source has its own templates."""

    def __init__(self, column: str, names: tuple[str, ...]) -> None:
        self.column, self.names = column, names

    def __call__(self, batch: Batch) -> Batch:
        def with_source(record: Record) -> Record:
            name = self.names[batch.origins[batch.index].input]
            columns = {**record.columns, self.column: name}
            if (own := record.columns.get(self.column)) is not None:
                aside = self.column
                while aside in columns:
                    aside = f"original_{aside}"
                columns[aside] = own
                batch.tally.count(_OWN, aside)
            return replace(record, columns=columns)

        return batch.map(with_source)

    def notes(self, tally: Tally) -> Iterable[str]:
        for aside, rows in sorted(tally.counts.get(_OWN, {}).items()):
            yield f"The input's own `{self.column}` moved to `{aside}` in {many(rows)}."
