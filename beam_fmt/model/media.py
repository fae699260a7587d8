"""Works with the images, videos and sounds of turns, each of which has a placeholder."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from beam_fmt.model.record import Media, MediaKind, Turn

References = dict[MediaKind, list[Media]]

DETAILS = "media_details"
"""The turn key for what a service's row states beside a reference. Each of its items has the
`reference`, and any of `mime_type`, `bucket_owner` and `clip` (Vertex's `videoMetadata`)."""

# Python's own table changes from release to release.
SUFFIX_TYPES = {
    **{name: f"image/{name}" for name in ("png", "gif", "webp", "bmp", "heic", "heif", "avif")},
    **dict.fromkeys(("jpg", "jpeg", "jpe"), "image/jpeg"),
    **dict.fromkeys(("tiff", "tif"), "image/tiff"),
    "svg": "image/svg+xml",
    **{name: f"video/{name}" for name in ("mp4", "webm", "mpeg", "wmv")},
    "mpg": "video/mpeg",
    "mov": "video/quicktime",
    "mkv": "video/x-matroska",
    "avi": "video/x-msvideo",
    "flv": "video/x-flv",
    "3gp": "video/3gpp",
    "ogv": "video/ogg",
    **{name: f"audio/{name}" for name in ("wav", "ogg", "flac", "aac", "aiff", "opus", "m4a")},
    "mp3": "audio/mpeg",
    "oga": "audio/ogg",
    "aif": "audio/aiff",
    "wma": "audio/x-ms-wma",
    "amr": "audio/amr",
}
_USUAL_TYPES = {"image": "image/jpeg", "video": "video/mp4", "audio": "audio/wav"}


def gather(turns: Iterable[Turn]) -> References:
    """Gives the turns' media by kind, in order."""
    references: References = {}
    for turn in turns:
        for item in turn.media:
            references.setdefault(item.kind, []).append(item)
    return references


def pieces(turn: Turn) -> list[str | Media]:
    """Gives a turn's text and media in order, for formats that write content as parts."""
    if not turn.media:
        return [turn.text] if turn.text else []
    pattern = "|".join(f"<{kind}>" for kind in {item.kind for item in turn.media})
    first, *texts = re.split(pattern, turn.text)
    mixed = [first, *(piece for pair in zip(turn.media, texts, strict=True) for piece in pair)]
    return [piece for piece in mixed if piece != ""]


def without(turn: Turn, kind: str) -> Turn:
    """Removes one kind of media, and its placeholders, from a turn."""
    if not any(item.kind == kind for item in turn.media):
        return turn
    media = tuple(item for item in turn.media if item.kind != kind)
    return turn.changed(text=re.sub(f"<{kind}>\n?", "", turn.text), media=media)


def mime_type(item: Media) -> str:
    """Gives the MIME type that was read from the file, or else what its reference suggests."""
    if item.mime:
        return item.mime
    reference = str(item.reference)
    if reference.startswith("data:"):
        return re.split("[;,]", reference[5:80])[0]
    try:
        path = urlsplit(reference).path if "://" in reference else reference
    except ValueError:
        path = reference
    suffix = path.rpartition(".")[2].lower()
    if item.kind == "audio" and suffix in ("mp4", "webm"):
        return f"audio/{suffix}"
    return SUFFIX_TYPES.get(suffix) or _USUAL_TYPES[item.kind]


def details(turn: Turn) -> list[dict[str, Any]]:
    """Gives what the row stated of each of a turn's media, in their order. See `DETAILS`."""
    listed = turn.extra.get(DETAILS) if turn.extra else None
    waiting: dict[str, list[dict[str, Any]]] = {}
    for each in reversed(listed) if isinstance(listed, list) else ():
        if isinstance(each, dict):
            waiting.setdefault(str(each.get("reference")), []).append(each)
    return [(waiting.get(str(item.reference)) or [{}]).pop() for item in turn.media]


def with_details(turn: Turn, media: list[Media], stated: list[dict[str, Any]]) -> Turn:
    """Gives the turn these media, and what is stated of each."""
    extra = {key: value for key, value in (turn.extra or {}).items() if key != DETAILS}
    if any(stated):
        pairs = zip(media, stated, strict=True)
        extra[DETAILS] = [{**each, "reference": item.reference} for item, each in pairs]
    return turn.changed(media=tuple(media), extra=extra or None)


def data_url(mime: str, data: str) -> str:
    """Gives the `data:` URL of base64 text."""
    return f"data:{mime};base64,{data}"
