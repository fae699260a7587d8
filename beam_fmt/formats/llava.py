"""The `llava` format is ShareGPT with one image to a row."""

from beam_fmt.core.jsontext import Row
from beam_fmt.formats import structure as s
from beam_fmt.formats.format import ANSWERED, FROM_VALUE, DatasetInfo, Format
from beam_fmt.formats.read import lists
from beam_fmt.formats.write.columns import RESERVED_IN_CHATS
from beam_fmt.formats.write.conversations import plain_items
from beam_fmt.model.record import Record


def _write(record: Record) -> Row:
    image = {"image": record.media[0].reference} if "images" in record.outline.traits else {}
    return {**image, "conversations": plain_items(record.turns)}


_ROW = s.all_of(
    s.row({"conversations": s.items("human", "gpt"), "image?": s.TEXT}),
    s.must("leave out an `image` that is null or empty", lambda row: row.get("image", True)),
    s.placeholders(s.item_texts, "image"),
)

FORMATS = (
    Format(
        name="llava",
        summary="LLaVA: one JSON array, with at most one `image` to a row.",
        family="conversations",
        readers=(lists.CONVERSATIONS,),
        fast_path=True,
        write=_write,
        check_row=_ROW,
        holds={"images"},
        refuses=ANSWERED | {"too-many-images", "media-outside-prompt", "literal-placeholder"},
        reserved=RESERVED_IN_CHATS,
        containers=("json", "jsonl", "parquet"),
        loaded_containers={"json"},
        references={"path"},
        max_images=1,
        llamafactory=DatasetInfo({"messages": "conversations", "images": "image"}, FROM_VALUE),
    ),
)
