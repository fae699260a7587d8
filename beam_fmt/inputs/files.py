"""Finds the data files in the paths, folders and globs that the user named."""

import difflib
import glob
import itertools
import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from beam_fmt.containers import ReadOptions, is_data_name
from beam_fmt.core.options import split_commas
from beam_fmt.core.problems import UsageError
from beam_fmt.core.wording import listed, printable
from beam_fmt.inputs.folders import hive_columns, with_splits, without_working_files
from beam_fmt.inputs.split_names import splits_by_name
from beam_fmt.inputs.splits import check_splits, pick_splits
from beam_fmt.storage import FileInfo, is_remote, store_for
from beam_fmt.storage.base import as_typed, shown_name
from beam_fmt.storage.destination import FOLDERS, JOURNAL, REPORT, REPORTS, Destination, read_report
from beam_fmt.storage.local import WILDCARD

_SHARD = re.compile(r"(?:(.*)/)?data/(?:[^/]+/)?part-\d+-of-\d+\.[^/]+", re.DOTALL)
_IN_AN_OUTPUT = re.compile(
    r"(.*?)(?:(?<=/)|^)(?:report(?:\.failed)?\.json|"
    r"(?:data(?:/[^/]+)?|(?:failed/)?(?:errors|duplicates|filtered))/part-\d+-of-\d+\.[^/]+)",
    re.DOTALL,
)


class Source(NamedTuple):
    """A source holds the files that one input stands for."""

    files: list[FileInfo]
    """Sorted by path, each with its split and the columns that its folders add."""
    notes: list[str]
    """What the user should know of the choice of files."""
    commit: str | None
    """The commit that the files are of, for a data set on the Hub."""


def find_source(name: str, options: ReadOptions | None, out: Destination | None = None) -> Source:
    """Finds the files of one input, in the config and the splits that `options` pick.

    Without options it finds those of every config and split, as for a set that is compared with.
    """
    notes: list[str] = []
    path, commit = store_for(name).pinned(name)
    if commit:
        notes.append(f"Read {printable(name)} at commit {commit}.")
    wanted = split_commas(options.input_split) if options else []
    if file := store_for(path).stat(path):
        # Files that are named one by one are merged, unless the user asks for splits.
        split = splits_by_name([path], path.rpartition("/")[0])[path] if wanted else ""
        files = _with_shards_marked([replace(file, split=split)])
    else:
        files = _files_under(path, options, out, notes)
    return Source(pick_splits(shown_name(name), files, wanted), notes, commit)


def find_sources(
    inputs: Sequence[str], options: ReadOptions | None, out: Destination | None = None
) -> list[Source]:
    """Finds the files of inputs that share their options, and checks that their splits agree."""
    if not inputs:
        raise UsageError("There is no input. Name a file, a folder or a glob.")
    sources = [find_source(name, options, out) for name in inputs]
    if options:
        files = [file for source in sources for file in source.files]
        check_splits(files, split_commas(options.input_split))
    return sources


def find_files(
    inputs: Sequence[str], out: Destination | None = None, options: ReadOptions | None = None
) -> list[list[FileInfo]]:
    """Returns the files of each of `find_sources`."""
    return [source.files for source in find_sources(inputs, options, out)]


def _files_under(
    name: str, options: ReadOptions | None, out: Destination | None, notes: list[str]
) -> list[FileInfo]:
    """Returns the data files of a folder or a glob."""
    store = store_for(name)
    root = name.rstrip("/") or name
    found, reports = list(store.walk(root)), []
    if not found and WILDCARD.search(name):
        root = WILDCARD.split(name)[0].rpartition("/")[0]
        # In `set [v2]/*.jsonl` the brackets are more likely part of the name.
        for pattern in (name, name.replace("[", "[[]")):
            if found := list(store.glob(pattern)):
                # The report of a one-file output lies beside it, where the pattern does not look.
                reports = list(store.glob(f"{pattern}.report/{REPORT}"))
                break
    if not found:
        if not is_remote(name) and os.path.exists(name) and not os.path.isdir(name):
            raise UsageError(f"{name} is not a regular file. Save it to a file first.")
        raise no_such_file(name)
    # OUT may lie inside an input folder. An input inside OUT is for `Destination.check` to judge.
    if out and (is_outside := out.excluding())(f"{root or '.'}/"):
        found = [info for info in found if is_outside(info.path)]
    infos = {info.path: info for info in found}
    named = {path for path in infos if is_data_name(path[len(root) :])}
    named = without_working_files(root, named, set(infos), notes)
    paths, skipped = _without_outputs(named, {info.path for info in reports}, root, name)
    if skipped:
        notes.append(
            f"Skipped the earlier output in {listed(map(printable, skipped))}, since other data"
            " lies beside it. To read an output too, name it as an input."
        )
    if not paths:
        raise UsageError(f"{name} has no data files. Name each file that you mean.")
    infos |= {file.path: file for file in _with_shards_marked([infos[path] for path in paths])}
    if options:
        pairs = with_splits(root, paths, set(infos), options.config, notes)
    else:
        pairs = [("", path) for path in paths]
    columns = hive_columns(root, paths)
    return _each_once(replace(infos[p], split=split, columns=columns[p]) for split, p in pairs)


