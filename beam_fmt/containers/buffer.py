"""Holds what the text readers share: a buffer on a stream, and a collector of rows."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from beam_fmt.containers.chunk import Chunk, DamagedInput
from beam_fmt.core.jsontext import Row
from beam_fmt.core.problems import Problem

T = TypeVar("T")

CHUNK_SIZE = 256 * 1024
LARGE_CHUNK_SIZE = 2 * 2**20
"""For rows that are left undecoded, which make no objects that would crowd the cache."""
BOM = b"\xef\xbb\xbf"


class Buffer:
    """Holds the unread bytes of a stream. Damage is raised only once they have been used."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.data = bytearray()
        self.ended = False
        self.damage: DamagedInput | None = None
        self._blocks = blocks

    @classmethod
    def holding(cls, data: bytes) -> "Buffer":
        """Makes a buffer of bytes that are all at hand."""
        buffer = cls(iter([data]))
        buffer.fill(len(data) + 1)
        return buffer

    def fill(self, size: int) -> None:
        """Reads until `size` bytes are held, or the stream ends."""
        for block in self._more(size):
            self.data += block

    def _more(self, size: int) -> Iterator[bytes]:
        """Reads the blocks that bring the bytes held up to `size`."""
        missing = size - len(self.data)
        try:
            while missing > 0 and not self.ended:
                yield (block := next(self._blocks))
                missing -= len(block)
        except StopIteration:
            self.ended = True
        except DamagedInput as damage:
            self.ended, self.damage = True, damage

    def take_about(self, size: int, find_end: Callable[[bytes], int]) -> bytes:
        """Takes about `size` bytes, if `find_end` finds an end in the last block of them."""
        blocks = list(self._more(size))
        if not (end := find_end(blocks[-1]) if blocks and not self.ended else 0):
            self.data += b"".join(blocks)
            return b""
        last = memoryview(blocks.pop())
        taken = b"".join([self.data, *blocks, last[:end]])
        self.data[:] = last[end:]
        return taken

    def top_up(self) -> None:
        """Reads until one chunk's worth is held."""
        self.fill(CHUNK_SIZE)

    def grow(self, limit: int = 0) -> None:
        """Reads on. Doubling, up to about `limit`, keeps repeated scans of a long row linear."""
        held = len(self.data)
        self.fill(max(held + 1, CHUNK_SIZE, min(2 * held, limit + CHUNK_SIZE)))

    def peek(self, size: int) -> bytes:
        """Gives up to `size` bytes, and leaves them unread."""
        self.fill(size)
        with memoryview(self.data) as view:
            return bytes(view[:size])

    def take(self, size: int) -> bytes:
        """Gives up to `size` bytes, and drops them."""
        taken = self.peek(size)
        self.drop(size)
        return taken

    def drop(self, size: int) -> None:
        """Discards the first `size` bytes."""
        del self.data[:size]

    def read(self, size: int) -> bytes:
        """Acts as a file's `read`, and raises any damage at the end."""
        if not (taken := self.take(size)):
            self.raise_damage()
        return taken

    def rest(self) -> Iterator[bytes]:
        """Gives all the remaining bytes, in blocks."""
        while block := self.read(CHUNK_SIZE):
            yield block

    def raise_damage(self) -> None:
        """Raises the damage that ended the stream, if there was any."""
        if self.damage:
            raise self.damage


class Derived(Sequence[bytes], Generic[T]):
    """Makes each text on demand, since few rows' originals are ever asked for."""

    def __init__(self, make: Callable[[T], bytes], sources: Sequence[T]) -> None:
        self._make, self._sources = make, sources

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Derived(self._make, self._sources[index])
        return self._make(self._sources[index])


def chunk_of(
    rows: list[Row | Problem], lines: Sequence[int], last_line: int, originals: Sequence[bytes]
) -> Chunk:
    """Makes a chunk. `find_rows` fills in the file and the bytes consumed."""
    return Chunk("", rows, lines, last_line, originals, 0)


class Collector:
    """Gathers rows that are found one at a time into chunks."""

    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self.rows: list[Row | Problem] = []
        self._lines: list[int] = []
        self._originals: list[bytes] = []
        self._size = 0

    @property
    def full(self) -> bool:
        """Tells whether there are enough rows for a chunk."""
        return self._size >= CHUNK_SIZE

    def add(self, row: Row | Problem, line: int, original: bytes) -> None:
        """Adds one row, with the line on which it starts and its text."""
        self.rows.append(row)
        self._lines.append(line)
        self._originals.append(original)
        self._size += len(original) + 64  # Even the shortest row takes room once decoded.

    def extend(
        self, rows: Sequence[Row | Problem], lines: Sequence[int], originals: Sequence[bytes]
    ) -> None:
        """Adds several rows, which do not count towards `full`."""
        self.rows += rows
        self._lines += lines
        self._originals += originals

    def flush(self, last_line: int) -> Chunk:
        """Gives the rows so far as a chunk, and starts anew."""
        chunk = chunk_of(self.rows, self._lines, last_line, Derived(bytes.strip, self._originals))
        self._clear()
        return chunk
