"""From what the user typed to files, and from files to blocks of about equal work."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from beam_fmt.containers import ReadOptions, is_data_name, split_file
from beam_fmt.containers.chunk import Part
from beam_fmt.problems import UsageError
from beam_fmt.storage import FileInfo, is_remote, store_for
from beam_fmt.work.destination import FAILED_REPORT, REPORT, Destination, read_report

_MB = 2**20
_COST_OF_A_FILE = 32 * 1024
"""Opening a file takes about as long as converting this many bytes."""
_SMALLEST_BLOCK = 4096
_MOST_HEAVY_BLOCKS = 16_384
_WILDCARD = re.compile(r"[*?\[]")


class Block(msgspec.Struct, frozen=True):
    number: int
    parts: list[tuple[int, Part]]
    """Each with the number of the input that led to it."""


def find_files(inputs: Sequence[str], out: Destination | None = None) -> list[list[FileInfo]]:
    """For each input in turn, its data files by sorted path."""
    if not inputs:
        raise UsageError("There is no input. Name a file, a folder or a glob.")
    return [_files_of(name, out) for name in inputs]


def _files_of(name: str, out: Destination | None) -> list[FileInfo]:
    store = store_for(name)
    if file := store.stat(name):
        return [file]
    root = name.rstrip("/") or name
    found = list(store.walk(root))
    if not found and _WILDCARD.search(name):
        root = _WILDCARD.split(name)[0].rpartition("/")[0]
        found = list({info.path: info for info in store.glob(name)}.values())
    if not found:
        if not is_remote(name) and os.path.exists(name) and not os.path.isdir(name):
            raise UsageError(f"{name} is not a regular file. Save it to a file first.")
        raise UsageError(f"No file found at {name}. Check the path.")
    is_own_input = out is not None and out.contains(f"{root or '.'}/x")
    files = [
        info
        for info in _without_companions(found)
        if is_data_name(info.path[len(root) :].lstrip("/"))
        and (is_own_input or out is None or not out.contains(info.path))
    ]
    if not files:
        raise UsageError(f"{name} has no data files. Name each file that you mean.")
    return sorted(files, key=lambda info: info.path)


def _without_companions(files: list[FileInfo]) -> Iterator[FileInfo]:
    """Of an earlier output, only the data."""
    companions: set[str] = set()
    for info in files:
        folder, _, name = info.path.rpartition("/")
        if name in (REPORT, FAILED_REPORT) and (report := read_report(info.path)):
            names = {name, *report["files"]} - {shard["path"] for shard in report["shards"]}
            companions |= {f"{folder}/{each}" if folder else each for each in names}
    return (info for info in files if info.path not in companions)


def block_size_for(total: int, weight: int = 1) -> int:
    """From the data alone, since shards end where blocks do. Large blocks become shards unmoved.

    `weight` is how many times more work a byte is than usual, as when each row names a photo.
    """
    usual = 64 * _MB if total >= 512 * _MB else max(total // 16, 2 * _MB)
    if weight <= 1:
        return usual
    work = min(max(total * weight // 64, 2 * _MB), 64 * _MB)
    return min(usual, max(work // weight, total // _MOST_HEAVY_BLOCKS, _SMALLEST_BLOCK))


def plan_blocks(
    files: Iterable[Iterable[FileInfo]], block_size: int, options: ReadOptions
) -> list[Block]:
    blocks: list[Block] = []
    room = 0
    for number, infos in enumerate(files):
        for info in infos:
            for part in split_file(info, block_size, options):
                cost = part.size + _COST_OF_A_FILE
                if cost > room:
                    blocks.append(Block(len(blocks), []))
                    room = block_size
                blocks[-1].parts.append((number, part))
                room -= cost
    return blocks
