"""Finishes a record with what can be known only once its turns are read."""

from beam_fmt.formats.read import columns, lists, markup, media, tool_tags, tools
from beam_fmt.formats.read.faults import InvalidToolCall, PlaceholderMismatch
from beam_fmt.formats.read.reading import Reading, pop_first
from beam_fmt.model.outline import changed, surveyed
from beam_fmt.model.record import TOOL, Media, Record, Turn

_MEDIA = frozenset(("images", "videos", "audios"))
UNFINISHED = _MEDIA | {"tool-tags", "turn-keys", "markup"}
"""A record with one of these traits needs finishing."""


def finished(record: Record, reading: Reading) -> Record:
    """Reads Hermes tags and Bedrock's pairs, places the media, and names the source format."""
    traits = record.outline.traits
    if "turn-keys" in traits and lists.lift_candidates(record):
        columns.read_columns(record, reading)
        traits = surveyed(record).outline.traits
    if "turn-keys" in traits and not record.tools:
        record = _with_tools_of_first_turn(record)
    if "markup" in traits:
        record = markup.read_markup(record)
        traits = record.outline.traits
    in_sharegpt = record.source in ("sharegpt", "huawei-sharegpt", "llava")
    if "tool-tags" in traits and in_sharegpt and reading.forced in (None, "hermes"):
        record = _as_hermes(record, reading)
    if not traits.isdisjoint(_MEDIA):
        columns.place_media(record, {})
    if reading.awaited and f"{reading.awaited}s" not in traits:
        raise PlaceholderMismatch(f"a part points into `{reading.awaited}s`, which is empty")
    if "images" not in traits and (images := _metadata_images(record)):
        columns.place_media(record, {"image": images})
        surveyed(record)
    if reading.dialect and (
        record.source == "messages" or reading.dialect in ("swift-sharegpt", "hermes")
    ):
        record.source = reading.dialect
    if record.source == "llamafactory-v1" and "extra_info" in record.columns:
        lists.lift_extra_info(record)
    return record


def _with_tools_of_first_turn(record: Record) -> Record:
    """Some sets list the tools in a key of the system turn."""
    extra = dict(record.turns[0].extra or {}) if record.turns else {}
    if not (listed := pop_first(extra, "tools", "functions")):
        return record
    turns = [record.turns[0].changed(extra=extra or None), *record.turns[1:]]
    return changed(record, turns=turns, tools=tools.read_tools(listed, "tools"))


def _as_hermes(record: Record, reading: Reading) -> Record:
    if "calls" in record.outline.traits and any(turn.calls for turn in record.all_turns):
        return record
    # An answer may merely mention or show the tag, unless there are other signs of tools.
    turns = record.all_turns
    is_sure = reading.forced or record.tools or any(map(_speaks_of_tools, turns))
    if not (is_sure or any(turn.text.rstrip().endswith("</tool_call>") for turn in turns)):
        return record
    try:
        parsed = tool_tags.untagged(record)
    except InvalidToolCall:
        if is_sure:
            raise
        return record
    if not (parsed.tools or any(turn.calls for turn in parsed.all_turns)):
        return record
    reading.dialect = "hermes"
    return parsed


def _speaks_of_tools(turn: Turn) -> bool:
    text = turn.text
    is_result = turn.role == TOOL or text.lstrip().startswith("<tool_response>")
    return is_result or (turn.is_system and "</tools>" in text)


def _metadata_images(record: Record) -> list[Media]:
    metadata = record.columns.get("metadata")
    images = metadata.get("images") if isinstance(metadata, dict) else None
    is_list = isinstance(images, list) and all(isinstance(item, str) for item in images)
    usable = images and (is_list or isinstance(images, str))
    return media.read_references(images, "image", "metadata.images") if usable else []
