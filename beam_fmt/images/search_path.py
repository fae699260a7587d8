"""Looks up a row's paths in the folders and buckets that the user named, and nowhere else."""

import functools
import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from beam_fmt.images.faults import ForbiddenPath, InvalidReference, MissingFile
from beam_fmt.images.references import possible_paths, reference_type
from beam_fmt.storage import is_remote, store_for

_SNAPSHOT = re.compile(r"(.*/\w+--[^/]+)/snapshots/[^/]+(?:/.*)?", re.DOTALL)
_BLOB = re.compile(r"/blobs/[0-9a-f]+\Z")


class MediaFile(NamedTuple):
    """Describes the file, on a disk or in a bucket, that a row's path leads to."""

    path: str
    """The absolute path or bucket URL, with links not followed."""
    real: str
    """The same, with links followed."""
    size: int

    @property
    def name(self) -> str:
        """Gives the file's own name. In a Hugging Face cache, only the link has one."""
        return os.path.basename(self.path if _BLOB.search(self.real) else self.real)


def absolute(folder: str) -> str:
    """Gives a folder's absolute path, or its bucket URL, with no slash at the end."""
    return folder.rstrip("/") if is_remote(folder) else os.path.abspath(folder)


def _bucket_of(path: str) -> str:
    return "/".join(path.split("/", 3)[:3])


class SearchPath:
    """Holds the folders in which a row's paths are looked up, and outside which nothing is read."""

    def __init__(
        self, folders: Sequence[str], inputs: Iterable[str] = (), allowed: Sequence[str] = ()
    ) -> None:
        """Makes a search path that tries a relative path under each of `folders` in turn.

        Files are read under those (or under `allowed`, if given), and in the buckets of `inputs`.
        """
        self._folders = list(dict.fromkeys(map(absolute, folders)))
        allowed = allowed or self._folders
        self._buckets = {_bucket_of(path) for path in (*allowed, *inputs) if is_remote(path)}
        real = [os.path.realpath(folder) for folder in allowed if not is_remote(folder)]
        # The files of a Hugging Face snapshot are links into its repository's blobs.
        real += [f"{found[1]}/blobs" for found in map(_SNAPSHOT.fullmatch, real) if found]
        self._allowed = tuple(os.path.join(folder, "") for folder in real)
        self._real_folder = functools.lru_cache(256)(os.path.realpath)
        self._key = (tuple(self._folders), self._allowed, frozenset(self._buckets))

    def allows(self, path: str) -> bool:
        return self._permitted(path) is not None

    @property
    def has_buckets(self) -> bool:
        return bool(self._buckets)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SearchPath) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def find(self, reference: str) -> MediaFile:
        """Finds the file that a path leads to. The error never tells if a forbidden one exists."""
        if "\0" in reference or len(reference) > 4096:
            raise InvalidReference("it cannot be a path")
        candidates = self._candidates(reference)
        is_forbidden = False
        for path in candidates:
            real = self._permitted(path)
            is_forbidden |= real is None
            if real and (info := store_for(real).stat(real)):
                is_plain = not is_remote(path) and ".." not in path
                return MediaFile(os.path.normpath(path) if is_plain else real, real, info.size)
        # The folders go unnamed, since messages end up in reports that people share.
        if is_forbidden:
            where = "bucket" if is_remote(candidates[-1]) else "folder"
            raise ForbiddenPath(f"it is in a {where} that no input or --image-root names")
        is_relative = candidates[0] != possible_paths(reference)[0]
        advice = ". Name the folder that it starts from with --image-root" if is_relative else ""
        raise MissingFile(f"there is no such file{advice}")

    def _candidates(self, reference: str) -> list[str]:
        if reference_type(reference) in ("gs", "s3"):
            return [reference]
        paths = possible_paths(reference)
        # Doubled slashes go, so that no path passes for a URL.
        tidy = [re.sub("//+", "/", path) for path in paths]
        return list(dict.fromkeys(os.path.join(f, path) for f in self._folders for path in tidy))

    def _real(self, path: str) -> str:
        folder, _, name = path.rpartition("/")
        if name in ("", ".", "..") or not folder or os.path.islink(path):
            return os.path.realpath(path)
        return os.path.join(self._real_folder(folder), name)

    def _permitted(self, path: str) -> str | None:
        if not is_remote(path):
            real = self._real(path.replace("\0", ""))
            return real if f"{real}/".startswith(self._allowed) else None
        bucket = _bucket_of(path)
        key = path[len(bucket) + 1 :]
        # Some servers resolve dots, which would lead into another bucket.
        if not {".", ".."}.isdisjoint(key.split("/")):
            key = posixpath.normpath(key).lstrip("/")
        is_inside = bucket in self._buckets and key.partition("/")[0] != ".."
        return f"{bucket}/{key}" if is_inside else None
