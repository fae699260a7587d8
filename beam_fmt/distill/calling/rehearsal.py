"""Counts the calls that a job would make, for a dry run, and makes none."""

import asyncio
import contextlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from beam_fmt.chat.faults import CallFailed
from beam_fmt.chat.protocol import Reply, Request, Retries
from beam_fmt.chat.store import ReplyStore, folder_for, key_for
from beam_fmt.core import jsontext
from beam_fmt.core.batch import Batch
from beam_fmt.core.disk_map import DiskMap
from beam_fmt.core.jsontext import Row
from beam_fmt.core.selection import Selection
from beam_fmt.core.step import Step, stream_steps
from beam_fmt.core.wording import clipped, masked
from beam_fmt.distill.calling.model_stage import Forecast, ModelStage
from beam_fmt.distill.calling.task import outcome_of, tasks_of

_SHOWN_OF_AN_IMAGE = 80


def rehearse(steps: Sequence[Step], read: Callable[[], Iterator[Batch]], lasting: str) -> Row:
    """Returns the `calls` of each model stage, and the `first_prompt` as messages.

    The first stage's prompts are really filled, and looked up in the store. What later stages get
    depends on replies, so they are counted as if no row were left out.
    """
    first, *later = (step for step in steps if isinstance(step, ModelStage))
    before = steps[: steps.index(first)]
    folder = folder_for(first.context.server.cache, lasting)
    with ReplyStore(folder) as store, tempfile.TemporaryDirectory() as scratch:
        count = _Count(first, store)
        asyncio.run(count.run(lambda: _through(before, read(), scratch)))
    is_exact = first.calls_in_turn == 1 and not any(isinstance(step, Selection) for step in before)
    calls = [
        {"stage": first.label, "calls": count.calls, "stored": count.stored, "exact": is_exact}
    ]
    forecast = first.forecast(Forecast(count.rows))
    for stage in later:
        forecast = stage.forecast(forecast)
        calls.append({"stage": stage.label, "calls": forecast.calls, "stored": 0, "exact": False})
    return {"calls": calls, "first_prompt": count.first_prompt}


def _through(steps: Sequence[Step], batches: Iterator[Batch], scratch: str) -> Iterator[Batch]:
    done = 0
    for given in batches:
        given.scratch, parts = scratch, [given]
        for step in steps:
            numbered = (part.with_key("index", np.arange(len(part.items)) + done) for part in parts)
            parts = [each for part in numbered for each in stream_steps([step], part)]
            if step.ends_pass:
                parts = [p.with_items(jsontext.decode_own(jsontext.encode(p.items))) for p in parts]
        for part in parts:
            yield part.with_key("index", np.arange(len(part.items)) + done)
            done += len(part.items)


class _Count:
    """Runs a stage's tasks with a client that has only the stored replies."""

    def __init__(self, stage: ModelStage[Any], store: ReplyStore) -> None:
        self._stage, self._store = stage, store
        self.calls = self.stored = self.rows = 0
        self.first_prompt: list[Row] | None = None

    async def run(self, batches: Callable[[], Iterator[Batch]]) -> None:
        stage, last = self._stage, -1
        with contextlib.closing(DiskMap()) as self._seen:
            for task in stage.tasks(lambda: tasks_of(batches())):
                calls, stored, task.client = self.calls, self.stored, self._ask
                await outcome_of(stage.work, task)
                if self.calls > calls and stage.calls_in_turn > 1:
                    self.calls = calls + max(stage.calls_in_turn - (self.stored - stored), 1)
                if task.number != last and (self.calls, self.stored) != (calls, stored):
                    self.rows, last = self.rows + 1, task.number

    async def _ask(self, request: Request, _: Retries) -> Reply:
        request = request._replace(model=request.model or self._stage.context.server.model)
        self.first_prompt = self.first_prompt or list(map(_shown, request.messages))
        key = key_for(request.body(), request.sample)
        if reply := self._store.get(key):
            self.stored += 1
            reply.check(request.max_tokens)
            return reply
        if self._seen.get(key):  # Equal requests share one call.
            self.stored += 1
        else:
            self._seen[key] = True
            self.calls += 1
        raise CallFailed("this is a dry run")


def _shown(message: Row) -> Row:
    if isinstance(message["content"], str):
        return message
    texts = (
        part.get("text")
        or f"[image {clipped(masked(part['image_url']['url']), _SHOWN_OF_AN_IMAGE)}]"
        for part in message["content"]
        if part.get("text") != ""
    )
    return message | {"content": "\n".join(texts)}
