"""Writes preference pairs in EasyDistill's three export formats."""

from collections.abc import Iterable
from typing import Any, Literal, TypeVar

from beam_fmt.core.batch import Batch
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import option
from beam_fmt.core.tally import Tally
from beam_fmt.core.wording import many
from beam_fmt.distill.faults import UnusableRow
from beam_fmt.distill.replies import ReplyParameters
from beam_fmt.distill.stage import Builder
from beam_fmt.distill.stages.pairs import PromptKeys
from beam_fmt.distill.values import (
    Content,
    as_content,
    as_references,
    as_text,
    with_images,
    with_input,
)


class ExportParameters(ReplyParameters):
    """Holds the parameters of a stage that writes pairs."""

    format: Literal["llama_factory_alpaca", "llama_factory_sharegpt", "openai_messages"] = option(
        default="llama_factory_alpaca", help="The layout to write. Alpaca has no system prompt."
    )


E = TypeVar("E", bound=ExportParameters)


class Exporter(Builder[E]):
    """Writes pairs in the format that the parameter `format` names."""

    def exported(
        self, batch: Batch, system: str | None, prompt: Content, chosen: Any, rejected: Any
    ) -> Row:
        """Gives one pair as a row, after checking both replies."""
        given = self.given
        chosen, rejected = given.reply(chosen, "chosen"), given.reply(rejected, "rejected")
        if given.format == "openai_messages":
            opening = [{"role": "system", "content": system}] if system else []
            return {
                "prompt": [*opening, {"role": "user", "content": prompt}],
                "chosen": [{"role": "assistant", "content": chosen}],
                "rejected": [{"role": "assistant", "content": rejected}],
            }
        text, more = (prompt, {}) if isinstance(prompt, str) else _with_placeholders(prompt)
        if given.format == "llama_factory_alpaca":
            if system:
                self.count(batch, "system prompts")
            return {"instruction": text, "input": "", "chosen": chosen, "rejected": rejected} | more
        opening = [{"from": "system", "value": system}] if system else []
        return {
            "conversations": [*opening, {"from": "human", "value": text}],
            "chosen": {"from": "gpt", "value": chosen},
            "rejected": {"from": "gpt", "value": rejected},
        } | more

    def notes(self, tally: Tally) -> Iterable[str]:
        yield from super().notes(tally)
        if rows := self.counted(tally, "system prompts"):
            yield (
                f"{self.label} left out the system prompt of {many(rows)}. To keep it, set"
                " format=llama_factory_sharegpt or format=openai_messages."
            )


def _with_placeholders(parts: list[Row]) -> tuple[str, Row]:
    """Gives a prompt as LLaMA-Factory takes it: with `<image>` marks, and a column of images."""
    images = [part["image_url"]["url"] for part in parts if part["type"] != "text"]
    marked = sum(part["text"].count("<image>") for part in parts if part["type"] == "text")
    if images and marked not in (0, len(images)):
        raise UnusableRow(f"the prompt has {marked} <image>, but {many(len(images), 'image')}")
    text, gap = "", ""
    for part in parts:
        if part["type"] == "text":
            text, gap = text + gap + part["text"], " "
        elif not marked:
            text += "<image>"
    return text, {"images": images} if images else {}


class Parameters(PromptKeys, ExportParameters):
    pass


class ExportDpo(Exporter[Parameters]):
    """Write preference pairs in one of EasyDistill's three export layouts.

    A row's images are carried. Ids, scores and other keys are not; `beam-fmt convert` keeps those.
    """

    name = "export-dpo"
    takes = ("dpo-pair",)
    parameters = Parameters

    def prepare(self) -> None:
        keys = self.given.instruction_key, self.given.system_key
        self.used = (*keys, "chosen", "rejected", "input", "images")

    def build(self, batch: Batch, row: Row) -> Row:
        given, key = self.given, self.given.instruction_key
        chosen, rejected = self.needed(row, "chosen"), self.needed(row, "rejected")
        if not row.get(key):
            raise self.lacks(row, key, advice=given.hint(row))
        prompt = as_content(row[key], key)
        if key != "input" and (addition := row.get("input")):
            prompt = with_input(prompt, addition)
        if images := row.get("images"):
            prompt = with_images(prompt, as_references(images, "images"))
        own = row.get(given.system_key)
        system = as_text(own, given.system_key) if own else given.system_prompt
        return self.exported(batch, system, prompt, chosen, rejected)
