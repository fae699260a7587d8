"""Makes conversations of prompts and replies."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, ClassVar, TypeVar

from beam_fmt.core.batch import Batch
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import option
from beam_fmt.core.problems import UsageError
from beam_fmt.core.step import Step
from beam_fmt.core.tally import Tally
from beam_fmt.core.wording import many
from beam_fmt.distill.inlining import ImageParameters, ImageStage
from beam_fmt.distill.repeats import FirstOfEach
from beam_fmt.distill.replies import ReplyParameters
from beam_fmt.distill.settings import read_text
from beam_fmt.distill.stage import Builder, Key
from beam_fmt.distill.values import (
    Content,
    as_content,
    as_text,
    stringified,
    with_images,
    with_input,
)
from beam_fmt.formats.shapes.cells import is_from_table
from beam_fmt.formats.shapes.vocabulary import PE_METRICS, TEACHER_SOURCE
from beam_fmt.model import reasoning

REASONING = "reasoning_content"
"""The column, and the key of a turn, for reasoning that a server gave in a field of its own."""

_NOT_LINEAGE = frozenset(("instruction", "response", "system", "id", "agent_trace", *PE_METRICS))
_TURN_OF = {"instruction": -2, "response": -1}


def conversation(
    system: str | None, prompt: Content, reply: Content, thought: Any = None
) -> list[Row]:
    """Returns the messages of one exchange. A reply with reasoning of its own gets no `thought`."""
    user, assistant = {"role": "user", "content": prompt}, {"role": "assistant", "content": reply}
    if thought and isinstance(reply, str) and not reasoning.opens(reply):
        assistant[REASONING] = as_text(thought, REASONING)
    return [{"role": "system", "content": system}, user, assistant] if system else [user, assistant]


def row_id(row: Row, batch: Batch) -> str:
    """Returns the row's `id` as text, or else its number."""
    value = row.get("id")
    if value is None or (value == "" and is_from_table(batch, batch.index)):
        return str(batch.row_number)
    return stringified(value)


def dedup_values(made: Row, names: list[str], look_up: Callable[[str], Any]) -> list[Any]:
    """Returns what `dedup_key` compares: a conversation's own texts, and other keys looked up."""
    turns = made["messages"]
    return [turns[_TURN_OF[n]]["content"] if n in _TURN_OF else look_up(n) for n in names]


def _metadata(row: Row, batch: Batch) -> Row:
    return {"source": TEACHER_SOURCE, "model": "pipeline", "request_id": row_id(row, batch)}


class ConversationParameters(ReplyParameters):
    """Holds the parameters of a stage that writes conversations."""

    dedup_key: tuple[Key, ...] = option(
        default=(),
        help="Keep the first row with each value of these keys, such as instruction, response or"
        " instruction_response.",
    )

    @property
    def compared(self) -> list[str]:
        """Lists the keys that `dedup_key` compares."""
        joint = {"instruction_response": ["instruction", "response"]}
        return [name for key in self.dedup_key for name in joint.get(key, [key])]


D = TypeVar("D", bound=ConversationParameters)


class _Deduplicating(Builder[D]):
    needs_index = True

    def steps(self) -> list[Step]:
        return [self, FirstOfEach(self.given.compared)] if self.given.dedup_key else [self]

    def comparable(self, row: Row, name: str) -> Any:
        return row.get(name)

    def finish(self, built: Batch, sources: list[Row]) -> Batch:
        built, names = super().finish(built, sources), self.given.compared
        if not names:
            return built
        values = [
            dedup_values(made, names, partial(self.comparable, source))
            for made, source in zip(built.items, sources, strict=True)
        ]
        self.count(built, "without dedup_key", sum(not any(each) for each in values))
        return FirstOfEach(names).mark(built, values)

    def notes(self, tally: Tally) -> Iterable[str]:
        yield from super().notes(tally)
        if rows := self.counted(tally, "without dedup_key"):
            yield (
                f"{self.label} found nothing under dedup_key ({', '.join(self.given.dedup_key)}) in"
                f" {many(rows)}. Check the spelling."
            )


