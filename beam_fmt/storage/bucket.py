"""Holds what all object stores share. Each service adds only its requests, through its own client.

No file-system library can take this place. gcsfs publishes a file whose writing failed,
pyarrow.fs can neither abort a write nor pin a version, and obstore fails on the GCS emulator.
"""

import contextlib
import errno
import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from itertools import islice
from typing import BinaryIO, cast

from beam_fmt.core.problems import UsageError
from beam_fmt.storage.base import FileInfo, InputChanged, Store
from beam_fmt.storage.lease import lease
from beam_fmt.storage.streams import PartWriter, RangeReader

_PATH = re.compile(r"\w+://([A-Za-z0-9][\w.-]*[A-Za-z0-9])(?:/(.*))?", re.DOTALL | re.ASCII)
_GAP = 2**20
"""Reading this much for nothing costs less than another request."""
_LARGEST_REQUEST = 16 * 2**20


def split_path(path: str) -> tuple[str, str]:
    """Splits a path into its bucket and its key."""
    found = _PATH.fullmatch(path)
    if not found:
        scheme = path.partition("://")[0]
        raise UsageError(
            f"That {scheme}:// path has no bucket. Write it as {scheme}://BUCKET/PATH."
        )
    return found[1], found[2] or ""


def object_info(path: str, size: int, tag: str) -> FileInfo:
    """Describes an object. Its version holds its size, so that a reader need not ask for that."""
    return FileInfo(path, size, f"{size}:{tag}")


def http_error(status: int, path: str, action: str, detail: str = "") -> OSError:
    """Makes the error for an HTTP status. A client's own would quote upload URLs and key ids."""
    reason = f"HTTP {status} {detail}".strip()
    if status in (401, 403):
        return OSError(errno.EACCES, f"These credentials may not {action} here ({reason})", path)
    if status == 404 and action in ("list", "write"):
        bucket = "/".join(path.split("/")[:3])
        return OSError(errno.ENOENT, "No such bucket", bucket)
    if status in (404, 416):
        return OSError(errno.ENOENT, "No such file", path)
    return OSError(errno.EIO, f"The store refused to {action} ({reason})", path)


def network_error(error: Exception, path: str) -> OSError:
    """Makes the error for a failed connection, without quoting an address."""
    return OSError(errno.EIO, f"No proper answer from the store ({type(error).__name__})", path)


