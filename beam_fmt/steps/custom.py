"""Calls the user's own function on each record, for --keep-if and --apply."""

import contextlib
import copy
import inspect
import os
import pickle
import re
import sysconfig
import traceback
from collections.abc import Callable
from typing import Any

import xxhash

from beam_fmt.core.batch import Batch
from beam_fmt.core.options import flag, option
from beam_fmt.core.plain_values import as_json_values
from beam_fmt.core.problems import PROBLEMS, Problem, UsageError, naming
from beam_fmt.core.step import Step
from beam_fmt.model.outline import changed
from beam_fmt.model.record import ASSISTANT, DEVELOPER, SYSTEM, TOOL, USER, Record, Turn
from beam_fmt.steps.feature import Context, Feature
from beam_fmt.steps.own_files import FileFunction

_ROLES = (SYSTEM, DEVELOPER, USER, ASSISTANT, TOOL)
_INSTALLED = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))


class OwnFilter(Problem):
    """Your own function, which the message names, left the row out.

    With --keep-if and --apply, the row's code is the function's name.

    Fix: none is needed. To keep such rows, change the function.
    """

    outcome = "filtered"


class OwnCodeFailed(Problem):
    """Your own function raised an exception on this row, or returned the wrong kind of value.

    Fix: correct the line that the message shows, or the row.
    """

    @staticmethod
    def without_values(message: str) -> str:
        """Ends a message before the exception's own text, which may quote the row."""
        return re.sub(r"( raised \w+): .*", r"\1", message, count=1, flags=re.DOTALL)


class OwnCodeOptions(Feature):
    """Your own Python."""

    keep_if: tuple[Any, ...] = option(
        default=(),
        metavar="FILE.py:FUNCTION",
        help="Keep the rows for which this function of a Record is true.",
    )
    apply: tuple[Any, ...] = option(
        default=(),
        metavar="FILE.py:FUNCTION",
        help="Replace each Record by what this function returns. It runs after --keep-if.",
    )

    def __post_init__(self) -> None:
        for name in self.declared():
            for given in getattr(self, name):
                if not (isinstance(given, str) or callable(given)):
                    raise UsageError(f"{flag(name)} cannot be {given!r}. Give FILE.py:FUNCTION.")

    def values(self) -> dict[str, Any]:
        """Gives a callable by its name, since settings are JSON."""
        return {
            name: tuple(each if isinstance(each, str) else _name_of(each) for each in given)
            for name, given in super().values().items()
        }

    def steps(self, context: Context) -> list[Step]:
        steps: list[Step] = []
        for name, kind in (("keep_if", KeepIf), ("apply", Apply)):
            with naming(flag(name)):
                for given in getattr(self, name):
                    function = FileFunction(given) if isinstance(given, str) else given
                    steps.append(kind(function, names_rows=True))
        return steps


def _name_of(function: Any) -> str:
    inner = getattr(function, "func", function)  # Of a `functools.partial`.
    return getattr(inner, "__name__", type(inner).__name__)