class SftParameters(ImageParameters, ConversationParameters):
    response_key: tuple[Key, ...] = option(
        default=("response", "output"), help="The reply is the first of these that is not blank."
    )
    metadata_keys: tuple[Key, ...] = option(
        default=(), help="Keys to carry in `metadata`, such as scores. EasyDistill carries none."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.response_key:
            raise UsageError("response_key cannot be empty. Name a key, or leave it out.")


class BuildSft(_Deduplicating[SftParameters], ImageStage[SftParameters]):
    """Make a conversation of each instruction and its reply.

    An Alpaca `input` joins the instruction. Images go before the text, as in build-mm-sft.
    """

    name = "build-sft"
    takes: ClassVar[tuple[str, ...]] = (
        "instruction-response",
        "instruction-output",
        "instruct-scored",
        "cot-scored",
    )
    parameters = SftParameters

    def prepare(self) -> None:
        super().prepare()
        given = self.given
        named = (given.images_key, *given.response_key, *given.metadata_keys)
        self.used = ("id", "instruction", "input", "system", REASONING, *named)

    def build(self, batch: Batch, row: Row) -> Row:
        given, prompt = self.given, self.needed(row, "instruction")
        for key in given.response_key:
            if reply := row.get(key):
                break
        else:
            raise self.lacks(row, *given.response_key)
        reply, prompt = given.reply(reply, key), as_content(prompt, "instruction")
        if addition := row.get("input"):
            prompt = with_input(prompt, addition)
        if row.get(given.images_key):
            prompt = with_images(prompt, self.inlined(row, batch.origins[batch.index].file))
        system = as_text(own, "system") if (own := row.get("system")) else given.system_prompt
        metadata = _metadata(row, batch)
        for key in given.metadata_keys:
            if key in row:
                metadata[key] = row[key]
        messages = conversation(system, prompt, reply, row.get(REASONING))
        return {"messages": messages, "metadata": metadata}


class BuildMmSft(BuildSft):
    """Make a conversation of each instruction, its images and its reply.

    Local images become data URLs, as in normalize-images. The rest is as in build-sft.
    """

    name = "build-mm-sft"
    takes = ("mm-response",)
    weight = 16


class PeParameters(ConversationParameters):
    system_prompt_zh_file: str | None = option(
        default=None, metavar="FILE", help="The system prompt for rows whose `language` is zh."
    )
    system_prompt_en_file: str | None = option(
        default=None, metavar="FILE", help="The system prompt for rows whose `language` is en."
    )


class BuildPeSft(_Deduplicating[PeParameters]):
    """Make a conversation of each image prompt and its rewrite.

    The system prompt is the row's own, else the file for its language, else system_prompt. Scene
    and lineage are carried in `metadata`; scores and agent_trace are not.
    """

    name = "build-pe-sft"
    takes = ("pe-rewritten", "pe-scored")
    parameters = PeParameters

    def prepare(self) -> None:
        files = {"zh": self.given.system_prompt_zh_file, "en": self.given.system_prompt_en_file}
        self.systems = {language: read_text(path) for language, path in files.items() if path}

    def depends_on(self) -> Any:
        return self.systems

    def comparable(self, row: Row, name: str) -> str:
        return stringified(row.get(name, ""))

    def left_out(self, sources: list[Row]) -> set[str]:
        return super().left_out(sources) & {"agent_trace", *PE_METRICS}

    def build(self, batch: Batch, row: Row) -> Row:
        prompt, reply = self.needed(row, "instruction"), self.needed(row, "response")
        prompt, reply = as_text(prompt, "instruction"), self.given.reply(reply, "response")
        system = as_text(own, "system") if (own := row.get("system")) else None
        system = system or self.systems.get(str(row.get("language")).lower())
        metadata = _metadata(row, batch)
        metadata |= {key: value for key, value in row.items() if key not in _NOT_LINEAGE}
        messages = conversation(system or self.given.system_prompt, prompt, reply)
        return {"messages": messages, "metadata": metadata}
