"""A task is the work that a model stage does for one row, with the calls that it makes."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from beam_fmt.chat.protocol import Reply, Request, Retries
from beam_fmt.core.batch import Batch, UnforeseenRow
from beam_fmt.core.jsontext import Row
from beam_fmt.core.problems import Problem
from beam_fmt.distill.calling.parameters import CallParameters
from beam_fmt.distill.values import Content, stringified

T = TypeVar("T")
Ask = Callable[[Request, Retries], Awaitable[Reply]]


@dataclass(slots=True)
class RowTask:
    """Holds one row on its way through a model stage, and makes its calls."""

    row: Row
    number: int
    """The row's number, from 0, among all that reach the stage. The results take its place."""
    file: str
    part: int = 0
    """Tells apart several tasks of one row. It is the sample number of the task's calls."""
    others: Iterable[int] = ()
    """The numbers of further rows that went into this task, and that fail with it."""
    problem: Problem | None = None
    """Set if it is known beforehand that the row cannot be used."""
    warnings: list[Problem] = field(default_factory=list)
    client: Ask | None = None
    """Makes the calls. Whoever runs the task sets it."""

    @property
    def row_id(self) -> str:
        """Gives the row's `id` as text, or else its number."""
        value = self.row.get("id")
        return str(self.number) if value in (None, "") else stringified(value)

    async def ask(
        self, given: CallParameters, system: str | None, prompt: Content, sample: int = 0
    ) -> Reply:
        """Sends one user turn, after the system prompt if there is one."""
        opening = [{"role": "system", "content": system}] if system else []
        return await self.chat(given, [*opening, {"role": "user", "content": prompt}], sample)

    async def chat(self, given: CallParameters, messages: list[Row], sample: int = 0) -> Reply:
        """Sends a conversation. Raises a `Problem` unless the reply is whole."""
        assert self.client and given.temperature is not None and given.max_tokens
        request = Request(
            messages, given.model_id, given.temperature, given.max_tokens, sample + self.part
        )
        retries = Retries(given.retry_attempts, given.retry_backoff_base, given.retry_max_wait)
        return await self.client(request, retries)


def tasks_of(batches: Iterable[Batch]) -> Iterator[RowTask]:
    """Yields a task for each row."""
    for batch in batches:
        for at, number in enumerate(batch.keys["index"].tolist()):
            yield RowTask(batch.items[at], number, batch.origins[at].file)


async def outcome_of(
    work: Callable[[RowTask], Awaitable[list[Row]]], task: RowTask
) -> list[Row] | Problem:
    """Returns the rows that a task makes, or the problem that costs its row."""
    try:
        return task.problem or await work(task)
    except Problem as problem:
        return problem
    except (AttributeError, LookupError, RecursionError, TypeError) as error:
        return UnforeseenRow(f"{type(error).__name__}: {error}")


async def together(calls: Iterable[Awaitable[T]]) -> list[T | Problem]:
    """Makes calls at the same time, and returns each one's result or problem."""
    results: list[T | Problem] = []
    for result in await asyncio.gather(*calls, return_exceptions=True):
        if isinstance(result, BaseException) and not isinstance(result, Problem):
            raise result
        results.append(result)
    return results
