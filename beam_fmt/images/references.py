"""Tells the types of reference apart (path, URL, data URL and more), and shows and decodes them."""

import base64
import contextlib
import errno
import re
from collections.abc import Iterator
from typing import Literal
from urllib.parse import unquote

from beam_fmt.core.problems import Problem, excerpt
from beam_fmt.core.wording import masked_reference
from beam_fmt.formats.format import ReferenceKind
from beam_fmt.images.faults import ImageTooLarge, InvalidBase64, MissingFile, UnreadableFile
from beam_fmt.model.media import data_url
from beam_fmt.model.record import Media
from beam_fmt.storage import InputChanged

ReferenceType = ReferenceKind | Literal["other"]
"""How a reference points to its content. No target takes `other`, an unknown scheme."""

_SCHEME = re.compile(r"\s*(?:(data):|([a-z][a-z0-9+.-]{0,30})://)", re.IGNORECASE | re.ASCII)
_TYPES: dict[str, ReferenceType] = {
    "http": "url",
    "https": "url",
    "file": "file",
    "data": "data",
    "gs": "gs",
    "s3": "s3",
}
# ms-swift takes base64 with nothing before it. These are the starts of JPEG, PNG, GIF and WebP.
_BARE_BASE64 = re.compile(r"(/9j/|iVBORw0KGg|R0lGOD|UklGR)[A-Za-z0-9+/]{36}")
_URL_SAFE = str.maketrans("-_", "+/", " \t\r\n")


def reference_type(reference: str) -> ReferenceType:
    """Tells from its start whether a reference is a path, a web URL, a data URL and so on."""
    if found := _SCHEME.match(reference):
        return _TYPES.get((found[1] or found[2]).lower(), "other")
    return "base64" if _BARE_BASE64.match(reference) else "path"


def shown(reference: str) -> str:
    """Shortens a reference for a message, without any password or signed query."""
    if reference_type(reference) in ("data", "base64"):
        return excerpt(reference, 40)
    return excerpt(masked_reference(reference), 300)


@contextlib.contextmanager
def naming_reference(reference: str) -> Iterator[None]:
    """Turns whatever goes wrong in reading into a `Problem` that starts with the reference."""
    try:
        yield
    except Problem as problem:
        raise type(problem)(f"{shown(reference)}: {problem}") from None
    except InputChanged:
        raise UnreadableFile(f"{shown(reference)}: it changed while it was read") from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EMFILE):
            raise
        is_absent = error.errno in (errno.ENOENT, errno.ENAMETOOLONG, errno.ELOOP)
        fault = MissingFile if is_absent else UnreadableFile
        raise fault(f"{shown(reference)}: {error.strerror or 'it cannot be read'}") from None


def possible_paths(reference: str) -> list[str]:
    """Lists the paths that a local reference may mean.

    Windows writes backslashes, and EasyDistill writes `file://` before a path that is not quoted.
    """
    if reference_type(reference) != "file":
        return list(dict.fromkeys([reference, reference.replace("\\", "/")]))
    path = re.sub(r"\Alocalhost(?=/)", "", reference.partition("://")[2])
    return list(dict.fromkeys([path, unquote(path)]))


def decode_data(reference: str, most_bytes: int) -> bytes:
    """Decodes a data URL or bare base64, even if unpadded, URL-safe or broken into lines."""
    payload = reference
    if reference_type(reference) == "data":
        header, _, payload = reference.partition(",")
        if not header.lower().endswith(";base64"):
            raise InvalidBase64("the data URL has no `;base64,`")
    payload = unquote(payload).translate(_URL_SAFE).rstrip("=")
    check_size(len(payload) * 3 // 4, most_bytes)
    try:
        return base64.b64decode(payload + "=" * (-len(payload) % 4), validate=True)
    except ValueError:
        raise InvalidBase64("the base64 is not valid") from None


def encode_data(mime: str, content: bytes) -> str:
    """Gives the content as a data URL."""
    return data_url(mime, base64.b64encode(content).decode())


def check_size(size: int, most_bytes: int) -> None:
    """Raises `ImageTooLarge` if `size` is over the limit."""
    if size > most_bytes:
        raise ImageTooLarge(f"it is over the limit of {most_bytes:,} bytes")


def each_reference(item: Media) -> list[str]:
    """Lists the item's references. There are several if a video is a list of frames."""
    return [item.reference] if isinstance(item.reference, str) else item.reference
