"""Cuts the input files into blocks."""

from collections.abc import Iterable, Iterator
from functools import partial

import msgspec

from beam_fmt.containers import FilePart, ReadOptions, split_file
from beam_fmt.inputs.split_names import precedence
from beam_fmt.storage import FileInfo, store_for

_MB = 2**20
_COST_OF_A_FILE = 32 * 1024
"""Opening a file takes about as long as converting this many bytes."""
_PACKED = (".gz", ".tgz", ".zst", ".zstd", ".bz2", ".xz", ".zip", ".parquet", ".xlsx")
_UNPACKS_TO = 4
"""About how many bytes of rows one stored byte of such a file holds."""
_SMALLEST_BLOCK = 4096
_MOST_HEAVY_BLOCKS = 16_384


class Block(msgspec.Struct, frozen=True):
    """A block is one task's share of the input: a range of a large file, or many small files."""

    number: int
    parts: list[tuple[int, FilePart]]
    """Each with the number of the input that led to it."""
    first_row: int | None = None
    """How many rows come before it, if they were counted."""
    read: ReadOptions | None = None
    """The options of its source, in a mixture. All its parts are then of that source."""

    @property
    def size(self) -> int:
        return sum(part.size for _, part in self.parts)

    @property
    def unpacked_size(self) -> int:
        """Estimates how many bytes of rows the block holds."""
        return sum(_unpacked_size(part) for _, part in self.parts)


def _unpacked_size(part: FilePart) -> int:
    return part.size * (_UNPACKS_TO if part.file.path.lower().endswith(_PACKED) else 1)


def block_size_for(total: int, weight: int = 1) -> int:
    """Chooses the block size for `total` bytes of input.

    It depends on the data alone, since shards end where blocks do, and a large block becomes a
    shard without being copied.

    `weight` is how many times more work a byte is than usual, as when each row names a photo.
    """
    usual = 64 * _MB if total >= 512 * _MB else max(total // 16, 2 * _MB)
    if weight <= 1:
        return usual
    work = min(max(total * weight // 64, 2 * _MB), 64 * _MB)
    return min(usual, max(work // weight, total // _MOST_HEAVY_BLOCKS, _SMALLEST_BLOCK))


def plan_blocks(
    files: Iterable[Iterable[FileInfo]],
    block_size: int,
    options: ReadOptions,
    after: tuple[int, int] = (0, 0),
) -> list[Block]:
    """Packs each input's files into blocks, with those of held-out splits first.

    They are numbered on from `after`: how many inputs and blocks come before them.
    """
    blocks: list[Block] = []
    first_input, first_block = after
    room = 0
    parts = [
        (number, part)
        for number, infos in enumerate(files, first_input)
        for part in _parts(list(infos), block_size, options)
    ]
    for number, part in sorted(parts, key=lambda each: precedence(each[1].file.split)):
        cost = _unpacked_size(part) + _COST_OF_A_FILE
        if cost > room:
            blocks.append(Block(first_block + len(blocks), []))
            room = block_size
        blocks[-1].parts.append((number, part))
        room -= cost
    return blocks


def plan_source_blocks(
    sources: Iterable[tuple[list[FileInfo], ReadOptions]], block_size: int
) -> list[Block]:
    """Packs the files of each of a mixture's sources into blocks of its own."""
    blocks: list[Block] = []
    for number, (files, read) in enumerate(sources):
        own = plan_blocks([files], block_size, read, after=(number, len(blocks)))
        blocks += (msgspec.structs.replace(block, read=read) for block in own)
    return blocks


def _parts(files: list[FileInfo], block_size: int, options: ReadOptions) -> Iterator[FilePart]:
    """Cuts files into parts. Only a large file is opened, and in a bucket many are at once."""
    split = partial(split_file, block_size=block_size, options=options)
    large = [file for file in files if file.size > block_size]
    parts = iter(store_for(large[0].path).map(split, large) if large else ())
    for file in files:
        yield from next(parts) if file.size > block_size else split(file)
