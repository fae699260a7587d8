"""What the HTML report shows of the rows themselves."""

from beam_fmt.batch import Step
from beam_fmt.feature import Context, Feature


class ReportOptions(Feature):
    """The report."""

    def steps(self, context: Context) -> list[Step]:
        return []
