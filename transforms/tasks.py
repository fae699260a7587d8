"""How our jobs' transforms hand work to `beam_fmt.work`."""

from collections.abc import Callable, Iterable
from typing import Any

import apache_beam as beam

from beam_fmt.work import pool
from beam_fmt.work.job import Job


def each(task: Callable[..., Iterable[Any]], job: Job, *settings: Any) -> Any:
    """Call `task(job, *settings, element)` for each element, and emit what it returns."""
    return beam.FlatMap(_Task(task, job, settings))


def each_group(task: Callable[..., Iterable[Any]], job: Job, *settings: Any) -> Any:
    """Shuffle `(int, value)` pairs, then call `task(job, *settings, key, values)` for each key."""
    return beam.GroupByKey() | beam.FlatMap(_Task(task, job, settings).on_group)


def gathered(task: Callable[..., Iterable[Any]], job: Job) -> Any:
    """Call `task(job, elements)` once, and emit what it returns as one list."""
    return beam.Map(_under_one_key) | beam.GroupByKey() | beam.FlatMap(_Task(task, job, ()).on_all)


def spread() -> Any:
    """Deal the items of one list out to all workers, at less fixed cost than `Reshuffle`."""
    return beam.FlatMap(_numbered) | beam.GroupByKey() | beam.FlatMap(_values)


class _Task:
    def __init__(
        self, task: Callable[..., Iterable[Any]], job: Job, settings: tuple[Any, ...]
    ) -> None:
        self._task, self._job, self._settings = task, job, settings
        self.__name__ = task.__name__

    def __call__(self, element: Any) -> Iterable[Any]:
        return pool.call(self._task, self._job, *self._settings, element)

    def on_group(self, group: tuple[int, Iterable[Any]]) -> Iterable[Any]:
        return pool.call(self._task, self._job, *self._settings, group[0], list(group[1]))

    def on_all(self, group: tuple[int, Iterable[Any]]) -> Iterable[Any]:
        return [list(pool.call_here(self._task, self._job, list(group[1])))]


def _under_one_key(element: Any) -> tuple[int, Any]:
    return 0, element


def _numbered(elements: list[Any]) -> Iterable[tuple[int, Any]]:
    return enumerate(elements)


def _values(group: tuple[int, Iterable[Any]]) -> Iterable[Any]:
    return group[1]
