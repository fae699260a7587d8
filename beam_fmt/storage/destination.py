"""Says where a job's output goes, and which of the files there beam-fmt may replace."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from beam_fmt.core import jsontext
from beam_fmt.core.problems import DataFailed, Problem, UsageError
from beam_fmt.core.wording import many, printable
from beam_fmt.storage import FileInfo, is_remote, store_for
from beam_fmt.storage.base import STANDARD
from beam_fmt.storage.ownership import Checksums, changed_files, listed_checksums

REPORT, FAILED_REPORT = "report.json", "report.failed.json"
REPORTS = {REPORT, FAILED_REPORT}
IMAGES = "images/"
HIDDEN = ".beam-fmt"
JOURNAL = f"{HIDDEN}/journal.json"
FOLDERS = {"rejected": "errors", "duplicates": "duplicates", "filtered": "filtered"}
"""The side output for each outcome of a row that is not kept."""
GITIGNORE = ".gitignore"
IGNORED = (
    *(f"/{folder}/" for folder in (*FOLDERS.values(), "failed", HIDDEN)),
    *(f"/{name}" for name in ("report.html", REPORT, FAILED_REPORT)),
)
"""What git and the Hub must not take from an output, since it quotes rows that were left out."""

_SMALL = 2**20
_DATA_SUFFIX = re.compile(r"\.(jsonl|json|parquet)(?:\.(gz|zst))?$", re.IGNORECASE)
STORED_BY_HASH = re.compile(r"images/[0-9a-f]{32,}(\.\w+)?")
_CONFIG = re.compile(r"[\w.-]+\.yaml")
"""A trainer's config is there to be edited, and is the user's own from then on."""
_OUR_NAMES = re.compile(
    r"(data|errors|duplicates|filtered|failed)(/.*)?|README\.md|dataset_info\.json"
    r"|report(\.failed)?\.(json|html)",
    re.DOTALL,
)


def read_report(path: str) -> dict[str, Any] | None:
    """Returns the report at `path`, or None unless beam-fmt wrote that file."""
    store = store_for(path)
    try:
        info = store.stat(path)
        if info is None:
            return None
        if info.size > _SMALL:  # A user's data can have that name too, and any size.
            (head,) = store.read_ranges(path, [(0, _SMALL)])
            if b'"beam-fmt"' not in head:
                return None
        report = jsontext.decode(store.read(path))
    except (Problem, FileNotFoundError):  # Another run's commit may just have removed it.
        return None
    if isinstance(report, dict) and report.get("tool") == "beam-fmt" and "files" in report:
        return report
    return None


def finished_report(path: str) -> dict[str, Any]:
    """Returns the report of a run that has just ended, or raises its failure as `DataFailed`."""
    report = read_report(path)
    if report is None:
        raise UsageError(f"The job ended without writing {path}. Run the same command again.")
    if report["failure"]:
        raise DataFailed(report["failure"], report)
    return report


@dataclass(frozen=True)
class Contents:
    """Holds the names of the visible files in an output folder, sorted by who wrote them."""

    complete: set[str]
    """An earlier output that is finished."""
    leftover: set[str]
    """Ours too: what a failed run, or a commit that broke off, has left."""
    foreign: set[str]
    changed: set[str]
    """Files of an earlier run that the user has edited since."""
    checksums: Checksums


@dataclass(frozen=True)
class Destination:
    """A destination is the folder, or the one data file, that `-o` names."""

    folder: str
    file: str | None = None
    """The one data file, if OUT names one. All else is then in `folder`, beside it."""

    @classmethod
    def of(cls, out: str, *, may_be_file: bool = True) -> "Destination":
        """Reads the value of `-o`. A name with a data suffix, such as .jsonl, is one file."""
        if not out:
            raise UsageError("The output path is empty. Name a folder or a file with -o.")
        if may_be_file and _DATA_SUFFIX.search(out):
            return cls(f"{out}.report", out)
        return cls(out if out.endswith("://") else out.rstrip("/") or "/.")

    @property
    def shown(self) -> str:
        return self.file or self.folder

    @property
    def hidden(self) -> str:
        """Gives the folder for a run's own files, such as its journal and its partitions."""
        return f"{self.folder}/{HIDDEN}"

    @property
    def named_container(self) -> tuple[str | None, str | None]:
        """Gives the container and compression that the name of the one file implies."""
        found = _DATA_SUFFIX.search(self.file or "")
        codecs = {"gz": "gzip", "zst": "zstd"}
        return (found[1].lower(), codecs.get((found[2] or "").lower())) if found else (None, None)

    @property
    def file_name(self) -> str | None:
        """Names the one data file as reports do: relative to `folder`."""
        return self.file and f"../{self.file.rpartition('/')[2]}"

    def path(self, name: str) -> str:
        """Gives the full path of a file that a report names."""
        return self.file if self.file and name == self.file_name else f"{self.folder}/{name}"

    def check(self, *, overwrite: bool, inputs: Iterable[str] = ()) -> Contents:
        """Refuses to write where anything but our own, unchanged, earlier output would be lost."""
        if self.folder == STANDARD:
            raise UsageError("Only `convert` writes to standard output. Name a folder with -o.")
        if self.folder.startswith("hf://"):
            raise UsageError("hf:// is only read. Write to a folder, and send it with `hf upload`.")
        if printable(self.folder) != self.folder:
            raise UsageError(f"{self.shown} has bytes that are not UTF-8. Choose another -o.")
        self._check_kind()
        contents = self._contents()
        ours, foreign = contents.complete | contents.leftover, sorted(contents.foreign)
        if REPORT in foreign or not overwrite:
            self.refuse_cut_short()
        if blocking := [name for name in foreign if self._could_be_ours(name)]:
            raise self.not_ours(blocking[0])
        if foreign and not overwrite and not ours:
            raise self.not_ours(foreign[0])
        if ours:
            locate = _locator()
            replaced = {locate(self.path(name)) for name in ours}
            for path in inputs:
                if locate(os.path.realpath(path) if os.path.islink(path) else path) in replaced:
                    raise UsageError(f"The input {path} would be replaced. Choose another -o.")
        if changed := sorted(contents.changed):
            others = f" (like {many(len(changed) - 1, 'other file')})" if changed[1:] else ""
            raise UsageError(
                f"{self.path(changed[0])}{others} has changed since beam-fmt wrote it. Move or"
                " delete it, or choose another -o."
            )
        self._check_gitignore()
        if contents.complete and not overwrite:
            raise UsageError(
                f"{self.shown} holds an earlier output. Add --overwrite, or choose another -o."
            )
        return contents

    def refuse_cut_short(self) -> None:
        """Refuses an output whose files lost their ends in a power cut soon after its run."""
        report = self.path(REPORT)
        if is_remote(report) or not os.path.isfile(report):
            return
        finished = os.stat(report)
        if not finished.st_size and os.path.exists(self.path("report.html")):
            raise UsageError(
                f"{report} is empty, as after a power cut. Delete that output, and write it again."
            )
        for shard in (read_report(report) or {}).get("shards", ()):
            with contextlib.suppress(FileNotFoundError):
                found = os.stat(path := self.path(shard["path"]))
                # One that was changed after the report is the user's own edit.
                if found.st_size < shard["size"] and found.st_mtime_ns <= finished.st_mtime_ns:
                    raise UsageError(
                        f"{path} is shorter than its report says, as after a power cut. Write that"
                        " output again with --overwrite, or `touch` the file to take it as it is."
                    )

    def not_ours(self, name: str) -> UsageError:
        """Returns the error for a file of the user's that is in the way."""
        if STORED_BY_HASH.fullmatch(name):
            return UsageError(
                f"{self.path(IMAGES)} holds files that beam-fmt did not write, named like its own."
                " Move them, or choose another -o."
            )
        return UsageError(
            f"beam-fmt did not write {self.path(name)}. Move it, or choose another -o."
        )

    def excluding(self) -> Callable[[str], bool]:
        """Returns a test of whether a path lies outside the output, however either is written."""
        locate = _locator()
        inside, file = locate(f"{self.folder}/"), self.file and locate(self.file)
        return lambda path: (here := locate(path)) != file and not here.startswith(inside)

    def _check_kind(self) -> None:
        if is_remote(self.folder):
            is_taken = store_for(self.folder).stat(self.folder) is not None
        else:
            is_taken = os.path.lexists(self.folder) and not os.path.isdir(self.folder)
        if is_taken:
            raise UsageError(f"{self.folder} exists and is no folder. Choose another -o.")
        if self.file and os.path.lexists(self.file) and not os.path.isfile(self.file):
            raise UsageError(f"{self.file} exists and is no regular file. Choose another -o.")

    def _could_be_ours(self, name: str) -> bool:
        patterns = (_OUR_NAMES, STORED_BY_HASH)
        return name == self.file_name or any(pattern.fullmatch(name) for pattern in patterns)

    def _check_gitignore(self) -> None:
        """Refuses a .gitignore that does not cover the side outputs, since none is edited."""
        store, path = store_for(self.folder), self.path(GITIGNORE)
        if not store.stat(path):
            return
        lines = {line.strip().strip("/") for line in store.read(path).decode("latin-1").split("\n")}
        missing = [line for line in IGNORED if line.strip("/") not in lines]
        if missing and "*" not in lines:
            raise UsageError(
                f"{path} would let git and the Hub take the rows that are left out. Add the lines"
                f" {' '.join(missing)} to it, delete it, or choose another -o."
            )

    def files(self) -> dict[str, FileInfo]:
        """Returns the visible files that are there now, by the names that reports give them."""
        store = store_for(self.folder)
        # A walk lists a folder under one of its names, and what we write to may be the other.
        links = filter(os.path.islink, map(self.path, ("data", "images", *FOLDERS.values())))
        found = (info for folder in (self.folder, *links) for info in store.walk(folder))
        files = {info.path[len(self.folder) + 1 :]: info for info in found}
        if self.file and self.file_name and (info := store.stat(self.file)):
            files[self.file_name] = info
        return files

    def _contents(self) -> Contents:
        present = self.files()
        claims: dict[str, set[str]] = {}
        intact: set[str] = set()
        checksums: Checksums = {}
        for name in (REPORT, FAILED_REPORT, JOURNAL):
            is_there = name in present or name == JOURNAL
            if not (is_there and (report := read_report(self.path(name)))):
                continue
            files = {each: present[each] for each in _written_by(report, set(present))}
            with contextlib.suppress(FileNotFoundError):  # Another run's commit is replacing it.
                intact |= {name, *files} - changed_files(files, report, self.path(name))
                claims[name] = present.keys() & {name, *files}
            for each, listed in listed_checksums(report).items():
                checksums.setdefault(each, []).extend(listed)
        ours, complete = set[str]().union(*claims.values()), claims.get(REPORT, set())
        ours -= {name for name in ours - intact if _CONFIG.fullmatch(name)}
        complete &= ours
        if self.file and self.file_name not in complete:  # The user has taken the file away.
            complete = set()
        return Contents(complete, ours - complete, present.keys() - ours, ours - intact, checksums)


def _written_by(report: dict[str, Any], present: set[str]) -> set[str]:
    """Returns the files in `present` that a report, or the journal of a commit, lists."""
    claimed = present.intersection(report["files"])
    # A report only counts its images. If there are more now, none can be told from the user's.
    images = set(filter(STORED_BY_HASH.fullmatch, present))
    return claimed | images if len(images) <= report.get("image_files", 0) else claimed


def _locator() -> Callable[[str], str]:
    """Returns a function that resolves the links among the folders of a path."""
    real = functools.cache(os.path.realpath)

    def locate(path: str) -> str:
        folder, slash, name = path.rpartition("/")
        return path if is_remote(path) else f"{real(folder or slash or '.')}/{name}"

    return locate
