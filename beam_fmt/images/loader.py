"""From a reference to checked content, once for each process."""

import contextlib
import hashlib
import io
import mimetypes
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any, NamedTuple, cast

from beam_fmt.formats import Format
from beam_fmt.formats.media import mime_type
from beam_fmt.images import pictures
from beam_fmt.images.cache import Recent
from beam_fmt.images.faults import ImageTooLarge, InvalidReference, NotMedia, RefusedImageType
from beam_fmt.images.limits import MOST_RECORDING_BYTES
from beam_fmt.images.pictures import Picture
from beam_fmt.images.places import Place, Places
from beam_fmt.images.references import check_size, decode_data, kind_of, naming
from beam_fmt.images.web import Web
from beam_fmt.options import parse_size
from beam_fmt.problems import Problem
from beam_fmt.record import Media, MediaKind
from beam_fmt.storage import is_remote, store_for

if TYPE_CHECKING:
    from beam_fmt.images.options import ImageOptions

_FETCHES_AT_ONCE = 64
_DECODES_AT_ONCE = 2
_DOWNLOAD_IN_MEMORY = 512 * 1024
_CACHE_SIZE = 64 * 2**20
_ENTRY_SIZE = 600
_MEDIA_SUFFIX = re.compile(
    r"\.(3gp|aac|aiff?|amr|au|avi|caf|flac|flv|m2ts|m4[av]|mk[av]|mov|mp[234]|mpe?g|mts|og[agv]|opus"
    r"|pcm|sph|wav|webm|wm[av]|avif|bmp|gif|jpe?g|png|tiff?|webp)\Z",
    re.IGNORECASE,
)


class Wanted(NamedTuple):
    kind: MediaKind
    reference: str
    places: Places | None
    """None unless the reference is a path, so that a URL is the same from any input."""


@dataclass(frozen=True, slots=True)
class Found:
    path: str | None
    """Where a path led."""
    digest: str | None = None
    suffix: str = ""
    mime: str | None = None
    size: int = 0
    content: str | bytes = b""
    """If it is to be written: where it waits, or the bytes if there is no such place."""
    lost_frames: int = 0

    @property
    def name(self) -> str:
        return f"{self.digest}.{self.suffix}"


