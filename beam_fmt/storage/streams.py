"""Files made of requests: a reader over byte ranges, and a writer over the parts of an upload."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

PART_SIZE = 16 * 2**20
_SMALLEST_READ = 128 * 1024
_LARGEST_READ_AHEAD = 8 * 2**20
_WINDOWS = 4
"""Parquet reads several columns in step."""


class RangeReader(io.RawIOBase):
    """Reads little after a jump, and ever more while reading goes straight on."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self._fetch, self._size = fetch, size
        self._position = 0
        self._windows: list[tuple[int, bytes]] = []

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, self._size)[whence] + offset)
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        end = self._size if size is None or size < 0 else min(self._position + size, self._size)
        parts = []
        while self._position < end:
            start, data = self._window(end)
            parts.append(data[self._position - start : end - start])
            self._position += len(parts[-1])
        return b"".join(parts)

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)

    def _window(self, end: int) -> tuple[int, bytes]:
        here, ahead = self._position, _SMALLEST_READ
        for start, data in self._windows:
            if start <= here < start + len(data):
                return start, data
        for at, (start, data) in enumerate(self._windows):
            if start + len(data) == here:
                ahead = min(4 * len(data), _LARGEST_READ_AHEAD)
                del self._windows[at]
                break
        window = here, self._fetch(here, min(max(end, here + ahead), self._size))
        self._windows = [window, *self._windows[: _WINDOWS - 1]]
        return window


class Upload(ABC):
    """Nothing can be seen of it until it is finished."""

    @abstractmethod
    def add(self, part: bytes) -> None: ...

    @abstractmethod
    def finish(self) -> None: ...

    @abstractmethod
    def abandon(self) -> None: ...


class PartWriter(io.RawIOBase):
    """Only `finish` publishes the file. Closing it, or losing it, does not."""

    def __init__(self, put: Callable[[bytes], None], begin: Callable[[], Upload]) -> None:
        self._put, self._begin = put, begin
        self._upload: Upload | None = None
        self._held = io.BytesIO()
        self._parts = self._size = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def write(self, data: Any) -> int:
        # Parts grow slowly, since S3 takes no more than 10,000.
        if self._held.tell() >= PART_SIZE * (1 + self._parts // 500):
            self._upload = self._upload or self._begin()
            self._upload.add(self._held.getvalue())
            self._held = io.BytesIO()
            self._parts += 1
        written = self._held.write(data)
        self._size += written
        return written

    def finish(self) -> None:
        if self._upload is None:
            self._put(self._held.getvalue())
            return
        if self._held.tell():
            self._upload.add(self._held.getvalue())
        self._upload.finish()

    def abandon(self) -> None:
        if self._upload:
            self._upload.abandon()
