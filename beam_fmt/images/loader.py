"""From a reference to checked content, once for each process."""

import contextlib
import hashlib
import io
import mimetypes
import re
import shutil
import tempfile
import threading
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, NamedTuple

import xxhash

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
_CHUNK = 2**20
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
        self._inlines = keeps and options.images == "inline"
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
        if not (is_remote(self._shelf) or any(map(_is_far, new))):
            # There is nothing to wait for, and each core has a process of its own.
            return results | {each: self._remembered(each) for each in new}
        with ThreadPoolExecutor(max(_FETCHES_AT_ONCE, self._options.fetches_per_host)) as threads:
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
                digest, size = self._measured(file)
                if (most := self._target.max_image_bytes) and size > most:
                    raise ImageTooLarge(
                        f"{size:,} bytes, where {self._target.name} takes {most:,}. Shrink it with"
                        " --max-image-side"
                    )
            at_hand = _at_hand(file, place) if file is original and self._inlines else None
            content = at_hand or self._kept(file, f"{digest}.{picture.suffix}")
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
            raise RefusedImageType(
                f"{target.name} does not take {what}. Use --images inline or copy"
            )
        return pictures.refit(file, picture, side, types, modes)

    def _recording(self, wanted: Wanted) -> Found:
        """A video, one of its frames, or a sound."""
        # Rows that are only compared with, as by --exclude, need the same hashes as those written.
        is_copied = self._options.rewrites_content and bool(self._shelf or not self._keeps)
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
                digest, size = self._measured(file)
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
                    shutil.copyfileobj(source, file, _CHUNK)
                yield file, place
        else:
            raise InvalidReference("its scheme is not http, https, file, gs or s3")

    def _measured(self, file: IO[bytes]) -> tuple[str, int]:
        """The hash and the size. A name needs the slower hash, for which nobody can make a twin."""
        digest = hashlib.sha256() if self._options.rewrites_content else xxhash.xxh3_128()
        file.seek(0)
        while chunk := file.read(_CHUNK):
            digest.update(chunk)
        return digest.hexdigest()[:32], file.tell()

    def _kept(self, file: IO[bytes], name: str) -> str | bytes:
        if not self._keeps:
            return b""
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        if not self._shelf:
            return file.read()
        path, store = f"{self._shelf}/{name}", store_for(self._shelf)
        if not ((there := store.stat(path)) and there.size == size):
            with store.create(path) as copy:
                shutil.copyfileobj(file, copy, _CHUNK)
        return path


def _at_hand(file: IO[bytes], place: Place | None) -> str | bytes | None:
    """A local file, or what a row held, can be inlined without being put aside."""
    if place and not is_remote(place.real):
        return place.real
    return file.getvalue() if isinstance(file, io.BytesIO) else None


def _is_far(wanted: Wanted) -> bool:
    return wanted.places.has_buckets if wanted.places else kind_of(wanted.reference) == "url"


def _suffix(wanted: Wanted, place: Place | None) -> str:
    name = place.name if place else re.split("[?#]", wanted.reference, maxsplit=1)[0]
    if found := _MEDIA_SUFFIX.search(name[-8:]):
        return found[1].lower()
    mime = mime_type(Media(wanted.kind, wanted.reference))
    found = _MEDIA_SUFFIX.search(mimetypes.MimeTypes().guess_extension(mime) or "")
    return found[1] if found else "mp4" if wanted.kind == "video" else "wav"
