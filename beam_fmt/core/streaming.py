"""Steps that take all of a job's rows in one task, such as those that call a model."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from beam_fmt.core.batch import Batch
from beam_fmt.core.step import Step
from beam_fmt.core.tally import Tally

ROWS, TOKENS = " rows", " tokens"
"""The endings of the names of the progress phases that count something other than bytes."""
USAGE = "usage"
"""The tally's topic for the requests and tokens of each stage and model."""


class Stream(NamedTuple):
    """Holds all the rows that reach a `Streaming` step, and what it may know of their job."""

    batches: Callable[[], Iterator[Batch]]
    """Reads the rows from the start, each time that it is called. Each has its row number."""
    rows: int
    tally: Tally
    lasting: str
    """A folder that outlives the run, for what a later run can use."""
    staging: str = ""
    """A folder that the job's steps share until the run ends, if there is one."""


class Streaming(Step):
    """Takes the whole stream of rows, so that its limits hold for the whole job.

    It is the first step of a pass, and does its work in `over`.
    """

    needs_index = True
    ends_pass = True

    def __call__(self, batch: Batch) -> Batch:
        """Changes nothing, since the rows that reach this call have come out of `over`."""
        return batch

    def over(self, stream: Stream) -> Iterator[Batch]:
        """Yields the results in the order of the rows."""
        raise NotImplementedError

    def usage(self, tally: Tally) -> list[dict[str, Any]]:
        """Returns the report's entries for the requests and tokens that the step used."""
        return []
