"""Measures a model's rewrites against their originals."""

from collections.abc import Iterable
from typing import ClassVar, TypeVar

from beam_fmt.core.batch import Batch
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import Options, option
from beam_fmt.core.tally import Tally
from beam_fmt.core.wording import many
from beam_fmt.distill.answers import SOLUTION
from beam_fmt.distill.faults import SolutionChanged, UnusableRow
from beam_fmt.distill.stage import Amount, Builder, Count, Positive
from beam_fmt.distill.values import as_content, as_text, between

_READ = ("instruction", "response", "original_response")


class _Verified(Options):
    verify_solution_tags: bool = option(
        default=False, help="Leave out a rewrite that lacks the original's solution section."
    )


V = TypeVar("V", bound=_Verified)


class _Stats(Builder[V]):
    takes = ("instruction-response with `original_response`",)
    tokens_key: ClassVar[str]
    ratio_key: ClassVar[str]
    targets: ClassVar[tuple[str, ...]]
    """The parameters that are copied into each row."""

    def prepare(self) -> None:
        values = self.given.values()
        self.copied = {name: values[name] for name in self.targets if values[name] is not None}
        made_anew = ("original_tokens", self.tokens_key, self.ratio_key, "step_count", *self.copied)
        self.used = (*_READ, *made_anew, "images")

    def cut(self, response: str, batch: Batch) -> str:
        return response

    def build(self, batch: Batch, row: Row) -> Row:
        instruction, response, original = (self.needed(row, key) for key in _READ)
        original = as_text(original, "original_response")
        response = self.cut(as_text(response, "response").strip(), batch)
        if not response:
            raise UnusableRow("`response` is only white space")
        if self.given.verify_solution_tags and between(original, *SOLUTION) not in response:
            raise SolutionChanged("`response` lacks the solution of `original_response`")
        before, after = len(original) // 4 or 1, len(response) // 4 or 1
        made = {
            "instruction": as_content(instruction, "instruction"),
            "response": response,
            "original_response": original,
            "original_tokens": before,
            self.tokens_key: after,
            self.ratio_key: round(after / before, 4),
            **self.copied,
        }
        if not row.get("images"):
            return made
        return {key: row[key] for key in row if key not in ("problem", "answer")} | made

    def left_out(self, sources: list[Row]) -> set[str]:
        return super().left_out([row for row in sources if not row.get("images")])


class Long2ShortParameters(_Verified):
    max_length: Positive | None = option(
        default=None, help="Cut a longer response, at the last space within this many characters."
    )
    target_compression_ratio: Amount | None = option(
        default=None, help="Copied into each row, and not enforced."
    )


class Long2ShortStats(_Stats[Long2ShortParameters]):
    """Add token counts and a compression ratio to shortened responses.

    A token is four characters, which undercounts Chinese.
    """

    name = "long2short-stats"
    parameters = Long2ShortParameters
    tokens_key, ratio_key = "simplified_tokens", "compression_ratio"
    targets = ("target_compression_ratio",)

    def cut(self, response: str, batch: Batch) -> str:
        most = self.given.max_length
        if most is None or len(response) <= most:
            return response
        self.count(batch, "cut")
        return response[:most].rsplit(" ", 1)[0].strip()

    def notes(self, tally: Tally) -> Iterable[str]:
        yield from super().notes(tally)
        if cut := self.counted(tally, "cut"):
            yield f"{self.label} cut {many(cut, 'response')} to max_length."


class Short2LongParameters(_Verified):
    min_steps: Count | None = option(default=None, help="Copied into each row, and not enforced.")
    target_expansion_ratio: Amount | None = option(
        default=None, help="Copied into each row, and not enforced."
    )


class Short2LongStats(_Stats[Short2LongParameters]):
    """Add token counts, an expansion ratio and a step count to extended responses.

    A token is four characters, which undercounts Chinese. A step is a paragraph.
    """

    name = "short2long-stats"
    parameters = Short2LongParameters
    tokens_key, ratio_key = "extended_tokens", "expansion_ratio"
    targets = ("min_steps", "target_expansion_ratio")

    def build(self, batch: Batch, row: Row) -> Row:
        made = super().build(batch, row)
        made["step_count"] = sum(bool(step.strip()) for step in made["response"].split("\n\n"))
        return made
