"""Lists every code, from every part of the product."""

import importlib
import os
import pkgutil

from beam_fmt.core.problems import PROBLEMS, Problem
from beam_fmt.formats import FORMATS
from beam_fmt.rules import Rule


def all_problems() -> dict[str, type[Problem]]:
    """Gives every problem by its code, after importing all the modules that may define one."""
    for module in pkgutil.walk_packages([os.path.dirname(__file__)], "beam_fmt."):
        if not module.name.startswith("beam_fmt.storage."):  # These need their cloud's client.
            importlib.import_module(module.name)
    return dict(sorted(PROBLEMS.items()))


def effect(problem: type[Problem]) -> str:
    """Says what happens to a row that has this problem, in a word or two."""
    words = {
        "rejected": "error",
        "warning": "warning",
        "filtered": "filtered",
        "duplicates": "duplicate",
    }
    if not issubclass(problem, Rule):
        return words[problem.outcome]
    if problem.otherwise == "rejected":
        return "error"
    return "warning or error" if problem.otherwise else "error for some"


def refusing(problem: type[Problem]) -> list[str]:
    """Lists the targets for which a problem is an error, if that depends on the target."""
    if not issubclass(problem, Rule) or problem.otherwise == "rejected":
        return []
    targets = (each for each in FORMATS.values() if each.write)
    return [each.name for each in targets if problem.outcome_for(each) == "rejected"]
