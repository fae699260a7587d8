"""From what the user typed to files, and from files to blocks of about equal work."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import msgspec

from beam_fmt.containers import ReadOptions, is_data_name, split_file
from beam_fmt.containers.chunk import Part
from beam_fmt.problems import UsageError
from beam_fmt.storage import FileInfo, is_remote, store_for
from beam_fmt.work.destination import JOURNAL, REPORT, REPORTS, Destination, read_report

_MB = 2**20
_COST_OF_A_FILE = 32 * 1024
"""Opening a file takes about as long as converting this many bytes."""
_PACKED = (".gz", ".tgz", ".zst", ".zstd", ".bz2", ".xz", ".zip", ".parquet")
_UNPACKS_TO = 4
"""About how many bytes of rows one stored byte of such a file holds."""
_SHARD = re.compile(r"(?:(.*)/)?data/(?:[^/]+/)?part-\d+-of-\d+\.[^/]+", re.DOTALL)
_SMALLEST_BLOCK = 4096
_MOST_HEAVY_BLOCKS = 16_384
_WILDCARD = re.compile(r"[*?\[]")


class Block(msgspec.Struct, frozen=True):
    number: int
    parts: list[tuple[int, Part]]
    """Each with the number of the input that led to it."""

    @property
    def size(self) -> int:
        return sum(part.size for _, part in self.parts)


def find_files(inputs: Sequence[str], out: Destination | None = None) -> list[list[FileInfo]]:
    """For each input in turn, its data files by sorted path."""
    if not inputs:
        raise UsageError("There is no input. Name a file, a folder or a glob.")
    files = [_files_of(name, out) for name in inputs]
    _refuse_unfinished(file.path for each in files for file in each)
    return files


def _files_of(name: str, out: Destination | None) -> list[FileInfo]:
    store = store_for(name)
    if file := store.stat(name):
        return [file]
    root = name.rstrip("/") or name
    found = list(store.walk(root))
    if not found and _WILDCARD.search(name):
        root = _WILDCARD.split(name)[0].rpartition("/")[0]
        # In `set [v2]/*.jsonl` the brackets are more likely part of the name.
        found = list(store.glob(name)) or list(store.glob(name.replace("[", "[[]")))
        found = list({info.path: info for info in found}.values())
    if not found:
        if not is_remote(name) and os.path.exists(name) and not os.path.isdir(name):
            raise UsageError(f"{name} is not a regular file. Save it to a file first.")
        raise UsageError(f"No file found at {name}. Check the path.")
    # OUT may lie inside an input folder. An input inside OUT is for `Destination.check` to judge.
    if out and (is_outside := out.excluding())(f"{root or '.'}/"):
        found = [info for info in found if is_outside(info.path)]
    files = [info for info in _only_data(found) if is_data_name(info.path[len(root) :])]
    if not files:
        raise UsageError(f"{name} has no data files. Name each file that you mean.")
    return sorted(files, key=lambda info: info.path)


def _only_data(files: list[FileInfo]) -> list[FileInfo]:
    """An earlier output means its shards."""
    companions: set[str] = set()
    for file in files:
        name = file.path.rpartition("/")[2]
        if name in REPORTS and (report := read_report(file.path)):
            others = {name, *report["files"]} - {each["path"] for each in report.get("shards", ())}
            companions |= {file.path.removesuffix(name) + other for other in others}
    folders = tuple(name for name in companions if name.endswith("/"))
    return [f for f in files if f.path not in companions and not f.path.startswith(folders)]


def _refuse_unfinished(paths: Iterable[str]) -> None:
    """However its files were named, an earlier output is read only if it is all there."""
    outputs = set()
    for path in paths:
        if shard := _SHARD.fullmatch(path):
            outputs.add(Destination("." if shard[1] is None else shard[1]))
        elif not is_remote(path) and os.path.isdir(f"{path}.report"):
            Destination.of(path).refuse_cut_short()
    for out in outputs:
        store = store_for(out.folder)
        if store.stat(out.path(JOURNAL)) and not store.stat(out.path(REPORT)):
            raise UsageError(
                f"{out.folder}/ is an output that was never finished. Run the command that wrote it"
                " again."
            )
        out.refuse_cut_short()


def total_size(files: Iterable[Iterable[FileInfo]]) -> int:
    return sum(file.size for each in files for file in each)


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
    files: Iterable[Iterable[FileInfo]],
    block_size: int,
    options: ReadOptions,
    after: tuple[int, int] = (0, 0),
) -> list[Block]:
    """They are numbered on from `after`: how many inputs and blocks come before them."""
    blocks: list[Block] = []
    first_input, first_block = after
    room = 0
    for number, infos in enumerate(files, first_input):
        for part in _parts(list(infos), block_size, options):
            is_packed = part.file.path.lower().endswith(_PACKED)
            cost = part.size * (_UNPACKS_TO if is_packed else 1) + _COST_OF_A_FILE
            if cost > room:
                blocks.append(Block(first_block + len(blocks), []))
                room = block_size
            blocks[-1].parts.append((number, part))
            room -= cost
    return blocks


def _parts(files: list[FileInfo], block_size: int, options: ReadOptions) -> Iterator[Part]:
    """Only a large file is opened to be cut, and in a bucket many are opened at once."""
    split = partial(split_file, block_size=block_size, options=options)
    large = [file for file in files if file.size > block_size]
    parts = iter(store_for(large[0].path).map(split, large) if large else ())
    for file in files:
        yield from next(parts) if file.size > block_size else split(file)
