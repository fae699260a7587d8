"""How our jobs' transforms hand work to `beam_fmt.work`."""

import contextlib
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from beam_fmt.work import pool
from beam_fmt.work.job import Job
from transforms import metrics
from transforms.failures import marking_failures

Task = Callable[..., Iterable[Any]]
Counts = Callable[[Any], Mapping[str, int]]
_Call = Callable[[Job, Any], Iterable[Any]]

_HOSTED: dict[str, tuple[Job, int]] = {}


@contextlib.contextmanager
def hosting(job: Job, workers: int) -> Iterator[None]:
    """Within this, the job's graph is built for Beam workers that are threads of this process."""
    _HOSTED[job.run_id] = job, workers
    try:
        yield
    finally:
        del _HOSTED[job.run_id]


def first(task: Task, job: Job) -> Any:
    """Call `task(job)` once, and emit what it returns as one list."""
    return beam.Impulse() | _calls(job, partial(_on_nothing, task))


def each(
    task: Task,
    job: Job,
    *settings: Any,
    key: Callable[[Any], Hashable] | None = None,
    counts: Counts | None = None,
) -> Any:
    """Call `task(job, *settings, element)` for each element, and emit what it returns.

    `key` names an element's task, which may have been started early. `counts` makes metrics of what
    a call returned.
    """
    return _calls(job, partial(_on_element, task, settings, key), counts)


def each_group(task: Task, job: Job, *settings: Any) -> Any:
    """Shuffle `(int, value)` pairs, then call `task(job, *settings, key, values)` for each key."""
    return beam.GroupByKey() | _calls(job, partial(_on_group, task, settings))


def gathered(task: Task, job: Job) -> Any:
    """Call `task(job, elements)` once, and emit what it returns as one list."""
    return _reshaped(_under_one_key) | beam.GroupByKey() | _calls(job, partial(_on_all, task))


def spread() -> Any:
    """Deal the items of one list out to all workers, at less fixed cost than `Reshuffle`."""
    return _reshaped(enumerate) | beam.GroupByKey() | _reshaped(_values)


def values() -> Any:
    """`(key, value)` pairs to their values."""
    return _reshaped(_value)


def _on_nothing(task: Task, job: Job, _: bytes) -> Iterable[Any]:
    return [pool.call_here(task, job)]


def _on_element(task: Task, settings: Any, key: Any, job: Job, element: Any) -> Iterable[Any]:
    return pool.call(task, job, *settings, element, key=key and key(element))


def _on_group(task: Task, settings: Any, job: Job, group: tuple[int, Any]) -> Iterable[Any]:
    return pool.call(task, job, *settings, group[0], list(group[1]))


def _on_all(task: Task, job: Job, group: tuple[int, Any]) -> Iterable[Any]:
    return [list(pool.call_here(task, job, list(group[1])))]


def _under_one_key(element: Any) -> Iterable[tuple[int, Any]]:
    return [(0, element)]


def _values(group: tuple[int, Iterable[Any]]) -> Iterable[Any]:
    return group[1]


def _value(pair: tuple[int, Any]) -> Iterable[Any]:
    return [pair[1]]


def _reshaped(function: Callable[[Any], Iterable[Any]]) -> Any:
    return beam.ParDo(_Reshape(function))


def _calls(job: Job, call: _Call, counts: Counts | None = None) -> Any:
    kind = _CallInPool if job.run_id in _HOSTED else _CallInline
    return beam.ParDo(kind(job, call, counts))


class _Stateless(beam.DoFn):
    def __dir__(self) -> list[str]:
        # Beam searches every method for state and timers, eight times over. That was most of what
        # a small job cost.
        return ["process"]


class _Reshape(_Stateless):
    def __init__(self, function: Callable[[Any], Iterable[Any]]) -> None:
        self._function = function

    def default_label(self) -> str:
        return self._function.__name__

    def process(self, element: Any) -> Any:
        return self._function(element)


class _CallInline(_Stateless):
    """For a cluster's workers, which are one to a core."""

    def __init__(self, job: Job, call: _Call, counts: Counts | None) -> None:
        self._job, self._call, self._counts = job, call, counts
        self._folder = os.getcwd()

    def setup(self) -> None:
        # On a shared disk, relative paths then mean what they meant to the command.
        with contextlib.suppress(OSError):
            os.chdir(self._folder)

    def process(self, element: Any) -> Any:
        with marking_failures():
            return _counted(self._call(self._job, element), self._counts)


class _CallInPool(_Stateless):
    """Hands a whole bundle to the pool, so that no process waits while another has a queue."""

    def __init__(self, job: Job, call: _Call, counts: Counts | None) -> None:
        self._run_id, self._call, self._counts = job.run_id, call, counts

    def start_bundle(self) -> None:
        self._elements: list[Any] = []

    def process(self, element: Any) -> None:
        self._elements.append(element)

    def finish_bundle(self) -> Any:
        job, workers = _HOSTED[self._run_id]
        elements, self._elements = self._elements, []
        # The launcher raises a failed run's first error itself, so Beam is left to run dry.
        with contextlib.suppress(pool.Cancelled), ThreadPoolExecutor(2 * workers - 1) as threads:
            for results in threads.map(partial(self._call, job), elements):
                yield from map(GlobalWindows.windowed_value, _counted(results, self._counts))


def _counted(results: Iterable[Any], counts: Counts | None) -> Iterable[Any]:
    if counts:
        metrics.add(counts(results))
    return results
