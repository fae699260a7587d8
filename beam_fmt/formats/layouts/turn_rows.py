"""Layouts with one turn to a row, tied together by a conversation's id or by links to parents."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from beam_fmt.core.jsontext import Row
from beam_fmt.formats.layouts import trees
from beam_fmt.formats.layouts.names import Names, Rearrange
from beam_fmt.formats.read.faults import LoneTurn
from beam_fmt.formats.read.flat import PROMPT_KEYS
from beam_fmt.formats.read.lists import LIST_KEYS
from beam_fmt.formats.read.reading import Reading

_ROLE = "role|from|speaker|author|sender"
_TEXT = "content|value|text|message|utterance"
_GROUP = "(conversation|conv|dialog|dialogue|chat|session|thread|(message_)?tree)_(id|hash|uuid)"
_OWN_ID = "((message|msg|node|turn)_)(id|uuid)"
_PARENT = "parent(_message)?(_(id|uuid))?|(in_)?reply_to(_id)?"
_ORDER = "(turn|message|msg|utterance)_(id|idx|index|number|num|no)|turn|position|seq|order|step"


class TurnColumns(NamedTuple):
    """Names the columns that tie rows of one turn each together."""

    role: str
    group: str | None
    own_id: str | None
    parent: str | None
    """If this is given, the rows are a tree."""
    order: str | None

    def is_turn(self, row: Row) -> bool:
        """Tells whether a row is a turn that can be tied to others."""
        tie = self.own_id if self.parent else self.group
        return self.role in row and row.get(tie or "") not in (None, "")

    def parent_of(self, row: Row) -> str | None:
        """Gives the id of the turn to which this one replies."""
        parent = row.get(self.parent or "")
        return None if parent in (None, "") else str(parent)

    def conversation(self, rows: list[Row]) -> tuple[Row, list[int]]:
        """Joins one conversation's rows, a tree's root first. Also says which rows it used."""
        if self.parent:
            path = self._best_path(rows)
            own = {self.own_id, self.parent, *trees.as_turn(rows[0])}
            shared = {key: value for key, value in rows[0].items() if key not in own}
            return shared | {"messages": [trees.as_turn(rows[at]) for at in path]}, path
        path, first = list(range(len(rows))), rows[0]
        if self.order and all(str(row.get(self.order)).isdecimal() for row in rows):
            path.sort(key=lambda at: int(rows[at][self.order or ""]))
        own = {self.role, self.order, *trees.as_turn(first)}
        shared = {
            k: v for k, v in first.items() if k not in own and all(r.get(k) == v for r in rows)
        }
        turns = [
            {
                key: value
                for key, value in rows[at].items()
                if key not in shared and key != self.order
            }
            for at in path
        ]
        return shared | {"messages": turns}, path

    def _best_path(self, rows: list[Row]) -> list[int]:
        replies: dict[str | None, list[Row]] = defaultdict(list)
        for row in rows[1:]:
            replies[self.parent_of(row)].append(row)
        path = [rows[0]]
        while reply := trees.best_reply(replies.pop(str(path[-1][self.own_id or ""]), [])):
            path.append(reply)
        places = {id(row): at for at, row in enumerate(rows)}
        return [places[id(row)] for row in trees.answered_part(path)]


def typical_turn(rows: Sequence[Row]) -> Row:
    """Merges those of some rows that may be turns, since a tree's root may lack a `parent_id`."""
    turns = [row for row in rows if row.keys().isdisjoint((*LIST_KEYS, *PROMPT_KEYS))]
    return {key: value for row in turns or rows[:1] for key, value in row.items()}


def turn_columns(row: Row, group: str | None, fields: Mapping[str, str]) -> TurnColumns | None:
    """Finds the columns that tie such rows together. `fields` are those of --map."""
    names = Names(fields.get(key, key) for key in row)
    given = {fields.get(key, key): key for key in row}

    def column(*families: str) -> str | None:
        return next((given[key] for family in families for key in names.like(family)), None)

    role, own_id, parent = column(_ROLE), column(_OWN_ID, "id|uuid"), column(_PARENT)
    group, parent = group or column(_GROUP), parent if own_id else None
    if names.turns or names.prompt or not (role and column(_TEXT) and (group or parent)):
        return None
    return TurnColumns(role, group, own_id, parent, column(_ORDER))


def lone_turn(names: Names) -> Rearrange | None:
    """Rejects a row that is one turn, and that nothing has joined to the others."""
    roles = names.like(_ROLE)
    if names.turns or names.prompt or names.has_sides or not (roles and names.like(_TEXT)):
        return None
    group = next(iter(names.like(_GROUP) or names.like(r"(\w+_)?id")), "COLUMN")

    def refuse(row: Row, reading: Reading) -> Row | None:
        if str(row[roles[0]]).strip().lower() not in reading.roles:
            return None
        raise LoneTurn(
            "the row is one turn. Name the column that the turns of a conversation share,"
            f" as in `beam-fmt convert --group-by {group}`"
        )

    return refuse
