"""Divides a mixture's total among its sources, by their weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from beam_fmt.core.wording import many

MOST_REPEATS = 1000


@dataclass(frozen=True)
class Proportions:
    """Holds what a recipe asks of the training rows. Each tuple has an item for each source."""

    names: tuple[str, ...]
    weights: tuple[float, ...]
    max_repeats: tuple[int, ...]
    unit: Literal["rows", "tokens"]
    total: int | None
    """None asks for the largest mixture that the weights allow."""

    @property
    def shares(self) -> list[Fraction]:
        """Gives each source's share, exactly as its weight was written."""
        weights = [Fraction(str(weight)) for weight in self.weights]
        return [weight / sum(weights) for weight in weights]

    def largest(self, available: Sequence[int]) -> int:
        """Gives the largest total that these amounts of rows or tokens can fill."""
        sources = zip(available, self.max_repeats, self.shares, strict=True)
        return min(math.floor(amount * repeats / share) for amount, repeats, share in sources)

    def quotas(self, available: Sequence[int]) -> list[int]:
        """Rounds each source's share of the total, so that the quotas add up to it.

        Those with the largest remainders are rounded up, as far as they have the rows for it.
        """
        total = self.total or self.largest(available)
        exact = [share * total for share in self.shares]
        quotas = list(map(math.floor, exact))

        def claim(at: int) -> tuple[bool, Fraction, str]:
            is_full = quotas[at] >= available[at] * self.max_repeats[at]
            return is_full or quotas[at] == exact[at], quotas[at] - exact[at], self.names[at]

        for at in sorted(range(len(quotas)), key=claim)[: total - sum(quotas)]:
            quotas[at] += 1
        return quotas

    def shortfall(self, available: Sequence[int]) -> str | None:
        """Says which sources cannot fill their quotas, by how much, and what to change."""
        if empty := [name for name, has in zip(self.names, available, strict=True) if not has]:
            return (
                f"No training row is left of the source {', '.join(empty)}. See above where its"
                " rows went, and change its options or take it out of the recipe."
            )
        noun, sentences, changes = self.unit.removesuffix("s"), [], []
        sources = zip(self.names, available, self.max_repeats, self.quotas(available), strict=True)
        for name, has, repeats, quota in sources:
            if quota > has * repeats:
                repeated = f", or {has * repeats:,} with repeats" if repeats > 1 else ""
                sentences.append(
                    f"The source {name} is {many(quota - has * repeats, noun)} short: its share is"
                    f" {quota:,}, and it has {has:,}{repeated}."
                )
                changes.append((name, -(-quota // has)))
        if not sentences:
            return None
        remedy = f"lower the weight of {' and '.join(name for name, _ in changes)}"
        if all(repeats <= MOST_REPEATS for _, repeats in changes):
            remedy += ", or give " + " and ".join(f"{n} `max_repeats: {r}`" for n, r in changes)
        lower = f"Lower total_{self.unit} to {self.largest(available)}"
        return f"{' '.join(sentences)} {lower}, {remedy}."
