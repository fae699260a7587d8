"""Images."""

from beam_fmt.batch import Step
from beam_fmt.feature import Context, Feature


class ImageOptions(Feature):
    """Images."""

    def steps(self, context: Context) -> list[Step]:
        return []
