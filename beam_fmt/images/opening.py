"""Opens a reference of any type as a file."""

import contextlib
import io
import shutil
import tempfile
import threading
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, NamedTuple

from beam_fmt.images.faults import InvalidReference, MissingFile
from beam_fmt.images.limits import MOST_RECORDING_BYTES
from beam_fmt.images.options import ImageSettings
from beam_fmt.images.references import check_size, decode_data, reference_type
from beam_fmt.images.search_path import MediaFile, SearchPath
from beam_fmt.model.record import MediaKind
from beam_fmt.storage import is_remote, store_for

if TYPE_CHECKING:
    from beam_fmt.images.web import WebClient

_IN_MEMORY = 512 * 1024
"""Larger content goes through a temporary file, so that many fetches at once need little memory."""


class MediaRequest(NamedTuple):
    """A request is one reference to load, with all else that its result depends on."""

    kind: MediaKind
    reference: str
    search_path: SearchPath | None
    """None unless the reference is a path, so that a URL is the same from any input."""

    @property
    def needs_network(self) -> bool:
        if self.search_path:
            return self.search_path.has_buckets
        return reference_type(self.reference) == "url"


class Opener:
    """Opens references of any type as files, sharing one web client among its threads."""

    def __init__(self, options: ImageSettings) -> None:
        self._options = options
        self._web: WebClient | None = None
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def open(
        self, wanted: MediaRequest, most: int | None
    ) -> Iterator[tuple[IO[bytes], MediaFile | None]]:
        """Opens a reference of up to `most` bytes. If that is None, only its start is needed."""
        if wanted.search_path:
            located = wanted.search_path.find(wanted.reference)
            has_other_slashes = "\\" in wanted.reference and "\\" not in located.path
            if has_other_slashes and self._options.images == "check":
                raise MissingFile("only Windows opens a path with backslashes. Use --images copy")
            check_size(located.size, most or located.size)
            with store_for(located.real).open(located.real) as file:
                if most and located.size <= _IN_MEMORY:
                    yield io.BytesIO(file.read(located.size)), located
                elif most and is_remote(located.real):
                    with tempfile.TemporaryFile() as download:
                        shutil.copyfileobj(file, download, 2**20)
                        yield download, located
                else:
                    yield file, located
        elif (kind := reference_type(wanted.reference)) == "url":
            with tempfile.SpooledTemporaryFile(_IN_MEMORY) as download:
                self._client().fetch(wanted.reference, download, most)
                yield download, None
        elif kind in ("data", "base64"):
            yield io.BytesIO(decode_data(wanted.reference, most or MOST_RECORDING_BYTES)), None
        else:
            raise InvalidReference("its scheme is not http, https, file, gs or s3")

    def _client(self) -> "WebClient":
        from beam_fmt.images.web import WebClient

        with self._lock:
            self._web = self._web or WebClient(self._options)
            return self._web
