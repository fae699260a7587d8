"""Checks rows against EasyDistill's shapes."""

from collections import Counter
from collections.abc import Iterable
from itertools import compress
from operator import itemgetter

from beam_fmt.core.batch import Batch
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import flag, option
from beam_fmt.core.problems import Problem, UsageError, nearest
from beam_fmt.core.step import Step
from beam_fmt.core.tally import Tally
from beam_fmt.distill.faults import InvalidShape
from beam_fmt.formats.layouts.mapping import Mapper
from beam_fmt.formats.shapes.catalogue import SHAPES, TASKS, Verdict, recognise, shape_of
from beam_fmt.formats.shapes.cells import is_from_table
from beam_fmt.formats.shapes.shape import Shape
from beam_fmt.steps import ParseOptions
from beam_fmt.steps.feature import Context, Feature

NO_SHAPE = "none"

_FAULT = itemgetter(1)


def _key_option(name: str) -> str | None:
    return option(default=None, metavar="KEY", help=f"Read this key as `{name}`.")


class ShapeOptions(Feature):
    """EasyDistill rows."""

    shape: str | None = option(
        default=None,
        metavar="NAME",
        help="Check every row as this shape, such as cot-scored. `none` checks no shapes.",
    )
    instruction_key: str | None = _key_option("instruction")
    problem_key: str | None = _key_option("problem")
    prompt_key: str | None = _key_option("prompt")
    system_key: str | None = _key_option("system")
    answer_key: str | None = _key_option("answer")
    output_key: str | None = _key_option("output")
    text_key: str | None = _key_option("text")
    images_key: str | None = _key_option("images")

    def __post_init__(self) -> None:
        if self.shape not in (None, NO_SHAPE, *SHAPES):
            raise UsageError(f"Unknown shape {self.shape!r}. {nearest(str(self.shape), SHAPES)}")

    @property
    def renames(self) -> dict[str, str]:
        """Maps each key that an option names to its usual name."""
        renames: dict[str, str] = {}
        for name, key in self.values().items():
            if name.endswith("_key") and key:
                if key in renames:
                    raise UsageError(f"{flag(name)} and another option name {key!r}. Give one.")
                renames[key] = name.removesuffix("_key")
        return renames

    def steps(self, context: Context) -> list[Step]:
        steps: list[Step] = [NameKeys(self.renames)] if self.renames else []
        parsing = ParseOptions.pick(context.values)
        # Whoever says how to read the rows has also said that they are not EasyDistill's.
        is_foreign = parsing.map or parsing.role or parsing.from_ not in (None, "easydistill")
        if self.shape == NO_SHAPE or (not self.shape and (context.writes_data or is_foreign)):
            return steps
        settles = not (context.writes_data or context.has_target)
        return [*steps, CheckShapes(self.shape, settles, asks_answer=not parsing.answer_as)]


class NameKeys(Step):
    """Gives configured keys their usual names. Where one is blank, its fallbacks still serve."""

    def __init__(self, renames: dict[str, str]) -> None:
        self.renames = renames

    def __call__(self, batch: Batch) -> Batch:
        renamers: dict[tuple[str, ...], Mapper] = {}

        def rename(row: Row) -> Row:
            filled = tuple(key for key in self.renames if row.get(key) not in (None, "", [], {}))
            if filled not in renamers:
                renamers[filled] = Mapper(self._for(filled))
            return renamers[filled](row)

        return batch.map(rename)

    def _for(self, filled: Iterable[str]) -> dict[str, str]:
        renames = {key: self.renames[key] for key in filled}
        # A key that the user named goes before those that a reader would try first.
        for name, rivals in (("problem", TASKS[:1]), ("prompt", TASKS), ("output", ["response"])):
            if name in renames.values():
                aside = (r for r in rivals if r not in renames and r not in renames.values())
                renames |= {rival: f"original_{rival}" for rival in aside}
        return renames


class CheckShapes(Step):
    """Counts the rows of each shape, and rejects those that break its rules."""

    fast_path = True

    def __init__(
        self, shape: str | None = None, settles: bool = False, *, asks_answer: bool = True
    ) -> None:
        """With `settles`, passes a valid row that is no training record, with no more checks."""
        self.shape, self.settles, self.asks_answer = shape, settles, asks_answer

    def __call__(self, batch: Batch) -> Batch:
        if self.shape:
            found = [_as_named(SHAPES[self.shape], row) for row in batch.items]
        else:
            found = list(map(recognise, batch.items))
        rows = batch.items
        for at in compress(range(len(found)), map(_FAULT, found)):
            if (shape := found[at][0]) and is_from_table(batch, at):
                found[at] = shape, shape.fault(shape.retyped(rows[at]))
        verdicts = Counter(found)
        for (shape, _), count in verdicts.items():
            if shape:
                batch.tally.count("shapes", shape.name, count)
        if any(fault for _, fault in verdicts):
            faults: dict[int, Problem] = {
                at: InvalidShape(f"as {shape.name}: {fault}")
                for at, (shape, fault) in enumerate(found)
                if shape and fault
            }
            batch, found = batch.drop(faults), [verdict for verdict in found if not verdict[1]]
        ending = {shape for shape, _ in verdicts if self.settles and shape and self._ends(shape)}
        if not ending:
            return batch
        return batch.settle({at for at, (shape, _) in enumerate(found) if shape in ending})

    def _ends(self, shape: Shape) -> bool:
        return bool(shape.first) or (shape.name == "problem-answer" and self.asks_answer)

    def notes(self, tally: Tally) -> Iterable[str]:
        shapes = sorted(tally.counts.get("shapes", {}).items(), key=lambda s: (-s[1], s[0]))
        if shapes:
            listed = ", ".join(f"{rows:,} {name}" for name, rows in shapes)
            yield f"In EasyDistill's terms: {listed}."
        for name, _ in shapes if self.settles else ():
            if SHAPES[name].first:
                yield f"{SHAPES[name].not_trainable()}."


def _as_named(shape: Shape, row: Row) -> Verdict:
    fault = shape.fault(row)
    if fault and (other := shape_of(row)) not in (None, shape.name):
        fault += f"; the row is {other}"
    return shape, fault