class BucketStore(Store):
    """Keeps files as the objects of a bucket. A subclass makes the requests."""

    calls_at_once = 32

    @abstractmethod
    def _head(self, path: str) -> FileInfo: ...

    @abstractmethod
    def _list(self, prefix: str, *, deep: bool = True) -> Iterator[FileInfo]:
        """Lists the objects whose paths start so. Unless `deep`, a folder is one that ends in /."""

    @abstractmethod
    def _get(self, path: str, span: tuple[int, int] | None) -> tuple[bytes, str | None]:
        """Gives the bytes from a start to an end, and their version's tag if the store sends it."""

    @abstractmethod
    def _put(self, path: str, data: bytes) -> None: ...

    @abstractmethod
    def _upload(self, path: str) -> contextlib.AbstractContextManager[Callable[[bytes], None]]:
        """Gives a function that sends the next part. The object appears if the block ends well."""

    @abstractmethod
    def _delete(self, path: str) -> None: ...

    def stat(self, path: str) -> FileInfo | None:
        if not split_path(path)[1] or path.endswith("/"):
            return None
        try:
            return self._head(path)
        except FileNotFoundError:
            return None
        except PermissionError:
            if self._is_unlisted(path):
                return None
            raise

    def _is_unlisted(self, path: str) -> bool:
        """Tells by listing whether a path is absent.

        Credentials limited to `sft/*` may not ask about `sft`, nor about a missing key.
        """
        for prefix in (path, f"{path}/"):
            with contextlib.suppress(PermissionError):
                return all(info.path != path for info in islice(self._list(prefix), 1))
        return False

    def walk(self, folder: str) -> Iterator[FileInfo]:
        prefix = folder.removesuffix("/") + "/"
        for info in self._list(prefix):
            # Consoles make an empty object that ends in / for each folder.
            if not info.path.endswith("/") and "/." not in info.path[len(prefix) - 1 :]:
                yield info

    def glob(self, pattern: str) -> Iterator[FileInfo]:
        split_path(pattern)
        fixed = re.split(r"[*?\[]", pattern)[0]
        start = fixed.rindex("/") + 1
        wanted = pattern[start:].split("/")
        for info in self._list(fixed, deep=len(wanted) > 1):
            if not matches(wanted, info.path[start:].split("/")):
                continue
            if not info.path.endswith("/"):
                yield info
            elif len(wanted) == 1 and info.path[start:]:
                yield from self.walk(info.path)

    @contextlib.contextmanager
    def open(self, path: str, version: str | None = None) -> Iterator[BinaryIO]:
        size, _, pinned = (version or self._head(path).version).partition(":")

        def fetch(start: int, end: int) -> bytes:
            with contextlib.suppress(FileNotFoundError):
                data, tag = self._get(path, (start, end))
                # The GCS emulator does not say which version it has served.
                served = tag or self._head(path).version.partition(":")[2]
                if served == pinned and len(data) == end - start:
                    return data
            raise InputChanged.at(path)

        yield cast(BinaryIO, RangeReader(fetch, int(size)))

    def read(self, path: str) -> bytes:
        return self._get(path, None)[0]

    def read_ranges(self, path: str, ranges: Iterable[tuple[int, int]]) -> Iterator[bytes]:
        for first, end, members in _gathered(ranges):
            data = self._get(path, (first, end))[0] if end > first else b""
            yield from (data[start - first : start - first + length] for start, length in members)

    @contextlib.contextmanager
    def create(self, path: str) -> Iterator[BinaryIO]:
        with contextlib.ExitStack() as stack:
            # Only a file of several parts begins an upload. Any other takes one request.
            upload = cache(lambda: stack.enter_context(self._upload(path)))
            writer = PartWriter(lambda part: upload()(part))
            yield cast(BinaryIO, writer)
            if writer.tell() > len(writer.rest):
                upload()(bytes(writer.rest))
            else:
                self._put(path, bytes(writer.rest))

    def flush(self, paths: Iterable[str]) -> None:
        """Does nothing, since an object is durable as soon as it is visible."""

    def delete(self, paths: Iterable[str]) -> None:
        def delete_one(path: str) -> None:
            with contextlib.suppress(FileNotFoundError):
                self._delete(path)

        self.map(delete_one, paths)

    def delete_folder(self, folder: str) -> None:
        self.delete([info.path for info in self._list(f"{folder}/")])

    def prune(self, folder: str) -> None:
        """Does nothing, since a bucket has no empty folders."""

    def lock(
        self, path: str, *, wait: bool = True
    ) -> contextlib.AbstractContextManager[Callable[[], None]]:
        return lease(self, path, wait=wait)


def matches(pattern: Sequence[str], names: Sequence[str]) -> bool:
    """Tells whether a path or one of its folders fits. As in a shell, * skips hidden names."""
    if not pattern or not names:
        return not pattern
    if not pattern[0]:
        return matches(pattern[1:], names)
    is_hidden = names[0].startswith(".") and not pattern[0].startswith(".")
    if pattern[0] == "**" and len(pattern) > 1:
        return matches(pattern[1:], names) or (not is_hidden and matches(pattern, names[1:]))
    return not is_hidden and fnmatchcase(names[0], pattern[0]) and matches(pattern[1:], names[1:])


def _gathered(
    ranges: Iterable[tuple[int, int]],
) -> Iterator[tuple[int, int, list[tuple[int, int]]]]:
    """Groups nearby ranges, so that one request serves each group. Gives its start and end too."""
    members: list[tuple[int, int]] = []
    first = end = 0
    for start, length in ranges:
        is_near = first <= start <= end + _GAP and start + length - first <= _LARGEST_REQUEST
        if members and not is_near:
            yield first, end, members
            members = []
        if not members:
            first = end = start
        members.append((start, length))
        end = max(end, start + length)
    if members:
        yield first, end, members
