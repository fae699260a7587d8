"""Tells whether the files of an earlier output are still as beam-fmt wrote them."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from typing import Any

import xxhash

from beam_fmt.storage import FileInfo, is_remote, store_for

Checksums = dict[str, list[str]]
"""For each name in an output, the checksums of what beam-fmt wrote there. Empty if unknown."""

_ALWAYS_READ = 16 * 2**20
"""A larger local file is trusted if it is older than its report and has the size listed there."""
_COPYING_TIME = 2 * 10**9
"""Nanoseconds by which a copied or checked-out file can be newer than its report."""


def checksum_of(chunks: Iterable[bytes]) -> str:
    """Returns the checksum of a file's content, as reports write it."""
    digest = xxhash.xxh3_128()
    for chunk in chunks:
        digest.update(chunk)
    return f"xxh128:{digest.hexdigest()}"


def file_checksum(path: str) -> str:
    """Reads a file to its end, and returns its checksum."""
    with store_for(path).open(path) as file:
        return checksum_of(iter(lambda: file.read(4 * 2**20), b""))


def versions_of(files: Mapping[str, FileInfo]) -> str:
    """Returns one checksum of objects' names and versions, which saves downloading them."""
    return checksum_of(f"{name}\0{files[name].version}\0".encode() for name in sorted(files))


def listed_checksums(report: Mapping[str, Any]) -> Checksums:
    """Returns the checksums in a report or a journal."""
    shards = {shard["path"]: shard["checksum"] for shard in report.get("shards", ())}
    listed = shards | report.get("checksums", {})
    return {name: [each] if isinstance(each, str) else each for name, each in listed.items()}


def changed_files(files: Mapping[str, FileInfo], report: Mapping[str, Any], path: str) -> set[str]:
    """Returns the names of the `files` that have changed since the report at `path` listed them."""
    if report.get("object_versions") == versions_of(files):
        return set()
    checksums = listed_checksums(report)
    sizes = {shard["path"]: shard["size"] for shard in report.get("shards", ())}
    finished = None if is_remote(path) else os.stat(path).st_mtime_ns

    def is_intact(name: str) -> bool:
        file, size = files[name], sizes.get(name, 0)
        newer_by = None if finished is None else os.stat(file.path).st_mtime_ns - finished
        # A file that a power cut shortened is still ours.
        is_cut_short = file.size < size or not file.size
        is_trusted = is_cut_short or file.size == size > _ALWAYS_READ or name.startswith("images/")
        if is_trusted and newer_by is not None and newer_by <= 0:
            return True
        if name.startswith("images/"):
            return _is_named_by_content(file)
        if checksums.get(name):
            return file_checksum(file.path) in checksums[name]
        # Up to 0.2.0, reports had checksums only for shards.
        return newer_by is None or newer_by <= _COPYING_TIME

    verdicts = store_for(path).map(is_intact, files)
    return {name for name, intact in zip(files, verdicts, strict=True) if not intact}


def _is_named_by_content(file: FileInfo) -> bool:
    digest = hashlib.sha256(store_for(file.path).read(file.path)).hexdigest()
    return file.path.rpartition("/")[2].startswith(digest[:32])
