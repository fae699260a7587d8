"""Describes the columns of the sampled rows."""

from collections import defaultdict
from typing import Any

from beam_fmt.core.jsontext import Row, SpelledFloat
from beam_fmt.quality.private import concealed
from beam_fmt.quality.redacting import for_display
from beam_fmt.report.transcript import as_text, quoted

_MOST_COLUMNS, _MOST_EXAMPLES = 200, 400
_LONGEST_EXAMPLE = 100
_TYPES = {
    str: "text",
    bool: "boolean",
    int: "integer",
    float: "number",
    SpelledFloat: "number",
    list: "list",
    dict: "object",
    type(None): "null",
}


class Columns:
    """Collects each column's types, its number of rows and an example."""

    def __init__(self) -> None:
        self._rows: dict[str, float] = defaultdict(float)
        self._types: dict[str, set[type]] = defaultdict(set)
        self._examples: dict[str, str] = {}

    def observe(self, rows: list[Row], weight: float) -> None:
        """Adds rows, each of which stands for `weight` rows of the input."""
        for row in rows:
            shown = None
            for name, value in row.items():
                self._rows[name] += weight
                self._types[name].add(type(value))
                is_wanted = name not in self._examples and len(self._examples) < _MOST_EXAMPLES
                if is_wanted and value not in (None, "", [], {}):
                    shown = shown or for_display(row)
                    self._examples[name] = quoted(as_text(shown.get(name, "")), _LONGEST_EXAMPLE)

    def described(self) -> list[dict[str, Any]]:
        """Lists the columns, the commonest first, and otherwise in the order of the rows."""
        names = sorted(self._rows, key=lambda name: -round(self._rows[name]))
        return [
            {
                "name": concealed(name),
                "types": [*dict.fromkeys(w for t, w in _TYPES.items() if t in self._types[name])],
                "rows": round(self._rows[name]),
                "example": concealed(self._examples.get(name, "")),
            }
            for name in names[:_MOST_COLUMNS]
        ]
