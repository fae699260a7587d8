"""Writes the columns that most formats share."""

from collections.abc import Iterable

from beam_fmt.core.jsontext import Row
from beam_fmt.formats.format import MEDIA
from beam_fmt.formats.read import columns
from beam_fmt.model.media import gather, mime_type
from beam_fmt.model.record import MEDIA_KINDS, Media, Record, Turn

RESERVED = columns.KEYS - {"label"} | {"messages", "contents", "schemaVersion"}
"""The keys that mean something in most formats. See `Format.reserved`."""
RESERVED_IN_CHATS = RESERVED | {"conversations", "conversation"}
_OLDER_TYPES = {
    **dict.fromkeys(("audio/x-wav", "audio/vnd.wave", "audio/wave"), "audio/wav"),
    "audio/x-flac": "audio/flac",
    "audio/x-m4a": "audio/m4a",
    "image/jpg": "image/jpeg",
}


def stated_type(item: Media, stated: Row) -> str:
    """Gives a file's MIME type: from its bytes, else as its row stated it, else from its name."""
    mime = item.mime or str(stated.get("mime_type") or mime_type(item))
    return _OLDER_TYPES.get(mime, mime)


def media_columns(turns: Iterable[Turn], prefix: str = "") -> Row:
    """Gives the `images`, `videos` and `audios` columns of the turns, where there are any."""
    found = gather(turns)
    return {
        f"{prefix}{kind}s": [item.reference for item in found[kind]]
        for kind in MEDIA_KINDS
        if kind in found
    }


def with_media_and_label(row: Row, record: Record) -> Row:
    """Adds the record's media columns and KTO label to the row."""
    if not record.outline.traits.isdisjoint(MEDIA):
        row |= media_columns(record.all_turns)
    if record.label is not None:
        row["label"] = record.label
    return row
