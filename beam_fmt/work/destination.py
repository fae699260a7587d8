"""Where a job's output goes, and which of the files there are ours to replace."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from beam_fmt import jsontext
from beam_fmt.problems import DataFailed, Problem, UsageError
from beam_fmt.storage import is_remote, store_for

REPORT, FAILED_REPORT = "report.json", "report.failed.json"
HIDDEN = ".beam-fmt"
JOURNAL = f"{HIDDEN}/journal.json"

_DATA_SUFFIX = re.compile(r"\.(jsonl|json|parquet)(?:\.(gz|zst))?$", re.IGNORECASE)
_STORED_BY_HASH = re.compile(r"images/[0-9a-f]{32,}(\.\w+)?")
_OUR_NAMES = re.compile(
    r"(data|errors|duplicates|filtered|failed)(/.*)?|README\.md|dataset_info\.json"
    r"|report(\.failed)?\.(json|html)",
    re.DOTALL,
)


def read_report(path: str) -> dict[str, Any] | None:
    """A report that we wrote. Any other file of that name is none."""
    store = store_for(path)
    try:
        report = jsontext.decode(store.read(path)) if store.stat(path) else None
    except Problem:
        return None
    is_ours = isinstance(report, dict) and report.get("tool") == "beam-fmt"
    return report if is_ours else None


def finished_report(path: str) -> dict[str, Any]:
    """The report of a run that has just ended. Raises `DataFailed` if that is what it says."""
    report = read_report(path)
    if report is None:
        raise UsageError(f"The job ended without writing {path}. Run the same command again.")
    if report["failure"]:
        raise DataFailed(report["failure"], report)
    return report


@dataclass(frozen=True)
class Destination:
    folder: str
    file: str | None = None
    """The one data file, if OUT names one. All else is then in `folder`, beside it."""

    @classmethod
    def of(cls, out: str) -> "Destination":
        if not out:
            raise UsageError("The output path is empty. Name a folder or a file with -o.")
        if _DATA_SUFFIX.search(out):
            return cls(f"{out}.report", out)
        return cls(out.rstrip("/") or out)

    @property
    def hidden(self) -> str:
        return f"{self.folder}/{HIDDEN}"

    @property
    def named_container(self) -> tuple[str | None, str | None]:
        """The container and compression that the name of the one file implies."""
        found = _DATA_SUFFIX.search(self.file or "")
        codecs = {"gz": "gzip", "zst": "zstd"}
        return (found[1].lower(), codecs.get((found[2] or "").lower())) if found else (None, None)

    @property
    def file_name(self) -> str | None:
        """The one data file, as reports name it: relative to `folder`."""
        return self.file and f"../{self.file.rpartition('/')[2]}"

    def path(self, name: str) -> str:
        return self.file if self.file and name == self.file_name else f"{self.folder}/{name}"

    def names(self) -> set[str]:
        """The files that are there now, except hidden ones."""
        store = store_for(self.folder)
        names = {info.path[len(self.folder) + 1 :] for info in store.walk(self.folder)}
        visible = {name for name in names if "/." not in f"/{name}"}
        if self.file and self.file_name and store.stat(self.file):
            visible.add(self.file_name)
        return visible

    def written_by(self, report_name: str, present: Iterable[str]) -> set[str]:
        """Which of the files in `present` a report, or the journal of a commit, lays claim to."""
        report = read_report(self.path(report_name))
        if report is None:
            return set()
        listed = {report_name, *report["files"]}
        has_images = "images/" in listed
        return {n for n in present if n in listed or (has_images and _STORED_BY_HASH.fullmatch(n))}

    def check(self, *, overwrite: bool, inputs: Iterable[str] = ()) -> None:
        """Refuse to write where something other than our own earlier output would be touched."""
        shown = self.file or self.folder
        if store_for(self.folder).stat(self.folder) or (self.file and os.path.isdir(self.file)):
            kind = "a folder" if self.file else "a file"
            raise UsageError(f"{shown} is {kind} already. Choose another path with -o.")
        present = self.names()
        complete = self.written_by(REPORT, present)
        ours = (
            complete | self.written_by(FAILED_REPORT, present) | self.written_by(JOURNAL, present)
        )
        foreign = sorted(present - ours)
        blocking = [n for n in foreign if _OUR_NAMES.fullmatch(n) or n == self.file_name]
        if blocking or (foreign and not overwrite and not ours):
            example = self.path((blocking or foreign)[0])
            raise UsageError(f"beam-fmt did not write {example}. Move it, or choose another -o.")
        replaced = {_identity(self.path(name)) for name in ours}
        for path in inputs if replaced else ():
            if _identity(path) in replaced:
                raise UsageError(f"The input {path} would be replaced. Choose another -o.")
        if complete and not overwrite:
            raise UsageError(
                f"{shown} holds an earlier output. Add --overwrite, or choose another -o."
            )

    def contains(self, path: str) -> bool:
        here = _identity(path, follow=False)
        is_file = self.file is not None and here == _identity(self.file, follow=False)
        return is_file or here.startswith(_identity(self.folder, follow=False) + "/")


def _identity(path: str, *, follow: bool = True) -> str:
    if is_remote(path):
        return path
    return os.path.realpath(path) if follow else os.path.abspath(path)
