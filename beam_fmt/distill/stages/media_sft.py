"""Makes conversations of prompts and the pictures or videos that were made from them."""

from typing import ClassVar, TypeVar

from beam_fmt.core.batch import Batch
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import Options, option
from beam_fmt.core.problems import UsageError
from beam_fmt.distill.faults import OutsideLength, PartLeftOut, UnusableRow
from beam_fmt.distill.stage import Builder, Count, Positive
from beam_fmt.distill.stages.sft import conversation, row_id
from beam_fmt.distill.values import Content, as_parts, as_references, as_text, image_part
from beam_fmt.formats.shapes.vocabulary import T2I_SCORES, T2I_SOURCE

_T2V_SCORES = (
    *("prompt_consistency", "visual_quality", "subject_consistency", "first_frame_consistency"),
    *("motion_quality", "temporal_execution", "camera_accuracy"),
)
_PROMPT_KEYS = ("id", "optimized_prompt", "prompt", "raw_prompt")


class _Prompts(Options):
    system_prompt: str | None = option(default=None, help="For every row, whatever its own.")
    min_prompt_length: Count = option(default=0, help="Leave out a shorter prompt, in characters.")
    skip_empty: bool = option(default=True, help="Reject a row with an empty prompt.")


P = TypeVar("P", bound=_Prompts)


class _MediaSft(Builder[P]):
    needs_index = True
    medium: ClassVar[str]
    scores: ClassVar[tuple[str, ...]]

    def prepare(self) -> None:
        name = f"max_{self.medium}s_per_prompt"
        if getattr(self.given, name) > 1:
            raise UsageError(f"{name} must be 1: a reply is one {self.medium}. Leave it out.")

    def origin(self, row: Row) -> Row:
        """Returns the first keys of `metadata`."""
        raise NotImplementedError

    def user_turn(self, prompt: str, row: Row) -> Content:
        return prompt

    def build(self, batch: Batch, row: Row) -> Row:
        given, kind = self.given, f"{self.medium}_url"
        if not (urls := as_references(row.get(f"{kind}s") or [], f"{kind}s")):
            raise self.lacks(row, f"{kind}s")
        prompt = as_text(row.get("optimized_prompt") or row.get("prompt") or "", "prompt")
        if not prompt and given.skip_empty:
            raise UnusableRow("`optimized_prompt` and `prompt` are blank or missing")
        if len(prompt) < given.min_prompt_length:
            raise OutsideLength(f"the prompt has {len(prompt)} characters, under min_prompt_length")
        if len(urls) > 1:
            batch.warn(
                PartLeftOut(f"only the first {self.medium} is taken. Give each a row of its own")
            )
        metadata = {
            **self.origin(row),
            "raw_prompt": row.get("raw_prompt", ""),
            "request_id": row_id(row, batch),
            **{key: row[key] for key in self.scores if key in row},
        }
        reply = [{"type": kind, kind: {"url": urls[0]}}]
        messages = conversation(given.system_prompt, self.user_turn(prompt, row), reply)
        return {"messages": messages, "metadata": metadata}


class T2iParameters(_Prompts):
    max_images_per_prompt: Positive = option(default=1, help="Must be 1.")


class BuildT2iSft(_MediaSft[T2iParameters]):
    """Make a conversation of each image prompt, with its first image as the reply.

    The prompt is optimized_prompt, or else prompt. The image's reference is written as it is.
    """

    name = "build-t2i-sft"
    takes = ("t2i-generated", "t2i-scored")
    parameters = T2iParameters
    medium, scores = "image", T2I_SCORES
    used = (*_PROMPT_KEYS, "image_urls", "t2i_model", *scores)

    def origin(self, row: Row) -> Row:
        return {"source": T2I_SOURCE, "t2i_model": row.get("t2i_model")}


class T2vParameters(_Prompts):
    max_videos_per_prompt: Positive = option(default=1, help="Must be 1.")


class BuildT2vSft(_MediaSft[T2vParameters]):
    """Make a conversation of each video prompt, with its first video as the reply.

    A first_frame_image follows the prompt in the user's turn. The rest is as in build-t2i-sft.
    """

    name = "build-t2v-sft"
    takes = ("rows with `video_urls`",)
    parameters = T2vParameters
    medium, scores = "video", _T2V_SCORES
    used = (*_PROMPT_KEYS, "video_urls", "t2v_model", "t2v_mode", "first_frame_image", *scores)

    def origin(self, row: Row) -> Row:
        made_by = {"t2v_model": row.get("t2v_model"), "t2v_mode": row.get("t2v_mode", "t2v")}
        return {"source": "t2v_distillation", **made_by}

    def user_turn(self, prompt: str, row: Row) -> Content:
        frames = as_references(row.get("first_frame_image") or [], "first_frame_image")
        return [*as_parts(prompt), *map(image_part, frames)] if frames else prompt
