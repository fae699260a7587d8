"""Makes file objects of requests: a reader of byte ranges, and a writer of an upload's parts."""

import io
from collections.abc import Callable
from typing import Any

PART_SIZE = 32 * 2**20
_SMALLEST_READ = 128 * 1024
_LARGEST_READ_AHEAD = 8 * 2**20
_WINDOWS = 4
"""Parquet reads several columns in step."""


class RangeReader(io.BufferedIOBase):
    """Reads a remote file. It fetches little after a seek, and more while reads are sequential."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self._fetch, self._size = fetch, size
        self._position = 0
        self._windows: list[tuple[int, bytes]] = []

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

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

    read1 = read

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


class PartWriter(io.RawIOBase):
    """Passes what is written on to `send`, in parts of exactly `PART_SIZE` bytes.

    Cloudflare R2 refuses parts of unequal size. The last part stays in `rest`.
    """

    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send, self._size = send, 0
        self.rest = bytearray()

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def write(self, data: Any) -> int:
        view = memoryview(data)
        self.rest += view
        self._size += view.nbytes
        while len(self.rest) > PART_SIZE:
            self._send(bytes(memoryview(self.rest)[:PART_SIZE]))
            del self.rest[:PART_SIZE]
        return view.nbytes
