"""Names a table's columns, and makes rows of its cells."""

from itertools import islice
from typing import Any

from beam_fmt.core import jsontext
from beam_fmt.core.jsontext import Row

Cells = list[str]

VERDICT_COLUMNS = ("label", "kto_tag")
"""Left as text, a KTO row's `False` would go unnoticed, and the bad answer would be trained on."""
VERDICTS = {"true": True, "false": False}


class CsvColumns:
    """Makes rows of cells, a whole column at a time."""

    def __init__(self, header: list[str]) -> None:
        self._header = header
        self.named = max((place for place, name in enumerate(header, 1) if name), default=0)
        """How many cells a row needs. Any columns after these have no name."""
        self._names: list[str] = []
        taken: set[str] = set()
        for place, name in enumerate(header, 1):
            name = name or f"column_{place}"
            while name.lower() in taken:
                name = f"{name}_{place}"
            taken.add(name.lower())
            self._names.append(name)

    @property
    def has_index(self) -> bool:
        """Tells whether the first column has no name, as that of a data frame's row numbers."""
        return not self._header[0]

    @property
    def plain_names(self) -> list[str]:
        """Gives the names after any index, or none if a column is unnamed or holds KTO labels."""
        header = self._header[self.has_index :]
        is_plain = all(name and name.lower() not in VERDICT_COLUMNS for name in header)
        return self._names[self.has_index :] if is_plain else []

    def rows(self, table: list[Cells]) -> list[Any]:
        """Makes a row of each record, which has a cell for every named column."""
        rows: list[Row] = [{} for _ in table]
        for place, cells in enumerate(islice(zip(*table, strict=False), self.named)):
            name, pairs = self._names[place], zip(rows, cells, strict=True)
            if not self._header[place]:
                for row, cell in pairs:
                    is_row_number = place == 0 and cell.isdecimal()
                    if cell and not is_row_number:
                        row[name] = cell
            elif name.lower() in VERDICT_COLUMNS:
                for row, cell in pairs:
                    row[name] = VERDICTS.get(cell.strip().lower(), cell or None)
            else:
                for row, cell in pairs:
                    row[name] = cell or None
        if self.named < len(self._names):
            names = self._names[self.named :]
            for row, record in zip(rows, table, strict=True):
                row.update(
                    pair for pair in zip(names, record[self.named :], strict=False) if pair[1]
                )
        return rows

    def original(self, source: Cells | bytes) -> bytes:
        """Gives a record as JSON, or the bytes of one that could not be read."""
        return source if isinstance(source, bytes) else jsontext.encode(self.rows([source])[0])
