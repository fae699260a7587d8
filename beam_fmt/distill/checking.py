"""Checking rows against EasyDistill's shapes."""

from beam_fmt.batch import Step
from beam_fmt.feature import Context, Feature


class ShapeOptions(Feature):
    """EasyDistill rows."""

    def steps(self, context: Context) -> list[Step]:
        return []