class Loader:
    """Large content passes through files, so that many fetches at once need little memory."""

    def __init__(self, options: "ImageOptions", target: Format, shelf: str, *, keeps: bool) -> None:
        """If it `keeps` content, that goes in the folder `shelf`."""
        self._options, self._target, self._shelf, self._keeps = options, target, shelf, keeps
        self._most_bytes = parse_size("max_image_bytes", options.max_image_bytes)
        self._recent = Recent[Found | Problem](_CACHE_SIZE)
        self._decoding = threading.Semaphore(_DECODES_AT_ONCE)
        self._web = Web(
            per_host=options.fetches_per_host,
            timeout=options.fetch_timeout,
            allow_private=options.allow_private_hosts,
        )

    def load_all(self, wanted: Collection[Wanted]) -> dict[Wanted, Found | Problem]:
        results = {each: known for each in wanted if (known := self._recent.get(each))}
        new = [each for each in wanted if each not in results]
        waits = is_remote(self._shelf) or any(map(_is_far, new))
        fetches = max(_FETCHES_AT_ONCE, self._options.fetches_per_host)
        with ThreadPoolExecutor(fetches if waits else _DECODES_AT_ONCE) as threads:
            return results | dict(zip(new, threads.map(self._remembered, new), strict=True))

    def _remembered(self, wanted: Wanted) -> Found | Problem:
        result: Found | Problem
        try:
            result = self._image(wanted) if wanted.kind == "image" else self._recording(wanted)
            size = len(result.content)
        except Problem as problem:
            # A new one, which holds on to no frames and their buffers.
            result, size = type(problem)(str(problem)), _ENTRY_SIZE
        self._recent.put(wanted, result, _ENTRY_SIZE + len(wanted.reference) + size)
        return result

    def _image(self, wanted: Wanted) -> Found:
        with contextlib.ExitStack() as stack:
            with naming(wanted.reference):
                original, place = stack.enter_context(self._opened(wanted, self._most_bytes))
                with self._decoding:
                    was = pictures.examine(original, self._options.max_image_pixels)
                    file, picture = self._fitted(original, was)
                digest, size = _measured(file)
                if (most := self._target.max_image_bytes) and size > most:
                    raise ImageTooLarge(f"{size:,} bytes, where {self._target.name} takes {most:,}")
            content: str | bytes
            is_at_hand = place and file is original and not is_remote(place.real)
            if place and is_at_hand and self._options.images == "inline":
                content = place.real
            else:
                content = self._kept(file, f"{digest}.{picture.suffix}")
        lost = was.frames - picture.frames
        path = place.path if place else None
        return Found(path, digest, picture.suffix, picture.mime, size, content, lost)

    def _fitted(self, file: IO[bytes], picture: Picture) -> tuple[IO[bytes], Picture]:
        target, side = self._target, self._options.max_image_side
        types, modes = target.image_types, target.image_modes
        is_taken = (not types or picture.type in types) and (not modes or picture.mode in modes)
        if is_taken and picture.side <= (side or picture.side):
            return file, picture
        if not self._options.rewrites_content:
            what = picture.type + (
                f" in mode {picture.mode}" if picture.type in (types or ()) else ""
            )
            raise RefusedImageType(f"{target.name} does not take {what}")
        return pictures.refit(file, picture, side, types, modes)

    def _recording(self, wanted: Wanted) -> Found:
        """A video, one of its frames, or a sound."""
        is_copied = self._keeps and bool(self._shelf)
        with contextlib.ExitStack() as stack:
            with naming(wanted.reference):
                most = MOST_RECORDING_BYTES if is_copied else None
                file, place = stack.enter_context(self._opened(wanted, most))
                if place and not _MEDIA_SUFFIX.search(place.name):
                    raise NotMedia("its name has no suffix of a video or a sound")
                file.seek(0)
                if mistake := pictures.what_else(file.read(512)):
                    raise NotMedia(mistake)
                path = place.path if place else None
                if not is_copied:
                    return Found(path)
                digest, size = _measured(file)
            suffix = _suffix(wanted, place)
            return Found(path, digest, suffix, None, size, self._kept(file, f"{digest}.{suffix}"))

    @contextlib.contextmanager
    def _opened(self, wanted: Wanted, most: int | None) -> Iterator[tuple[IO[bytes], Place | None]]:
        """Without `most`, only the start of the file is wanted."""
        kind = kind_of(wanted.reference)
        if kind in ("data", "base64"):
            yield io.BytesIO(decode_data(wanted.reference, most or MOST_RECORDING_BYTES)), None
        elif kind == "url":
            with tempfile.SpooledTemporaryFile(_DOWNLOAD_IN_MEMORY) as download:
                self._web.fetch(wanted.reference, download, most)
                yield download, None
        elif wanted.places:
            place = wanted.places.find(wanted.reference)
            check_size(place.size, most or place.size)
            with contextlib.ExitStack() as stack:
                file: IO[bytes] = stack.enter_context(store_for(place.real).open(place.real))
                if most and is_remote(place.real):
                    source = file
                    file = stack.enter_context(tempfile.SpooledTemporaryFile(_DOWNLOAD_IN_MEMORY))
                    shutil.copyfileobj(source, file, 2 * _DOWNLOAD_IN_MEMORY)
                yield file, place
        else:
            raise InvalidReference("its scheme is not http, https, file, gs or s3")

    def _kept(self, file: IO[bytes], name: str) -> str | bytes:
        if not self._keeps:
            return b""
        file.seek(0)
        if not self._shelf:
            return file.read()
        path, store = f"{self._shelf}/{name}", store_for(self._shelf)
        with store.create(path) as copy:
            shutil.copyfileobj(file, copy, 2**20)
        return path


def _is_far(wanted: Wanted) -> bool:
    return wanted.places.has_buckets if wanted.places else kind_of(wanted.reference) == "url"


def _measured(file: IO[bytes]) -> tuple[str, int]:
    """A hash for which no stranger can make a twin, and the size."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return hashlib.file_digest(cast(Any, file), "sha256").hexdigest()[:32], size


def _suffix(wanted: Wanted, place: Place | None) -> str:
    name = place.name if place else re.split("[?#]", wanted.reference, maxsplit=1)[0]
    if found := _MEDIA_SUFFIX.search(name[-8:]):
        return found[1].lower()
    mime = mime_type(Media(wanted.kind, wanted.reference))
    found = _MEDIA_SUFFIX.search(mimetypes.MimeTypes().guess_extension(mime) or "")
    return found[1] if found else "mp4" if wanted.kind == "video" else "wav"
