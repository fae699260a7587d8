"""Coded checks on records. A row is rejected for the first rule that it breaks, in this order."""

from beam_fmt.rules import content, losses, media, order, tools, weights
from beam_fmt.rules.rule import RULES as _DEFINED
from beam_fmt.rules.rule import Rule

__all__ = ["RULES", "Rule"]

_MODULES = [module.__name__ for module in (losses, order, content, tools, media, weights)]

# What is wrong for every target is the more useful thing to hear, so it comes first.
RULES = sorted(
    _DEFINED, key=lambda rule: (rule.otherwise != "rejected", _MODULES.index(rule.__module__))
)
