"""Takes instructions and responses out of tagged text."""

from beam_fmt.core.batch import Batch
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import Options, option
from beam_fmt.core.problems import UsageError
from beam_fmt.distill.faults import PartLeftOut, UnusableRow
from beam_fmt.distill.stage import Builder, Key
from beam_fmt.distill.values import as_content, between, flattened

_TAGS = ("instruction", "response")


class Parameters(Options):
    text_key: Key = option(default="text", help="The key that holds the text.")
    use_llm: bool = option(default=False, help="Must be false: this stage calls no model.")

    def __post_init__(self) -> None:
        if self.use_llm:
            raise UsageError(
                "use_llm cannot be true, as it calls no model. Use instruction-response-extraction."
            )


class Extract(Builder[Parameters]):
    """Take the first <instruction> and <response> tags out of each raw text.

    Text with labels such as "Question:" and "Answer:" needs a model, and is rejected.
    """

    name = "extract"
    takes = ("raw-text",)
    parameters = Parameters

    def prepare(self) -> None:
        self.used = [self.given.text_key]

    def build(self, batch: Batch, row: Row) -> Row:
        key = self.given.text_key
        text = flattened(as_content(self.needed(row, key), key))
        made = {tag: between(text, f"<{tag}>", f"</{tag}>") for tag in _TAGS}
        for tag, content in made.items():
            if not content:
                raise UnusableRow(f"`{key}` has nothing between <{tag}> and </{tag}>")
        if text.count("</instruction>") > 1 or text.count("</response>") > 1:
            batch.warn(PartLeftOut("only the first pair is taken. Put each in a row of its own"))
        return made
