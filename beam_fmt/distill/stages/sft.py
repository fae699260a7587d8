"""From prompts and replies to conversations."""

from collections.abc import Iterable
from typing import Any, ClassVar, TypeVar

from beam_fmt import jsontext
from beam_fmt.batch import Batch, Step
from beam_fmt.distill.faults import OutsideLength, PartLeftOut, UnusableRow
from beam_fmt.distill.repeats import FirstOfEach
from beam_fmt.distill.stage import Count, Key, Positive, Stage, many
from beam_fmt.distill.stages.images import ImageStage, Inlining
from beam_fmt.distill.texts import (
    Content,
    Replies,
    as_content,
    as_parts,
    as_references,
    as_text,
    image_part,
    with_input,
)
from beam_fmt.distill.vocabulary import PE_METRICS, T2I_SCORES, T2I_SOURCE, TEACHER_SOURCE
from beam_fmt.jsontext import Row
from beam_fmt.options import Options, option
from beam_fmt.problems import UsageError
from beam_fmt.storage import store_for
from beam_fmt.tally import Tally

_NOT_LINEAGE = frozenset(("instruction", "response", "system", "id", "agent_trace", *PE_METRICS))
_TURN_OF = {"instruction": -2, "response": -1}


def _conversation(system: str | None, prompt: Content, reply: Content) -> list[Row]:
    user, assistant = {"role": "user", "content": prompt}, {"role": "assistant", "content": reply}
    return [{"role": "system", "content": system}, user, assistant] if system else [user, assistant]


def _row_id(row: Row, batch: Batch) -> str:
    value = row.get("id")
    if value is None:
        return str(batch.row_number)
    return value if type(value) is str else jsontext.to_text(value)


class Deduplicated(Replies):
    dedup_key: tuple[Key, ...] = option(
        default=(),
        help="Keep the first row with each value of these keys, such as instruction, response or"
        " instruction_response.",
    )


D = TypeVar("D", bound=Deduplicated)


class _Builder(Stage[D]):
    needs_index = True

    @property
    def compared(self) -> list[str]:
        spelled = {"instruction_response": ["instruction", "response"]}
        return [name for key in self.given.dedup_key for name in spelled.get(key, [key])]

    def steps(self) -> list[Step]:
        return [self, FirstOfEach(self.compared)] if self.compared else [self]

    def build(self, row: Row, batch: Batch) -> Row:
        raise NotImplementedError

    def comparable(self, row: Row, name: str) -> Any:
        return row.get(name)

    def __call__(self, batch: Batch) -> Batch:
        build, names = self.build, self.compared
        if not names:
            return self.rebuild(batch, lambda row: build(row, batch), ())
        values: list[list[Any] | None] = []

        def build_and_compare(row: Row) -> Row:
            made = build(row, batch)
            found = [
                made["messages"][_TURN_OF[name]]["content"]
                if name in _TURN_OF
                else self.comparable(row, name)
                for name in names
            ]
            values.append(found if found.count(None) < len(found) else None)
            if not any(found):
                self.count(batch, "without dedup_key")
            return made

        return FirstOfEach(names).mark(self.rebuild(batch, build_and_compare, ()), values)

    def notes(self, tally: Tally) -> Iterable[str]:
        yield from super().notes(tally)
        if rows := self.counted(tally, "without dedup_key"):
            yield (
                f"{self.label} found nothing under dedup_key ({', '.join(self.compared)}) in"
                f" {many(rows)}. Check the spelling."
            )


class SftParameters(Inlining, Deduplicated):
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


class BuildSft(_Builder[SftParameters], ImageStage[SftParameters]):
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

    def lost(self, rows: list[Row]) -> set[str]:
        given = self.given
        read = ("id", "instruction", "input", "system", given.images_key, *given.response_key)
        return super().lost(rows).difference(read, given.metadata_keys)

    def build(self, row: Row, batch: Batch) -> Row:
        given = self.given
        if not (prompt := row.get("instruction")):
            raise self.lacks(row, "instruction")
        for key in given.response_key:
            if reply := row.get(key):
                break
        else:
            raise self.lacks(row, *given.response_key)
        reply = given.reply(reply, key)
        if type(prompt) is not str:
            prompt = as_content(prompt, "instruction")
        if addition := row.get("input"):
            prompt = with_input(prompt, addition)
        if row.get(given.images_key):
            prompt = [*map(image_part, self.inlined(row, batch)), *as_parts(prompt)]
        system = as_text(own, "system") if (own := row.get("system")) else given.system_prompt
        metadata = {
            "source": TEACHER_SOURCE,
            "model": "pipeline",
            "request_id": _row_id(row, batch),
        }
        for key in given.metadata_keys:
            if key in row:
                metadata[key] = row[key]
        return {"messages": _conversation(system, prompt, reply), "metadata": metadata}


