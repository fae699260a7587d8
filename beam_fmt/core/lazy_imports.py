"""A package's public names, imported on first use, so that the command starts at once."""

import importlib
from collections.abc import Callable, Container
from typing import Any


def exports(names: Container[str], *modules: str) -> Callable[[str], Any]:
    """Makes a package's `__getattr__`, which looks for each of `names` in these modules."""

    def find(name: str) -> Any:
        for module in map(importlib.import_module, modules if name in names else ()):
            if hasattr(module, name):
                return getattr(module, name)
        raise AttributeError(name)

    return find
