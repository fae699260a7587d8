"""Merging data sets."""

from beam_fmt.batch import Step
from beam_fmt.feature import Context, Feature


class FilterOptions(Feature):
    """Choosing rows."""

    def steps(self, context: Context) -> list[Step]:
        return []


class MergeOptions(Feature):
    """Merging."""

    def steps(self, context: Context) -> list[Step]:
        return []
