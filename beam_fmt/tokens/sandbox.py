"""Extends Jinja's sandbox, so that it also stops a template that runs away in time or in size."""

import functools
import sys
import time
from collections.abc import Sized
from typing import Any

from jinja2 import Template, nodes, pass_context
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

_BUDGET = "the budget"
"""Not an identifier, so that no template can name it."""
_MAKERS = (nodes.Add, nodes.Call, nodes.Concat, nodes.Filter, nodes.Mod, nodes.Mul)
_LEAST_ROOM, _MOST_GROWTH = 2**20, 50
_MOST_BITS = 10_000


class _Budget:
    def __init__(self, values: dict[str, Any], seconds: float) -> None:
        self._values, self._deadline = values, time.thread_time() + seconds
        self.written = 0

    @functools.cached_property
    def _room(self) -> int:
        return _LEAST_ROOM + _MOST_GROWTH * len(str(self._values))

    def check(self, size: int) -> None:
        if size > _LEAST_ROOM and size > self._room:
            raise SecurityError("it makes far more text than the row has")
        if time.thread_time() > self._deadline:
            raise SecurityError("it does not finish")


class Sandbox(ImmutableSandboxedEnvironment):
    """Compiles Jinja templates with checks of time and size, so that `render` can stop them."""

    intercepted_binops = frozenset({"*", "**"})

    def load(self, text: str) -> Template:
        self.filters |= {"_made": _made, "_written": _written}
        return self.from_string(_Metering().visit(self.parse(text)).set_environment(self))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        """Checks `*` and `**` beforehand, since they can outgrow any limit in one step."""
        power = right if operator == "**" and isinstance(right, int) else 1
        if isinstance(left, int) and left.bit_length() * power > _MOST_BITS:
            raise SecurityError("it makes a huge number")
        for repeated, times in ((left, right), (right, left)):
            if isinstance(repeated, Sized) and isinstance(times, int):
                context.parent[_BUDGET].check(len(repeated) * times)
        return super().call_binop(context, operator, left, right)


def render(template: Template, values: dict[str, Any], seconds: float) -> str:
    """Renders a template. Raises `SecurityError` past `seconds` of CPU or for far too much text."""
    return template.render({**values, _BUDGET: _Budget(values, seconds)})


class _Metering(NodeTransformer):
    """Passes all that a template makes, loops over or writes through a filter that checks it."""

    def generic_visit(self, node: nodes.Node, *_: Any, **__: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.Output):
            node.nodes = [_through("_written", _unchecked(child)) for child in node.nodes]
        elif isinstance(node, nodes.For):
            node.iter = _through("_made", node.iter)
        elif isinstance(node, nodes.Add):
            node.left = _unchecked(node.left)  # One check serves a whole sum.
        elif isinstance(node, nodes.CallBlock):
            node.call = _unchecked(node.call)  # Jinja needs the call itself here.
        return _through("_made", node) if isinstance(node, _MAKERS) else node


def _unchecked(node: Any) -> Any:
    return node.node if isinstance(node, nodes.Filter) and node.name == "_made" else node


def _through(name: str, node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


@pass_context
def _made(context: Context, value: Any) -> Any:
    context.parent[_BUDGET].check(sys.getsizeof(value))
    return value


@pass_context
def _written(context: Context, value: Any) -> str:
    budget, text = context.parent[_BUDGET], str(value)
    budget.written += len(text)
    budget.check(budget.written)
    return text