class BuildMmSft(BuildSft):
    """Make a conversation of each instruction, its images and its reply.

    Local images become data URLs, as in normalize-images. The rest is as in build-sft.
    """

    name = "build-mm-sft"
    takes = ("mm-response",)
    weight = 16


class PeParameters(Deduplicated):
    system_prompt_zh_file: str | None = option(
        default=None, metavar="FILE", help="The system prompt for rows whose `language` is zh."
    )
    system_prompt_en_file: str | None = option(
        default=None, metavar="FILE", help="The system prompt for rows whose `language` is en."
    )


class BuildPeSft(_Builder[PeParameters]):
    """Make a conversation of each image prompt and its rewrite.

    The system prompt is the row's own, else the file for its language, else system_prompt. Scene
    and lineage are carried in `metadata`; scores and agent_trace are not.
    """

    name = "build-pe-sft"
    takes = ("pe-rewritten", "pe-scored")
    parameters = PeParameters

    def prepare(self) -> None:
        files = {"zh": self.given.system_prompt_zh_file, "en": self.given.system_prompt_en_file}
        self.systems = {language: _read_text(path) for language, path in files.items() if path}

    def depends_on(self) -> Any:
        return self.systems

    def comparable(self, row: Row, name: str) -> str:
        value = row.get(name, "")
        return value if type(value) is str else jsontext.to_text(value)

    def lost(self, rows: list[Row]) -> set[str]:
        return super().lost(rows) & {"agent_trace", *PE_METRICS}

    def build(self, row: Row, batch: Batch) -> Row:
        for key in ("instruction", "response"):
            if not row.get(key):
                raise self.lacks(row, key)
        prompt = as_text(row["instruction"], "instruction")
        reply = self.given.reply(row["response"], "response")
        system = as_text(own, "system") if (own := row.get("system")) else None
        system = system or self.systems.get(str(row.get("language")).lower())
        metadata = {
            "source": TEACHER_SOURCE,
            "model": "pipeline",
            "request_id": _row_id(row, batch),
        }
        metadata |= {key: value for key, value in row.items() if key not in _NOT_LINEAGE}
        messages = _conversation(system or self.given.system_prompt, prompt, reply)
        return {"messages": messages, "metadata": metadata}


def _read_text(path: str) -> str:
    try:
        text = store_for(path).read(path).decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"{path} cannot be read ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").strip()


class T2iParameters(Options):
    system_prompt: str | None = option(default=None, help="For every row, whatever its own.")
    min_prompt_length: Count = option(default=0, help="Leave out a shorter prompt, in characters.")
    skip_empty: bool = option(default=True, help="Reject a row with an empty prompt.")
    max_images_per_prompt: Positive = option(default=1, help="Must be 1.")

    def __post_init__(self) -> None:
        if self.max_images_per_prompt > 1:
            raise UsageError("max_images_per_prompt must be 1: a reply is one image. Leave it out.")


class BuildT2iSft(Stage[T2iParameters]):
    """Make a conversation of each image prompt, with its first image as the reply.

    The prompt is optimized_prompt, or else prompt. The image's reference is written as it is.
    """

    name = "build-t2i-sft"
    takes = ("t2i-generated", "t2i-scored")
    parameters = T2iParameters
    needs_index = True

    def __call__(self, batch: Batch) -> Batch:
        given = self.given

        def build(row: Row) -> Row:
            if not row.get("image_urls"):
                raise self.lacks(row, "image_urls")
            first, *others = as_references(row["image_urls"], "image_urls")
            prompt = as_text(row.get("optimized_prompt") or row.get("prompt") or "", "prompt")
            if not prompt and given.skip_empty:
                raise UnusableRow("`optimized_prompt` and `prompt` are blank or missing")
            if len(prompt) < given.min_prompt_length:
                raise OutsideLength(
                    f"the prompt has {len(prompt)} characters, under min_prompt_length"
                )
            if others:
                batch.warn(PartLeftOut("only the first image is taken. Give each a row of its own"))
            metadata = {
                "source": T2I_SOURCE,
                "t2i_model": row.get("t2i_model"),
                "raw_prompt": row.get("raw_prompt", ""),
                "request_id": _row_id(row, batch),
                **{key: row[key] for key in T2I_SCORES if key in row},
            }
            messages = _conversation(given.system_prompt, prompt, [image_part(first)])
            return {"messages": messages, "metadata": metadata}

        read = ("id", "optimized_prompt", "prompt", "raw_prompt", "image_urls", "t2i_model")
        return self.rebuild(batch, build, (*read, *T2I_SCORES))
