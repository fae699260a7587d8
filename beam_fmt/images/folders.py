"""Finds the folders from which a row's relative paths start."""

import functools
import os
import re

from beam_fmt.core.batch import Origin
from beam_fmt.images.search_path import SearchPath
from beam_fmt.storage import is_remote
from beam_fmt.storage.destination import FAILED_REPORT, REPORT, read_report

_MEMBER = re.compile(r"(\.(?:zip|tar|t?gz|t?bz2?|t?xz|zst))!.*", re.IGNORECASE | re.DOTALL)
_SHARD = re.compile(r"(.*)/data(?:/[^/]+)?/[^/]+", re.DOTALL)
_ERRORS = re.compile(r"(.*?)(?:/failed)?/errors/[^/]+", re.DOTALL)
_MOST_RETRIES = 8


class SearchPathFinder:
    """Works out the search path for the rows of each input file."""

    def __init__(self, roots: tuple[str, ...], inputs: tuple[str, ...], start: str) -> None:
        """Takes as `start` the command's working directory, which a worker may not share."""
        self._start, self._inputs = start, inputs
        self._roots = [self._anchored(root) for root in roots]
        self.search_path = functools.lru_cache(1024)(self._search_path)

    def _search_path(self, origin: Origin) -> SearchPath:
        beside = _folders(self._anchored(origin.file)) if origin.file else []
        allowed = [*self._roots, *beside, self._start]
        usual = SearchPath(allowed, self._inputs)
        if not origin.first_file:
            return usual
        # A row of an errors file says itself where it came from, so that opens no new folder.
        first = self._anchored(origin.first_file)
        for _ in range(_MOST_RETRIES):
            if not (usual.allows(os.path.dirname(first)) and (earlier := _only_input(first))):
                break
            first = self._anchored(earlier)
        folder = os.path.dirname(first)
        # Past a folder that may not be read, a file of the same name might be the wrong one.
        later = [*_folders(first), self._start] if usual.allows(folder) else [folder]
        return SearchPath([*self._roots, *later], self._inputs, allowed)

    def _anchored(self, path: str) -> str:
        path = _MEMBER.sub(r"\1", path).replace("\0", "")
        return path if is_remote(path) else os.path.join(self._start, path)


def _folders(file: str) -> list[str]:
    """Gives the file's folder and, for a shard of an earlier output, that output's top."""
    shard = _SHARD.fullmatch(file)
    tops = [shard[1]] if shard and _inputs_in(f"{shard[1]}/{REPORT}") else []
    return [os.path.dirname(file), *tops]


def _only_input(errors: str) -> str | None:
    """Gives an input of the run that wrote this errors file, if all were in one folder."""
    found = _ERRORS.fullmatch(errors)
    if not found:
        return None
    files = _inputs_in(f"{found[1]}/{FAILED_REPORT}") or _inputs_in(f"{found[1]}/{REPORT}")
    return files[0] if len(set(map(os.path.dirname, files))) == 1 else None


def _inputs_in(report: str) -> list[str]:
    try:
        return list((read_report(report) or {}).get("by_file", ()))
    except OSError:
        return []
