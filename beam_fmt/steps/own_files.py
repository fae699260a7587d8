"""Loads a function from one of the user's Python files, which travels to workers as source text."""

import ast
import builtins
import functools
import importlib.util
import os
import sys
import traceback
import types
import uuid
from collections.abc import Callable, Iterator
from typing import Any

from beam_fmt.core.problems import UsageError, nearest
from beam_fmt.inputs.files import no_such_file
from beam_fmt.storage import store_for

Sources = tuple[tuple[str, str], ...]
"""The path and the text of a file, and then of the files beside it that it imports."""


class FileFunction:
    """Calls the function that `FILE.py:NAME` names. Each process runs the file once."""

    def __init__(self, reference: str) -> None:
        path, colon, self.__name__ = reference.rpartition(":")
        if not (colon and self.__name__.isidentifier()):
            raise UsageError(f"{reference!r} names no function. Write it as FILE.py:FUNCTION.")
        if not store_for(path).stat(path):
            raise no_such_file(path)
        self.package = f"beam_fmt_own_{uuid.uuid4().hex}"
        """A name of its own, so that a later job in this process runs the file afresh."""
        try:
            self.sources = tuple(_with_neighbours(path, {}).items())
            module = _modules(self.package, self.sources)(path)
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {frame.lineno}," for frame in frames if frame.filename == path]
            raise UsageError(
                f"{path}{''.join(lines[-1:])} raised {type(error).__name__}: {error}. Correct it."
            ) from None
        functions = [name for name, value in vars(module).items() if callable(value)]
        if self.__name__ not in functions:
            advice = nearest(self.__name__, functions) if functions else "Define it there."
            raise UsageError(f"{path} has no function {self.__name__}. {advice}")

    def load(self) -> Callable[..., Any]:
        """Gives the function itself."""
        module = _modules(self.package, self.sources)(self.sources[0][0])
        function: Callable[..., Any] = getattr(module, self.__name__)
        return function


def _with_neighbours(path: str, texts: dict[str, str]) -> dict[str, str]:
    texts[path] = importlib.util.decode_source(store_for(path).read(path))
    for name in _imported(ast.parse(texts[path], path)):
        if (other := _beside(path, name)) not in texts and store_for(other).stat(other):
            _with_neighbours(other, texts)
    return texts


def _imported(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module


def _beside(path: str, module: str) -> str:
    return os.path.join(os.path.dirname(path), f"{module}.py")


@functools.lru_cache(64)
def _modules(package: str, sources: Sources) -> Callable[[str], types.ModuleType]:
    """Gives a loader of these files, whose imports of each other bypass `sys.path`."""
    texts, loaded = dict(sources), dict[str, types.ModuleType]()

    def own_import(name: str, *arguments: Any, **keywords: Any) -> Any:
        path = _beside(sources[0][0], name)
        return load(path) if path in texts else __import__(name, *arguments, **keywords)

    def load(path: str) -> types.ModuleType:
        if path not in loaded:
            name = f"{package}_{len(loaded)}"
            module = loaded[path] = sys.modules[name] = types.ModuleType(name)
            own_builtins = {**vars(builtins), "__import__": own_import}
            vars(module).update(__file__=path, __builtins__=own_builtins)
            exec(compile(texts[path], path, "exec"), vars(module))
        return loaded[path]

    return load
