"""Loads and checks the content that references lead to, with a cache in each process."""

import hashlib
import io
import re
import shutil
import threading
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from operator import itemgetter
from typing import IO, TYPE_CHECKING

import xxhash
from cachetools import LRUCache

from beam_fmt.core.options import parse_size
from beam_fmt.core.problems import Problem
from beam_fmt.formats import Format
from beam_fmt.images.faults import ImageTooLarge, NotMedia, RefusedImageType, why_not_media
from beam_fmt.images.limits import MOST_RECORDING_BYTES
from beam_fmt.images.opening import MediaRequest, Opener
from beam_fmt.images.options import ImageSettings
from beam_fmt.images.references import naming_reference
from beam_fmt.images.search_path import MediaFile
from beam_fmt.model.media import SUFFIX_TYPES, mime_type
from beam_fmt.model.record import Media
from beam_fmt.storage import is_remote, store_for

if TYPE_CHECKING:
    from beam_fmt.images.pictures import ImageInfo

_FETCHES_AT_ONCE = 64
_DECODES_AT_ONCE = 2
_CACHE_SIZE = 64 * 2**20
_ENTRY_SIZE = 600
_MEDIA_SUFFIX = re.compile(
    r"\.(3gp|aac|aiff?|amr|au|avi|caf|flac|flv|m2ts|m4[av]|mk[av]|mov|mp[234]|mpe?g|mts|og[agv]|opus"
    r"|pcm|sph|wav|webm|wm[av]|avif|bmp|gif|jpe?g|png|tiff?|webp)\Z",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class LoadedMedia:
    """Describes an image, a video or a sound that was opened and found valid."""

    path: str | None
    """The file that was found, if the reference is a path."""
    digest: str | None = None
    suffix: str = ""
    mime: str | None = None
    size: int = 0
    content: str | bytes = b""
    """The content to write: the path of a file that holds it, or else the bytes."""
    lost_frames: int = 0

    @property
    def name(self) -> str:
        return f"{self.digest}.{self.suffix}"


class Loader:
    """Loads media for one step in one process. The cache affects speed, never results."""

    def __init__(self, options: ImageSettings, target: Format, folder: str, *, keeps: bool) -> None:
        """Makes a loader that stores the content in `folder`, if `keeps` is set."""
        self._options, self._target, self._folder, self._keeps = options, target, folder, keeps
        self._inlines = keeps and options.images == "inline"
        self._most_bytes = parse_size("max_image_bytes", options.max_image_bytes)
        # Each result is cached with its size, which counts the reference too: it may be a data URL.
        self._cache = LRUCache[MediaRequest, tuple[LoadedMedia | Problem, int]](
            _CACHE_SIZE, itemgetter(1)
        )
        self._caching = threading.Lock()
        self._decoding = threading.Semaphore(_DECODES_AT_ONCE)
        self._opener = Opener(options)

    def load_all(
        self, wanted: Collection[MediaRequest]
    ) -> dict[MediaRequest, LoadedMedia | Problem]:
        """Loads each request, several at once if they wait on the network."""
        with self._caching:
            results = {each: self._cache[each][0] for each in wanted if each in self._cache}
        new = [each for each in wanted if each not in results]
        if not (is_remote(self._folder) or any(each.needs_network for each in new)):
            # There is nothing to wait for, and each core has a process of its own.
            return results | {each: self._load(each) for each in new}
        with ThreadPoolExecutor(max(_FETCHES_AT_ONCE, self._options.fetches_per_host)) as threads:
            return results | dict(zip(new, threads.map(self._load, new), strict=True))

    def _load(self, wanted: MediaRequest) -> LoadedMedia | Problem:
        result: LoadedMedia | Problem
        try:
            result = self._image(wanted) if wanted.kind == "image" else self._recording(wanted)
            size = len(result.content)
        except Problem as problem:
            # A new one, which holds on to no frames and their buffers.
            result, size = type(problem)(str(problem)), _ENTRY_SIZE
        if (size := size + _ENTRY_SIZE + len(wanted.reference)) <= _CACHE_SIZE:
            with self._caching:
                self._cache[wanted] = result, size
        return result

    def _image(self, wanted: MediaRequest) -> LoadedMedia:
        with ExitStack() as stack:
            # Only what goes wrong in reading is the row's fault, so keeping stays outside.
            with naming_reference(wanted.reference):
                original, located = stack.enter_context(self._opener.open(wanted, self._most_bytes))
                with self._decoding:
                    file, picture = self._fitted(original)
                digest, size = self._measured(file)
                if (most := self._target.max_image_bytes) and size > most:
                    raise ImageTooLarge(
                        f"{size:,} bytes, where {self._target.name} takes {most:,}. Shrink it with"
                        " --max-image-side"
                    )
            inlinable = _inlinable(file, located) if file is original and self._inlines else None
            content = inlinable or self._kept(file, f"{digest}.{picture.suffix}", size)
        path = located.path if located else None
        return LoadedMedia(
            path, digest, picture.suffix, picture.mime, size, content, picture.lost_frames
        )

    def _fitted(self, file: IO[bytes]) -> tuple[IO[bytes], "ImageInfo"]:
        """Decodes the image, and re-encodes it if it is too large or of a refused type."""
        from beam_fmt.images.pictures import examine, refit

        picture = examine(file, self._options.max_image_pixels)
        side = self._options.max_image_side or picture.side
        types, modes = self._target.image_types, self._target.image_modes
        takes_type = not types or picture.type in types
        if takes_type and (not modes or picture.mode in modes) and picture.side <= side:
            return file, picture
        if not self._options.rewrites_content:
            what = f"{picture.type} in mode {picture.mode}" if takes_type else picture.type
            mode = "inline" if "data" in self._target.references else "copy"
            raise RefusedImageType(f"{self._target.name} does not take {what}. Use --images {mode}")
        return refit(file, picture, side, types, modes)

    def _recording(self, wanted: MediaRequest) -> LoadedMedia:
        """Loads a video, one of its frames, or a sound. These are not decoded."""
        # Rows that are only compared with, as by --exclude, need the same hashes as those written.
        is_copied = self._options.rewrites_content and bool(self._folder or not self._keeps)
        with ExitStack() as stack:
            with naming_reference(wanted.reference):
                most = MOST_RECORDING_BYTES if is_copied else None
                file, located = stack.enter_context(self._opener.open(wanted, most))
                if located and not _MEDIA_SUFFIX.search(located.name):
                    raise NotMedia("its name has no suffix of a video or a sound")
                file.seek(0)
                if mistake := why_not_media(file.read(512)):
                    raise NotMedia(mistake)
                path = located.path if located else None
                if not is_copied:
                    return LoadedMedia(path)
                digest, size = self._measured(file)
            suffix = _suffix(wanted, located)
            content = self._kept(file, f"{digest}.{suffix}", size)
        return LoadedMedia(path, digest, suffix, None, size, content)

    def _measured(self, file: IO[bytes]) -> tuple[str, int]:
        """Gives the hash and the size. A hash that names a file must resist collisions."""
        hasher = hashlib.sha256 if self._options.rewrites_content else xxhash.xxh3_128
        file.seek(0)
        digest = hashlib.file_digest(file, hasher)  # type: ignore[call-overload]
        return digest.hexdigest()[:32], file.seek(0, io.SEEK_END)

    def _kept(self, file: IO[bytes], name: str, size: int) -> str | bytes:
        if not self._keeps:
            return b""
        file.seek(0)
        if not self._folder:
            return file.read()
        path, store = f"{self._folder}/{name}", store_for(self._folder)
        if not ((there := store.stat(path)) and there.size == size):
            with store.create(path) as copy:
                shutil.copyfileobj(file, copy, 2**20)
        return path


def _inlinable(file: IO[bytes], located: MediaFile | None) -> str | bytes | None:
    """Gives the path of a local file, or bytes in memory. These are inlined with no copy."""
    if located:
        return None if is_remote(located.real) else located.real
    return file.getvalue() if isinstance(file, io.BytesIO) else None


def _suffix(wanted: MediaRequest, located: MediaFile | None) -> str:
    name = located.name if located else re.split("[?#]", wanted.reference, maxsplit=1)[0]
    if found := _MEDIA_SUFFIX.search(name[-8:]):
        return found[1].lower()
    mime = mime_type(Media(wanted.kind, wanted.reference))
    suffix = next((name for name, each in SUFFIX_TYPES.items() if each == mime), "")
    found = _MEDIA_SUFFIX.search(f".{suffix or mime.partition('/')[2].removeprefix('x-')}")
    return found[1] if found else "mp4" if wanted.kind == "video" else "wav"
