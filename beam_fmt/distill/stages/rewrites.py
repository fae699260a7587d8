"""The bookkeeping around a model's rewrites."""

from collections.abc import Iterable
from typing import ClassVar, TypeVar

from beam_fmt.batch import Batch
from beam_fmt.distill.answers import SOLUTION
from beam_fmt.distill.faults import PartLeftOut, SolutionChanged, UnusableRow
from beam_fmt.distill.stage import Amount, Count, Key, Positive, Stage, many
from beam_fmt.distill.texts import as_content, as_text, between, flattened
from beam_fmt.jsontext import Row
from beam_fmt.options import Options, option
from beam_fmt.problems import UsageError
from beam_fmt.tally import Tally

_READ = ("instruction", "response", "original_response")


class ExtractParameters(Options):
    text_key: Key = option(default="text", help="The key that holds the text.")
    use_llm: bool = option(default=False, help="Must be false: beam-fmt calls no model.")

    def __post_init__(self) -> None:
        if self.use_llm:
            raise UsageError("use_llm cannot be true, as beam-fmt calls no model. Leave it out.")


class Extract(Stage[ExtractParameters]):
    """Take the first <instruction> and <response> tags out of each raw text.

    Text with labels such as "Question:" and "Answer:" needs a model, and is rejected.
    """

    name = "extract"
    takes = ("raw-text",)
    parameters = ExtractParameters

    def __call__(self, batch: Batch) -> Batch:
        key = self.given.text_key

        def extract(row: Row) -> Row:
            if not (text := row.get(key)):
                raise self.lacks(row, key)
            if type(text) is not str:
                text = flattened(as_content(text, key))
            instruction = between(text, "<instruction>", "</instruction>")
            response = between(text, "<response>", "</response>")
            if not (instruction and response):
                tag = "response" if instruction else "instruction"
                raise UnusableRow(f"`{key}` has nothing between <{tag}> and </{tag}>")
            if _is_repeated(text, "</instruction>") or _is_repeated(text, "</response>"):
                batch.warn(
                    PartLeftOut("only the first pair is taken. Put each in a row of its own")
                )
            return {"instruction": instruction, "response": response}

        return self.rebuild(batch, extract, [key])


def _is_repeated(text: str, tag: str) -> bool:
    return text.count(tag) > 1


class _Verified(Options):
    verify_solution_tags: bool = option(
        default=False, help="Leave out a rewrite that lacks the original's solution section."
    )


V = TypeVar("V", bound=_Verified)


class _Stats(Stage[V]):
    takes = ("instruction-response with `original_response`",)
    tokens_key: ClassVar[str]
    ratio_key: ClassVar[str]
    targets: ClassVar[tuple[str, ...]]
    """The parameters that are copied into each row."""

    def cut(self, response: str, batch: Batch) -> str:
        return response

    def measure(self, made: Row) -> None:
        """Add what only this direction has."""

    def __call__(self, batch: Batch) -> Batch:
        values = self.given.values()
        targets = {name: values[name] for name in self.targets if values[name] is not None}

        def count(row: Row) -> Row:
            for key in _READ:
                if not row.get(key):
                    raise self.lacks(row, key)
            original = as_text(row["original_response"], "original_response")
            response = self.cut(as_text(row["response"], "response").strip(), batch)
            if not response:
                raise UnusableRow("`response` is only white space")
            if self.given.verify_solution_tags and between(original, *SOLUTION) not in response:
                raise SolutionChanged("`response` lacks the solution of `original_response`")
            before, after = len(original) // 4 or 1, len(response) // 4 or 1
            made = {
                "instruction": as_content(row["instruction"], "instruction"),
                "response": response,
                "original_response": original,
                "original_tokens": before,
                self.tokens_key: after,
                self.ratio_key: round(after / before, 4),
                **targets,
            }
            self.measure(made)
            if not row.get("images"):
                return made
            return {key: row[key] for key in row if key not in ("problem", "answer")} | made

        made_anew = ("original_tokens", self.tokens_key, self.ratio_key, "step_count", *targets)
        return self.rebuild(batch, count, (*_READ, *made_anew, "images"))

    def lost(self, rows: list[Row]) -> set[str]:
        return super().lost([row for row in rows if not row.get("images")])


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

    def measure(self, made: Row) -> None:
        made["step_count"] = sum(map(bool, map(str.strip, made["response"].split("\n\n"))))
