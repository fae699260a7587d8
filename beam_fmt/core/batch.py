"""A batch is a few hundred KB of rows, with where each came from and what was dropped."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from numpy.typing import NDArray

from beam_fmt.core.problems import Outcome, Problem
from beam_fmt.core.tally import EXAMPLES, Tally

SHOWN_OF_A_ROW = 2000

_SLIPS = (AttributeError, LookupError, RecursionError, TypeError)


class UnforeseenRow(Problem):
    """The row is odd in a way that beam-fmt has no check for. That is a fault in beam-fmt.

    It costs this row alone, so that one row cannot end a long run.

    Fix: report the row's `raw` text and message.
    """


class Origin(NamedTuple):
    """Says which file a row was read from."""

    file: str
    input: int = 0
    """Which of the job's inputs led to the file."""
    first_file: str | None = None
    """For a row of an errors file, where it says that it came from. Any row can claim anything."""
    split: str = ""
    """The split of the input that the file is part of, if that is known."""
    is_converted: bool = False
    """True while the row is as an earlier conversion wrote it, so its layout is settled."""


class Drop(msgspec.Struct, array_like=True):
    """A drop is a row that was not kept, with the reason."""

    position: int
    outcome: Outcome
    code: str
    message: str = ""
    raw: bytes = b""
    of: int = -1
    """The position of the row that it matched, if that is the reason."""
    similarity: float = 1.0


@dataclass(slots=True)
class Batch:
    """Holds rows (dicts) or records, and beside each what is known of where it came from.

    All the batches that descend from one share its `drops` and `tally`.
    """

    items: list[Any]
    positions: Sequence[int]
    """Rise with input order. A row keeps its first position, whatever happens to it."""
    origins: Sequence[Origin]
    originals: Sequence[bytes]
    """The JSON text that each was read from."""
    drops: list[Drop] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    keys: dict[str, NDArray[Any]] = field(default_factory=dict)
    """One array element for each item, such as fingerprints. They are stored beside the rows."""
    scratch: str = ""
    """A folder whose files become part of the output, under the same relative names."""
    warnings: list[Drop] | None = None
    """If this is a list, it gets every warning. The tally keeps only the first few."""
    _cursor: Callable[[], int] = int

    def map(self, function: Callable[[Any], Any]) -> "Batch":
        """Replaces each item by what `function` returns, and drops those for which it raises."""
        results: list[Any] = []
        problems: dict[int, Problem] = {}
        remaining = iter(self.items)
        self._cursor = lambda: len(results)
        while len(results) < len(self.items):
            try:
                results.extend(map(function, remaining))
            except Problem as problem:
                problems[len(results)] = problem.with_traceback(None)
                results.append(None)
            except _SLIPS as error:
                problems[len(results)] = UnforeseenRow(f"{type(error).__name__}: {error}")
                results.append(None)
        return self.with_items(results).drop(problems)

    def flat_map(self, function: Callable[[Any], Iterable[Any]]) -> "Batch":
        """Works like `map`, for a function that makes one or more items of each, but never none."""
        lists = self.map(lambda item: list(function(item)))
        copies = lists.take([index for index, made in enumerate(lists.items) for _ in made])
        copies.items = [item for made in lists.items for item in made]
        return copies

    @property
    def index(self) -> int:
        """Tells, inside `map` or `flat_map`, which item the function is working on."""
        return self._cursor()

    @property
    def row_number(self) -> int:
        """Gives that item's number, from 0, among all the rows that reach the stage."""
        return int(self.keys["index"][self.index])

    def warn(self, problem: Problem, index: int | None = None) -> None:
        """Notes a problem with an item that is kept: by default the one that `map` is on."""
        index = self.index if index is None else index
        self.tally.count("warnings", problem.code)
        self.tally.sample(f"warning:{problem.code}", self.positions[index], str(problem))
        self._keep_example(problem.code, index)
        if self.warnings is not None:
            self.warnings.append(Drop(self.positions[index], "warning", problem.code, str(problem)))

    def _keep_example(self, code: str, index: int) -> None:
        """Keeps a row's start for the report, which can otherwise quote only rejected rows."""
        topic, position = f"row:{code}", self.positions[index]
        if self.tally.wants(topic, position):
            start = self.originals[index][:SHOWN_OF_A_ROW]
            self.tally.sample(topic, position, start.decode(errors="backslashreplace"))

    def drop(self, problems: Mapping[int, Problem]) -> "Batch":
        """Leaves out the items at these indexes, each to the side output of its problem."""
        if not problems:
            return self
        shown: Counter[str] = Counter()
        for index, problem in sorted(problems.items()):
            raw = self.originals[index] if problem.outcome == "rejected" else b""
            if not raw and shown[problem.code] < EXAMPLES:
                shown[problem.code] += 1
                self._keep_example(problem.code, index)
            self.drops.append(
                Drop(self.positions[index], problem.outcome, problem.code, str(problem), raw)
            )
        return self.take([index for index in range(len(self.items)) if index not in problems])

    def settle(self, indexes: Set[int]) -> "Batch":
        """Counts rows as valid and leaves them out, when `validate` has no more to check."""
        self.tally.count("settled", "rows", len(indexes))
        return self.take([index for index in range(len(self.items)) if index not in indexes])

    def take(self, indexes: list[int]) -> "Batch":
        """Gives a batch of the items at these indexes. It does not account for the others."""
        return dataclasses.replace(
            self,
            items=list(map(self.items.__getitem__, indexes)),
            positions=list(map(self.positions.__getitem__, indexes)),
            origins=_Picked(self.origins, indexes),
            originals=_Picked(self.originals, indexes),
            keys={name: values[indexes] for name, values in self.keys.items()},
        )

    def with_items(self, items: list[Any]) -> "Batch":
        """Gives the same batch with another item in the place of each."""
        shared = self.drops, self.tally, self.keys, self.scratch, self.warnings
        return Batch(items, self.positions, self.origins, self.originals, *shared)

    def with_key(self, name: str, values: NDArray[Any]) -> "Batch":
        """Gives the same batch with one more value to be stored beside each row."""
        return dataclasses.replace(self, keys={**self.keys, name: values})


@dataclass(slots=True)
class _Picked(Sequence[Any]):
    """Picks items only when asked, since originals and origins may be costly to make."""

    source: Sequence[Any]
    indexes: list[int]

    def __len__(self) -> int:
        return len(self.indexes)

    def __getitem__(self, index: Any) -> Any:
        return self.source[self.indexes[index]]
