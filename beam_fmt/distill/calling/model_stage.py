"""Defines the base classes of the stages that call a model."""

import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, ClassVar, NamedTuple, TypeVar

from beam_fmt.core.batch import Batch
from beam_fmt.core.jsontext import Row
from beam_fmt.core.streaming import USAGE, Stream, Streaming
from beam_fmt.core.tally import Tally
from beam_fmt.core.wording import many
from beam_fmt.distill.calling.parameters import ModelParameters, PromptParameters
from beam_fmt.distill.calling.task import RowTask, tasks_of
from beam_fmt.distill.calling.templates import checked_template, prompt_text
from beam_fmt.distill.inlining import ImageStage
from beam_fmt.distill.values import (
    Content,
    as_content,
    as_parts,
    flattened,
    with_images,
    with_input,
)

_COUNTERS = ("requests", "replies", "reused", "prompt_tokens", "completion_tokens")

C = TypeVar("C", bound=ModelParameters)
P = TypeVar("P", bound=PromptParameters)


class Forecast(NamedTuple):
    """A forecast is the most rows and calls that a stage makes, for a dry run."""

    rows: int
    calls: int = 0
    width: int = 1
    """How many candidates each row has, or how many rollouts each task."""


class ModelStage(ImageStage[C], Streaming):
    """A model stage calls a model. A subclass says in `work` what is done for one row."""

    defaults: ClassVar[Mapping[str, Any]] = {"temperature": 0.7, "max_tokens": 2048}
    calls_in_turn: int = 1
    """The most calls of one task that each wait for the reply before."""

    async def work(self, task: RowTask) -> list[Row]:
        """Returns the rows that a task makes, or raises the `Problem` that rejects its row."""
        raise NotImplementedError

    def tasks(self, rows: Callable[[], Iterator[RowTask]]) -> Iterator[RowTask]:
        """Yields the work to do. `rows` gives a task for each row, as often as it is called."""
        return rows()

    def task_count(self, rows: int) -> int:
        """Returns how many tasks this many rows make at most."""
        return rows

    def finished(self, batch: Batch) -> Batch:
        """Does what remains once the rows are back in order."""
        return batch

    def forecast(self, before: Forecast) -> Forecast:
        """Returns the most calls and rows that the stage makes of the rows before it."""
        return before._replace(calls=before.rows * self.calls_in_turn)

    def over(self, stream: Stream) -> Iterator[Batch]:
        from beam_fmt.distill.calling.running import Run  # The HTTP client is slow to import.

        tasks, total = self.tasks(lambda: tasks_of(stream.batches())), self.task_count(stream.rows)
        run = Run(self.label, self.given, self.context.server, stream, tasks, total, self.work)
        return map(self.finished, run.batches())

    def stream(self, batch: Batch) -> Iterator[Batch]:
        yield batch

    def depends_on(self) -> Any:
        """Differs each time, so a rerun resumes from stored replies alone and retries failures."""
        return uuid.uuid4().hex

    def first_key(self, row: Row, *keys: str) -> str:
        """Returns the first of these keys whose value is not blank, or rejects the row."""
        for key in keys:
            value = row.get(key)
            if value and not (isinstance(value, str) and value.isspace()):
                return key
        raise self.lacks(row, *dict.fromkeys(keys))

    def first_of(self, row: Row, *keys: str) -> Content:
        """Returns the text or parts under `first_key`."""
        key = self.first_key(row, *keys)
        return as_content(row[key], key)

    def question(self, row: Row, *keys: str) -> Content:
        """Returns a row's prompt, with its Alpaca `input` if it has one."""
        prompt = self.first_of(row, *keys)
        addition = row.get("input")
        return with_input(prompt, addition) if addition and addition != prompt else prompt

    def with_images(self, prompt: Content, row: Row, file: str) -> Content:
        """Returns a prompt with the row's images, if any, before its text."""
        has_images = row.get(self.given.images_key)
        return with_images(prompt, self.inlined(row, file)) if has_images else prompt

    def usage(self, tally: Tally) -> list[dict[str, Any]]:
        """Gives the stage's requests, tokens and cost for each model, from the run's tally."""
        by_model: dict[str, dict[str, int]] = {}
        for name, amount in sorted(tally.counts.get(USAGE, {}).items()):
            label, counter, model = name.split("\t", 2)
            if label == self.label:
                by_model.setdefault(model, dict.fromkeys(_COUNTERS, 0))[counter] = amount
        cost = self.context.server.cost
        return [
            {"stage": self.label, "model": model, **counts}
            | {"cost": cost(model, counts["prompt_tokens"], counts["completion_tokens"])}
            for model, counts in by_model.items()
        ]

    def notes(self, tally: Tally) -> Iterable[str]:
        for used in self.usage(tally):
            cost = "" if used["cost"] is None else f", at a cost of {used['cost']:,.4f}"
            stored = used["reused"]
            reused = f" Stored replies answered {many(stored, 'call')}." if stored else ""
            yield (
                f"{self.label} sent {many(used['requests'], 'request')} to {used['model']}:"
                f" {used['prompt_tokens']:,} tokens in and {used['completion_tokens']:,} out{cost}."
                f"{reused}"
            )


class PromptStage(ModelStage[P]):
    """Calls a model with one template, which is checked before any call is made."""

    prompt: ClassVar[str | None] = None
    """The name of its bundled prompt. Without one, the row's text is sent as it is."""
    placeholders: ClassVar[Collection[str]] = ("instruction",)

    def prepare(self) -> None:
        super().prepare()
        text = prompt_text(self.given.prompt_template_file, self.given.prompt_template, self.prompt)
        self.template = text and checked_template(text, self.placeholders, "The prompt template")

    def filled(self, **values: Content) -> Content:
        """Returns the template with these values. Their images go before the text."""
        texts = {name: flattened(value) for name, value in values.items()}
        return with_parts_of(values.values(), self.template.format_map(texts))


def with_parts_of(values: Iterable[Content], text: str) -> Content:
    """Returns a filled template, after the images of the values that went into it."""
    lists = (value for value in values if not isinstance(value, str))
    images = [part for parts in lists for part in parts if part["type"] != "text"]
    return [*images, *as_parts(text)] if images else text
