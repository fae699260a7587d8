"""Runs a stage's tasks for a whole stream of rows, in one event loop.

Tasks end in any order, and their results wait on disk. A second reading of the rows then puts each
result in its row's place. So a slow reply holds up no other row, and memory does not grow.
"""

import asyncio
import contextlib
import dataclasses
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from itertools import islice
from typing import NamedTuple

import msgspec

from beam_fmt.chat.client import Client, Stopped
from beam_fmt.chat.faults import CallFailed
from beam_fmt.chat.limits import Limits, Spent
from beam_fmt.chat.options import ModelOptions
from beam_fmt.chat.protocol import Reply, Request, Retries
from beam_fmt.chat.store import ReplyStore, folder_for
from beam_fmt.core import progress
from beam_fmt.core.batch import Batch
from beam_fmt.core.disk_map import DiskMap, key_of
from beam_fmt.core.jsontext import Row
from beam_fmt.core.problems import PROBLEMS, Problem
from beam_fmt.core.streaming import ROWS, TOKENS, USAGE, Stream
from beam_fmt.distill.calling.parameters import ModelParameters
from beam_fmt.distill.calling.task import RowTask, outcome_of
from beam_fmt.storage import store_for

_CONCURRENCY = 16
_REPORT_EVERY, _GRACE = 0.2, 1.0
"""Seconds between reports of progress, and for the replies in flight after a fault of the run."""
_RESULTS_AT_ONCE = 128


class Run(NamedTuple):
    """A run holds one model stage's tasks, and all that is needed to do them."""

    label: str
    given: ModelParameters
    server: ModelOptions
    stream: Stream
    tasks: Iterator[RowTask]
    total: int
    """The number of tasks that is expected."""
    work: Callable[[RowTask], Awaitable[list[Row]]]

    def batches(self) -> Iterator[Batch]:
        """Does all the tasks, and then yields their results in the order of the rows."""
        with contextlib.closing(DiskMap()) as results:
            with ReplyStore(folder_for(self.server.cache, self.stream.lasting)) as store:
                asyncio.run(self._with_client(store, results))
            for batch in self.stream.batches():
                yield from _with_results(batch, results)

    async def _with_client(self, store: ReplyStore, results: DiskMap) -> None:
        handover = self.stream.staging and f"{self.stream.staging}/spent.json"
        files, spent = store_for(handover), Spent()
        if handover and files.stat(handover):
            spent = msgspec.json.decode(files.read(handover), type=Spent)
        limits = Limits(self.server, spent)
        concurrency = self.server.concurrency or self.given.max_workers or _CONCURRENCY
        async with Client(self.server, store, limits, concurrency) as client:
            # Spare lanes keep every slot busy while some rows wait for a call that they share.
            await self._in_lanes(client, results, min(2 * concurrency, max(self.total, 1)))
        if handover:  # Also after a stop, since a cluster runs a failed task again.
            files.write(handover, msgspec.json.encode(limits.spent))
        if client.error:
            raise client.error
        for model, counts in client.usage.items():
            named = {f"{self.label}\t{counter}\t{model}": n for counter, n in counts.items()}
            self.stream.tally.count_each(USAGE, named)

    async def _in_lanes(self, client: Client, results: DiskMap, count: int) -> None:
        done, reported = Counter[str](), Counter[str]()

        async def ask(request: Request, retries: Retries) -> Reply:
            try:
                return await client.ask(request, retries)
            except CallFailed as problem:
                if self.given.raise_on_error:
                    client.stop(f"A call failed: {problem}. Run again, or turn raise_on_error off.")
                raise

        async def lane() -> None:
            with contextlib.suppress(Stopped):
                while not client.error and (task := next(self.tasks, None)):
                    task.client = ask
                    _record(task, await outcome_of(self.work, task), results)
                    done[ROWS] += 1
                    await asyncio.sleep(0)  # Stored replies would else never let the loop run.

        progress.expect(self.label + ROWS, self.total)
        lanes = pending = {asyncio.create_task(lane()) for _ in range(count)}
        try:
            while pending and not (client.error and not client.is_out_of_requests):
                ended, pending = await asyncio.wait(pending, timeout=_REPORT_EVERY)
                for each in ended:
                    each.result()
                used = client.usage.values()
                done[TOKENS] = sum(n["prompt_tokens"] + n["completion_tokens"] for n in used)
                for unit in (TOKENS, ROWS):
                    progress.advance(self.label + unit, done[unit] - reported[unit])
                reported = done.copy()
            if pending:
                await asyncio.wait(pending, timeout=_GRACE)
        finally:
            for each in lanes:
                each.cancel()
            await asyncio.gather(*lanes, return_exceptions=True)


def _record(task: RowTask, outcome: list[Row] | Problem, results: DiskMap) -> None:
    """Stores `[row number, row, problem, warnings]` for each result of a task."""
    warnings = [[each.code, str(each)] for each in task.warnings]
    if isinstance(outcome, Problem):
        for number in (task.number, *task.others):
            results[key_of(number, task.part)] = number, None, [outcome.code, str(outcome)], []
        return
    for at, row in enumerate(outcome):
        results[key_of(task.number, task.part, at)] = task.number, row, None, [] if at else warnings


def _with_results(batch: Batch, results: DiskMap) -> Iterator[Batch]:
    """Yields what became of a batch's rows, in parts, since results can be far larger."""
    numbers = batch.keys["index"].tolist()
    index_of = {number: index for index, number in enumerate(numbers)}
    found = results.values(key_of(numbers[0]), key_of(numbers[-1] + 1)) if numbers else iter(())
    yield batch.take([])  # It carries the rows that could not be read.
    while some := list(islice(found, _RESULTS_AT_ONCE)):
        part = batch.take([index_of[number] for number, *_ in some])
        part = dataclasses.replace(part, items=[row for _, row, *_ in some], drops=[])
        for index, (*_, warnings) in enumerate(some):
            for warning in warnings:
                part.warn(_problem(*warning), index)
        yield part.drop({at: _problem(*each[2]) for at, each in enumerate(some) if each[2]})


def _problem(code: str, message: str) -> Problem:
    return PROBLEMS[code](message)
