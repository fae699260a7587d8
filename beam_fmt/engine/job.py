"""All that a task needs to know of its job. It is small, and travels with every task."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from beam_fmt.containers import ReadOptions
from beam_fmt.core.options import Options, option, parse_amount, parse_size
from beam_fmt.core.positions import LINE_BITS
from beam_fmt.core.problems import UsageError
from beam_fmt.core.selection import Selection
from beam_fmt.core.step import Step
from beam_fmt.core.streaming import Streaming
from beam_fmt.storage import StorageOptions, Store, store_for
from beam_fmt.storage.destination import Destination


class OutputOptions(Options):
    """Output."""

    container: Literal["jsonl", "json", "parquet"] | None = option(
        default=None, help="The kind of file. Default: the name of OUT, else the format's own."
    )
    compression: Literal["gzip", "zstd"] | None = option(default=None, help="Compress each shard.")
    shards: int | None = option(default=None, metavar="N", help="Write this many shards.")
    shard_size: int | str | None = option(
        default=None,
        metavar="SIZE",
        help="Write the fewest shards that each hold at most this much JSON, such as 500MB.",
    )
    max_errors: int | str | None = option(
        default=None,
        metavar="N|P%",
        help="Fail if more rows are rejected. Default: more than 5% and more than 100.",
    )
    overwrite: bool = option(default=False, help="Replace what an earlier run wrote to OUT.")

    def __post_init__(self) -> None:
        if self.shards is not None and self.shard_size is not None:
            raise UsageError("--shards and --shard-size conflict. Give only one.")
        if self.shards is not None and self.shards < 1:
            raise UsageError(f"--shards cannot be {self.shards}. Give 1 or more.")
        if self.shard_size is not None:
            parse_size("shard_size", self.shard_size)
        if self.max_errors is not None:
            parse_amount("max_errors", self.max_errors)


@dataclass(frozen=True, kw_only=True)
class Job:
    """A job is a planned run: its steps, its options and where it writes."""

    command: str
    passes: tuple[tuple[Step, ...], ...]
    """The steps of each pass over the rows. A pass's selections are decided before the next."""
    target: str | None
    """The format of the output, unless that is just rows."""
    writes_data: bool
    allows_damage: bool
    fast_path: bool
    storage: StorageOptions
    read: ReadOptions
    output: OutputOptions
    """With the container settled."""
    destination: Destination
    settings: dict[str, Any]
    """For the report."""
    input_size: int
    name: str
    """A hash of the version, the inputs and the settings. A rerun resumes under the same name."""
    run_id: str
    references: dict[int, int] = field(default_factory=dict)
    """For each input that only a selection consults, the number of that selection."""
    reference_size: int = 0
    sources: dict[str, int] = field(default_factory=dict)
    """In a mixture, the name of each input and the number of its first block."""
    command_line: tuple[str, ...] = ()
    """The words that the user typed, less any secrets, for the page of a failed run."""
    notes: tuple[str, ...] = ()
    """What the report says about the choice of input files."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.storage.apply()

    @property
    def store(self) -> Store:
        """Gives the store that holds the output."""
        return store_for(self.destination.folder)

    @property
    def staging(self) -> str:
        """Gives the hidden folder in which the job's work waits for the commit."""
        return f"{self.destination.hidden}/{self.name}"

    @property
    def staged_output(self) -> str:
        """Gives the folder whose files the commit moves into the output."""
        return f"{self.staging}/out"

    @property
    def steps(self) -> list[Step]:
        """Lists the steps of all passes, in order."""
        return [step for steps in self.passes for step in steps]

    @property
    def counts_first(self) -> bool:
        """Tells whether blocks are counted first, since the first pass asks for row numbers."""
        return any(step.needs_index for step in self.passes[0])

    @property
    def selections(self) -> list[Selection]:
        """Lists the steps that need the whole data set."""
        return [step for step in self.steps if isinstance(step, Selection)]

    @property
    def multiplies(self) -> bool:
        """Tells whether one row may come out as several."""
        return any(step.multiplies for step in self.steps)

    def sources_at(self, positions: NDArray[Any]) -> NDArray[np.intp]:
        """Gives the number of each row's source in a mixture."""
        firsts = np.array([*self.sources.values()])
        return np.asarray(firsts.searchsorted(positions >> LINE_BITS, "right") - 1)

    @property
    def splits(self) -> tuple[str, ...]:
        """Gives the names of the output's splits, if it has any."""
        return next((step.splits for step in self.passes[-1] if step.splits), ())


def into_passes(stages: list[list[Step]]) -> tuple[tuple[Step, ...], ...]:
    """Joins stages into one pass over the rows, unless one has to wait for the whole data set."""
    passes: list[list[Step]] = [[]]
    for stage in stages:
        must_wait = any(isinstance(step, Selection) or step.ends_pass for step in passes[-1])
        is_streaming = any(isinstance(step, Streaming) for step in stage)
        if must_wait or is_streaming or (passes[-1] and any(step.needs_index for step in stage)):
            passes.append([])
        passes[-1] += stage
    return tuple(map(tuple, passes))