class _OwnFunction(Step):
    def __init__(
        self, function: Callable[[Record], Any] | FileFunction, *, names_rows: bool = False
    ) -> None:
        """Takes the function. With `names_rows`, its name is the code of the rows left out."""
        self.function, self.name = function, _name_of(function)
        is_free = self.name.isidentifier() and self.name not in PROBLEMS
        self._code = self.name if names_rows and is_free else OwnFilter.code
        self._lines: dict[str, list[str]] = {}
        """By file. A function goes to workers without its file, so the lines are read here."""
        if isinstance(function, FileFunction):
            self._lines = {path: text.split("\n") for path, text in function.sources}
            return
        inner = getattr(function, "func", function)
        with contextlib.suppress(OSError, TypeError):
            inner = inspect.unwrap(inner) if inspect.isroutine(inner) else type(inner).__call__
            self._lines = {inspect.getfile(inner): inspect.findsource(inner)[0]}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"function": _pickled(self.function)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, function=pickle.loads(state["function"]))

    def depends_on(self) -> Any:
        if isinstance(self.function, FileFunction):
            return self.function.sources
        try:
            return xxhash.xxh3_64_hexdigest(_pickled(self.function)), self._lines
        except (TypeError, pickle.PicklingError) as error:
            raise UsageError(
                f"{self.name} cannot be sent to workers ({error}). Put it in a file, and name it"
                " as FILE.py:FUNCTION."
            ) from None

    def __call__(self, batch: Batch) -> Batch:
        given = self.function
        function = given.load() if isinstance(given, FileFunction) else given

        def called(record: Record) -> Record:
            try:
                return self._result(record, function(_editable(record)))
            except Problem:
                raise
            except (Exception, SystemExit) as error:
                raised = f"raised {type(error).__name__}: {error}"
                raise OwnCodeFailed(f"{self._place_of(error)} {raised}") from None

        return batch.map(called)

    def _result(self, record: Record, returned: Any) -> Record:
        raise NotImplementedError

    def _place_of(self, error: BaseException) -> str:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename != __file__]
        # Pickling may rename a function's file. Then only the outermost frame is known to be in it.
        named = [(frame.filename, frame.lineno or 0) for frame in frames]
        outermost = [(file, number) for file in list(self._lines)[:1] for _, number in named[:1]]
        for file, number in reversed(outermost + named):
            if 0 < number <= len(lines := self._lines.get(file, [])):
                line = lines[number - 1].strip()
                return f"{self.name}, at {os.path.basename(file)}:{number} (`{line}`),"
        return self.name

    def _left_out(self, more: str = "") -> Problem:
        problem = OwnFilter(f"left out by {self.name}{more}")
        vars(problem)["code"] = self._code
        return problem


class KeepIf(_OwnFunction):
    """Keeps the records for which a function is true."""

    keeps_records = True

    def _result(self, record: Record, returned: Any) -> Record:
        if not returned:
            raise self._left_out()
        return record


class Apply(_OwnFunction):
    """Replaces each record by what a function returns. None leaves the row out."""

    def _result(self, record: Record, returned: Any) -> Record:
        if returned is None:
            raise self._left_out(", which returned None")
        if not isinstance(returned, Record):
            raise OwnCodeFailed(f"{self.name} returned a {type(returned).__name__}, not a Record")
        for turn in returned.all_turns:
            if not (isinstance(turn, Turn) and isinstance(turn.text, str) and turn.role in _ROLES):
                raise OwnCodeFailed(
                    f"{self.name} returned a turn that is not a Turn with a text and one of the"
                    f" roles {', '.join(_ROLES)}"
                )
            turn.weight = None if turn.weight is None else float(turn.weight)
            turn.text.encode()  # Half of a character could not be written.
        return changed(returned, columns=as_json_values(returned.columns))


def _pickled(function: Any) -> bytes:
    """Pickles a function with its module's code, which a cluster's workers cannot import."""
    import cloudpickle

    module = inspect.getmodule(getattr(function, "func", function))
    is_own = not (getattr(module, "__file__", None) or _INSTALLED[0]).startswith(_INSTALLED)
    if is_own and not isinstance(function, FileFunction):
        cloudpickle.register_pickle_by_value(module)
        try:
            # What cannot travel, such as a lock, is still found by a worker that has the module.
            with contextlib.suppress(TypeError, pickle.PicklingError):
                return bytes(cloudpickle.dumps(function))
        finally:
            cloudpickle.unregister_pickle_by_value(module)
    return bytes(cloudpickle.dumps(function))


def _editable(record: Record) -> Record:
    """Copies a record. Turns lose what was known of their text, since the user may change it."""

    def turns(given: list[Turn] | None) -> Any:
        return given and [copy.deepcopy(t) if t.calls or t.extra else t.changed() for t in given]

    editable = copy.copy(record)
    editable.turns, editable.chosen = turns(record.turns), turns(record.chosen)
    editable.rejected = turns(record.rejected)
    editable.columns, editable.tools = copy.deepcopy((record.columns, record.tools))
    return editable
