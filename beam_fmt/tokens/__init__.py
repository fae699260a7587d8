"""Token lengths."""

from beam_fmt.batch import Step
from beam_fmt.feature import Context, Feature


class TokenOptions(Feature):
    """Token lengths."""

    def steps(self, context: Context) -> list[Step]:
        return []