def no_such_file(path: str) -> UsageError:
    """Makes the error for a missing file, with the nearest name in its folder."""
    folder, name = os.path.split(path)
    others = [] if is_remote(path) else glob.glob("*", root_dir=folder or ".")
    close = difflib.get_close_matches(name, sorted(others), n=1, cutoff=0.8)
    advice = f"Check the path. Did you mean {close[0]!r}?" if close else "Check the path."
    return UsageError(f"No file found at {as_typed(path)}. {advice}")


def _each_once(files: Iterable[FileInfo]) -> list[FileInfo]:
    """Returns each real file of a split under one of its paths, by choice one that is no link."""
    by_target: dict[tuple[object, ...], FileInfo] = {}
    for file in sorted(files, key=lambda file: (os.path.islink(file.path), file.path)):
        target = file.path if is_remote(file.path) else os.path.realpath(file.path)
        by_target.setdefault((target, file.split, file.columns), file)
    return sorted(by_target.values(), key=lambda file: file.path)


def _without_outputs(
    paths: set[str], reports: set[str], root: str, given: str
) -> tuple[set[str], list[str]]:
    """Returns the paths to read, and the names of the earlier outputs that are skipped.

    An output means its shards. One that is nested in `root` beside other data is skipped.
    """
    nested: dict[str, set[str]] = {}
    folders = {found[1] for found in map(_IN_AN_OUTPUT.fullmatch, paths | reports) if found}
    unwanted: set[str] = set()
    for folder, name in itertools.product(sorted(folders), REPORTS):
        if not (report := read_report(folder + name)):
            continue
        one_file = folder.removesuffix(".report/")
        names = (shard["path"] for shard in report.get("shards", ()))
        shards = {one_file if each.startswith("../") else folder + each for each in names} & paths
        written = {folder + other for other in (name, *report["files"])} - shards
        # A glob such as `runs/*/errors/*` asks for the side outputs.
        if shards or folder + name in paths or {*FOLDERS.values()}.isdisjoint(given.split("/")):
            unwanted |= written
        if folder.rstrip("/") not in (root, "") and folder.startswith(root):
            nested.setdefault(folder, set()).update(shards)
    subfolders = tuple(path for path in unwanted if path.endswith("/"))
    wanted = {path for path in paths - unwanted if not path.startswith(subfolders)}
    in_outputs = {path for shards in nested.values() for path in shards}
    if all(path in in_outputs or path.startswith(tuple(nested)) for path in wanted):
        return wanted, []
    skipped = [folder.removesuffix(".report/") for folder, shards in nested.items() if shards]
    return wanted - in_outputs, skipped


def _finished_outputs(paths: Iterable[str]) -> set[Destination]:
    """Gives the earlier outputs that these files are of, and refuses one that is not all there."""
    outputs = set()
    for path in paths:
        if shard := _SHARD.fullmatch(path):
            outputs.add(Destination("." if shard[1] is None else shard[1]))
        elif not is_remote(path) and os.path.isdir(f"{path}.report"):
            outputs.add(Destination.of(path))
    for out in outputs:
        store = store_for(out.folder)
        if store.stat(out.path(JOURNAL)) and not store.stat(out.path(REPORT)):
            raise UsageError(
                f"{out.folder}/ is an output that was never finished. Run the command that wrote it"
                " again."
            )
        out.refuse_cut_short()
    return outputs


def _with_shards_marked(files: list[FileInfo]) -> list[FileInfo]:
    """Marks each file that an earlier run wrote in a format, unless its size has changed since."""
    shards = {
        (os.path.normpath(out.path(shard["path"])), shard["size"])
        for out in _finished_outputs(file.path for file in files)
        if (report := read_report(out.path(REPORT))) and report.get("settings", {}).get("to")
        for shard in report.get("shards", ())
    }
    return [replace(f, is_converted=(os.path.normpath(f.path), f.size) in shards) for f in files]


def total_size(files: Iterable[Iterable[FileInfo]]) -> int:
    """Returns the size in bytes of what `find_files` found."""
    return sum(file.size for each in files for file in each)
