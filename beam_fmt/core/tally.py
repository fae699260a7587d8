"""Counts and examples, gathered batch by batch and merged in any order to the same result."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

EXAMPLES = 3
MOST_NAMES = 200


class Tally(msgspec.Struct):
    """A tally holds the counts and examples that steps gather for the report."""

    counts: dict[str, dict[str, int]] = {}
    """By topic (such as "formats"), then by name."""
    samples: dict[str, list[tuple[int, Any]]] = {}
    """By topic, the few `(rank, JSON value)` of lowest rank. A position makes a good rank."""
    limits: dict[str, int] = {}
    """By topic, how many samples or names are kept."""

    def count(self, topic: str, name: str, amount: int = 1) -> None:
        """Adds to the count of one name under a topic."""
        names = self.counts.setdefault(topic, {})
        names[name] = names.get(name, 0) + amount
        if topic in self.limits and len(names) > self.limits[topic]:
            del names[max(names)]

    def count_each(self, topic: str, names: Iterable[str] | Mapping[str, int]) -> None:
        """Counts each of some names, or adds a mapping's amounts."""
        for name, amount in Counter(names).items():
            self.count(topic, name, amount)

    def note_names(self, topic: str, names: Iterable[str], amount: int = 1) -> None:
        """Counts names that are users' own. Only the first few in sorted order are kept."""
        for name, times in Counter(names).items():
            self.limits[topic] = MOST_NAMES
            self.count(topic, name, times * amount)

    def wants(self, topic: str, rank: int) -> bool:
        """Tells whether `sample` would keep this rank, for values that are costly to make."""
        kept = self.samples.get(topic)
        return not kept or len(kept) < self.limits[topic] or rank < kept[-1][0]

    def sample(self, topic: str, rank: int, value: Any, limit: int = EXAMPLES) -> None:
        """Keeps an example, if it is among the `limit` of lowest rank under its topic."""
        if self.wants(topic, rank):
            self.limits[topic] = limit
            kept = [*self.samples.get(topic, ()), (rank, value)]
            self.samples[topic] = sorted(kept, key=lambda sample: sample[0])[:limit]

    def merge(self, other: "Tally", times: int = 1) -> None:
        """Adds another tally's examples, and its counts multiplied by `times`."""
        self.limits |= other.limits
        for topic, names in other.counts.items():
            for name, amount in names.items():
                self.count(topic, name, amount * times)
        for topic, samples in other.samples.items():
            for rank, value in samples:
                self.sample(topic, rank, value, other.limits[topic])
