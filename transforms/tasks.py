"""Runs the engine's tasks from Beam: inline on a cluster, and in a pool of processes locally."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from beam_fmt.engine import staging
from beam_fmt.engine.commit import commit
from beam_fmt.engine.job import Job
from beam_fmt.engine.pool import Cancelled, Pool, pool_size
from beam_fmt.inputs.blocks import Block
from beam_fmt.storage.destination import finished_report
from transforms import metrics
from transforms.failures import marking_failures

_POOLS: dict[str, tuple[Job, Pool]] = {}
"""By run. A Beam worker finds its job's pool only in the process that built the graph."""
_OWN_RUNS: set[str] = set()
"""Runs in a user's pipeline, which have no launcher to stop the pool and raise its error."""


@contextlib.contextmanager
def hosting(job: Job, pool: Pool) -> Iterator[None]:
    """Makes Beam workers that are threads of this process hand the job's tasks to `pool`."""
    _POOLS[job.run_id] = job, pool
    try:
        yield
    finally:
        del _POOLS[job.run_id]


def offer_pool(job: Job, blocks: list[Block], workers: int | None) -> None:
    """Gives a user's pipeline a pool, which starts only if the pipeline runs in this process."""
    _POOLS[job.run_id] = job, Pool(pool_size(workers, job, blocks), lambda *_: None)
    _OWN_RUNS.add(job.run_id)


def finish_own_run(report: str, run_id: str) -> str:
    """Stops the pool of a user's pipeline, and raises `DataFailed` if the report says so."""
    _stop_pool(run_id)
    finished_report(report)
    return report


def _stop_pool(run_id: str) -> None:
    if run_id in _OWN_RUNS:
        _OWN_RUNS.remove(run_id)
        _POOLS.pop(run_id)[1].stop()


class RunTask(beam.DoFn):
    """Calls `task(job, *settings, element)` for each element, and emits what it returns.

    After a `GroupByKey`, a task that `takes` a "group" gets the key and a list of the values, and
    one that takes "all" gets only the list. `counters` makes Beam metrics of a call's results.
    """

    def __init__(
        self,
        task: Callable[..., Iterable[Any]],
        job: Job,
        *settings: Any,
        takes: Literal["element", "group", "all", "nothing"] = "element",
        counters: Callable[[Any], Mapping[str, int]] | None = None,
    ) -> None:
        self._task, self._run_id, self._settings = task, job.run_id, settings
        stays_here = job.run_id in _POOLS.keys() - _OWN_RUNS
        self._job: Any = None if stays_here else job  # Beam would pickle it for nothing.
        self._takes, self._counters, self._folder = takes, counters, os.getcwd()

    def start_bundle(self) -> None:
        self._pool: Pool | None
        self._job, self._pool = _POOLS.get(self._run_id) or (self._job, None)
        self._waiting: list[tuple[Any, ...]] = []
        if not self._pool:
            # On a shared disk, relative paths then mean what they meant to the command.
            with contextlib.suppress(OSError):
                os.chdir(self._folder)

    def process(self, element: Any) -> Any:
        arguments = (self._job, *self._settings, *self._arguments(element))
        if self._pool:
            self._waiting.append(arguments)
            return ()
        with marking_failures():
            return self._counted(staging.attempt(self._task, *arguments))

    def finish_bundle(self) -> Any:
        """Hands a whole bundle to the pool, so that no process waits while another has a queue."""
        if not (pool := self._pool):
            return
        here = self._takes in ("all", "nothing")
        if self._task is commit and self._waiting:  # No task comes after it.
            pool.end_workers()
        try:
            with ThreadPoolExecutor(2 * pool.size - 1) as threads:
                calls = threads.map(
                    lambda given: pool.run(self._task, *given, here=here), self._waiting
                )
                for results in calls:
                    yield from map(GlobalWindows.windowed_value, self._counted(results))
        except Cancelled:
            # A launcher raises the run's first error itself, and Beam is left to run dry.
            if self._run_id in _OWN_RUNS and (error := pool.error):
                _stop_pool(self._run_id)
                staging.clear(self._job)
                raise error from None

    def _arguments(self, element: Any) -> tuple[Any, ...]:
        if self._takes in ("group", "all"):
            key, values = element
            return (key, list(values)) if self._takes == "group" else (list(values),)
        return (element,) if self._takes == "element" else ()

    def _counted(self, results: Iterable[Any]) -> Iterable[Any]:
        if self._counters:
            metrics.add(self._counters(results))
        return results
