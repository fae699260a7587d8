"""Works with tool definitions, and ties each result to its call."""

from collections.abc import Iterator
from typing import Any

from beam_fmt.model.record import TOOL, Call, Turn

Tool = dict[str, Any]

_JSON_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
LOWER_TYPES = {name.upper(): name for name in _JSON_TYPES}
UPPER_TYPES = {name: name.upper() for name in _JSON_TYPES}


def retyped(tool: Tool, names: dict[str, str] = UPPER_TYPES) -> Tool:
    """Respells the types in a tool's schema, by default in capitals as Vertex has them."""

    def visit(schema: Any) -> Any:
        if isinstance(schema, list):
            return [visit(item) for item in schema]
        if not isinstance(schema, dict):
            return schema
        result = dict(schema)
        if isinstance(kind := schema.get("type"), str):
            result["type"] = names.get(kind, kind)
        for key in ("properties", "defs"):
            if isinstance(members := schema.get(key), dict):
                result[key] = {name: visit(item) for name, item in members.items()}
        for key in schema.keys() & {"items", "anyOf", "additionalProperties"}:
            result[key] = visit(schema[key])
        return result

    return {**tool, "parameters": visit(tool["parameters"])} if "parameters" in tool else tool


def wrapped(tools: list[Tool]) -> list[Tool]:
    """Puts each definition in OpenAI's `function` wrapper."""
    return [{"type": "function", "function": tool} for tool in tools]


def call_object(call: Call) -> dict[str, Any]:
    """Gives a call as an object of its name and arguments."""
    return {"name": call.name, "arguments": call.arguments}


def answered(calls: tuple[Call, ...], results: list[Turn]) -> list[int]:
    """Gives the index of the call that each result answers, by id, else name, else order."""
    if len(calls) == 1 or not any(result.call_id or result.tool_name for result in results):
        return list(range(len(results)))
    waiting: dict[tuple[str, str | None], list[int]] = {}
    for place, call in reversed(list(enumerate(calls))):
        for tie in (("id", call.id), ("name", call.name), ("order", "")):
            waiting.setdefault(tie, []).append(place)
    taken: dict[int, None] = {}
    for extra, result in enumerate(results, len(calls)):
        ties = (("id", result.call_id or ""), ("name", result.tool_name), ("order", ""))
        open_places = (p for tie in ties for p in _popped(waiting.get(tie, [])) if p not in taken)
        taken[next(open_places, extra)] = None
    return list(taken)


def _popped(places: list[int]) -> Iterator[int]:
    while places:
        yield places.pop()


def in_call_order(turns: list[Turn]) -> list[Turn]:
    """Sorts each run of results as their calls were made, since most formats tie by order."""
    for start, turn in enumerate(turns, 1):
        if len(turn.calls) > 1:
            results = results_after(turns, start)
            by_place = dict(zip(answered(turn.calls, results), results, strict=True))
            turns[start : start + len(results)] = [by_place[place] for place in sorted(by_place)]
    return turns


def results_after(turns: list[Turn], start: int) -> list[Turn]:
    """Gives the run of tool results that begins at `start`."""
    end = start
    while end < len(turns) and turns[end].role == TOOL:
        end += 1
    return turns[start:end]


def linked(turns: list[Turn]) -> list[Turn]:
    """Gives every call an id, and every result its call's id and name. Ids follow position."""
    ids = [call.id for turn in turns for call in turn.calls]
    usable = None not in ids and len(set(ids)) == len(ids)
    fresh = (f"call_{number}" for number in range(len(ids)))
    waiting: Iterator[Call] = iter(())
    result = []
    for turn in turns:
        if turn.calls:
            if not usable:
                calls = tuple(Call(call.name, call.arguments, next(fresh)) for call in turn.calls)
                turn = turn.changed(calls=calls)
            waiting = iter(turn.calls)
        elif turn.role == TOOL and (call := next(waiting, None)):
            turn = turn.changed(call_id=call.id, tool_name=call.name)
        result.append(turn)
    return result
