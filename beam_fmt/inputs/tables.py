"""Takes tables in the caller's memory as inputs: pandas, Polars, Arrow, `datasets`, lists of rows.

They are known by the methods that they have, so none of those packages is imported.
"""

import contextlib
import io
import itertools
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from beam_fmt.core.plain_values import json_line
from beam_fmt.core.problems import UsageError, excerpt
from beam_fmt.core.wording import listed
from beam_fmt.storage.base import SAVED_TABLE

_ROWS_AT_ONCE = 1000


@contextlib.contextmanager
def saving_tables(inputs: Any) -> Iterator[tuple[str, ...]]:
    """Gives a job's inputs as paths, with a temporary file for each table.

    `inputs` is a path, a table, several of those, or rows.
    """
    if isinstance(inputs, str | os.PathLike) or _is_table(inputs):
        inputs = [inputs]
    first, items = _peeked(_checked(inputs))
    with contextlib.ExitStack() as stack:

        def path_of(given: Any) -> str:
            if isinstance(given, str | os.PathLike):
                return str(os.fspath(given))
            saved = stack.enter_context(tempfile.NamedTemporaryFile(suffix=SAVED_TABLE))
            saved.writelines(line + b"\n" for line in map(json_line, rows_of(given)))
            saved.flush()
            return saved.name

        yield tuple(map(path_of, [items] if isinstance(first, Mapping) else items))


def rows_of(given: Any) -> Iterator[Any]:
    """Gives the rows of a table, or the items of any other iterable."""
    if hasattr(given, "itertuples"):
        return _frame_rows(given)
    if _is_data_set(given):
        # Arrow keeps images undecoded, and the features that name a class label's numbers.
        tables = given.with_format("arrow").iter(_ROWS_AT_ONCE)
        features = given.features and given.features.arrow_schema.metadata
        return _arrow_rows(table.replace_schema_metadata(features or {}) for table in tables)
    if _is_table(given):
        import pyarrow as pa

        batches = pa.RecordBatchReader.from_stream(given)
        return _arrow_rows(
            batch[at : at + _ROWS_AT_ONCE]
            for batch in batches
            for at in range(0, len(batch), _ROWS_AT_ONCE)
        )
    return iter(_checked(given))


def _is_table(given: Any) -> bool:
    """Tells a table from other iterables. A single column, such as a Series, is no table."""
    is_arrow = hasattr(given, "__arrow_c_stream__") and hasattr(given, "schema")
    return is_arrow or hasattr(given, "itertuples") or _is_data_set(given)


def _is_data_set(given: Any) -> bool:
    return hasattr(given, "with_format") and not isinstance(given, Mapping)


def _checked(given: Any) -> Iterable[Any]:
    if isinstance(given, Mapping):
        raise UsageError(
            f"The input is a mapping with the keys {listed(map(str, given))}. Give a list of rows,"
            ' or one split of a data set, as in data["train"].'
        )
    if hasattr(given, "collect_schema"):
        raise UsageError("The input is a lazy frame. Call its collect() first.")
    if not isinstance(given, Iterable):
        raise UsageError(f"The input cannot be {excerpt(given)}. Give a path, a table or rows.")
    return given


def _peeked(items: Iterable[Any]) -> tuple[Any, Iterator[Any]]:
    first = list(itertools.islice(rest := iter(items), 1))
    return next(iter(first), None), itertools.chain(first, rest)


def _frame_rows(frame: Any) -> Iterator[dict[Any, Any]]:
    """Reads pandas cell by cell, since Arrow would refuse or recast a column of mixed values."""
    if named := [name for name in frame.index.names if name not in (None, *frame.columns)]:
        frame = frame.reset_index(named)
    if frame.columns.has_duplicates:
        raise UsageError("The data frame has two columns of one name. Rename or drop one.")
    names = list(map(str, frame.columns))
    columns = (each.array for _, each in frame.items())
    return (dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True))


def _arrow_rows(batches: Iterable[Any]) -> Iterator[Any]:
    import pyarrow as pa

    from beam_fmt.containers import ReadOptions
    from beam_fmt.containers.arrow_reading import read_arrow
    from beam_fmt.containers.chunk import DamagedInput

    try:
        for table in map(pa.table, batches):
            with pa.ipc.new_stream(file := io.BytesIO(), table.schema) as writer:
                writer.write(table)
            for rows in read_arrow(file, ReadOptions().row_limit, large=False):
                yield from (row for chunk in rows.decoded() for row in chunk.rows)
    except DamagedInput as error:
        raise UsageError(f"The table cannot be read: {error}") from None
