"""Defines the problem of a row in a data set that a job only compares with, as for --exclude."""

from beam_fmt.core.problems import Problem


class UnreadableReference(Problem):
    """A row of the data set given to --exclude could not be read, so nothing was compared with it.

    The run fails if there are more of these than --max-errors allows.

    Fix: repair the row; `beam-fmt validate` on that data set lists them all.
    """

    outcome = "warning"
