"""Reads a folder as the program that wrote it meant: by its card, its index or its names."""

import re
from collections.abc import Collection, Iterator
from urllib.parse import unquote

import msgspec

from beam_fmt.core.problems import UsageError
from beam_fmt.core.wording import listed, printable
from beam_fmt.inputs.cards import CARD, files_of_config, read_configs
from beam_fmt.inputs.split_names import splits_by_name
from beam_fmt.storage import store_for
from beam_fmt.storage.base import Columns
from beam_fmt.storage.destination import REPORT, read_report

_TABLE_LOGS = {
    "a Delta": re.compile(r"(?:^|/)_delta_log/"),
    "an Iceberg": re.compile(r"(?:^|/)metadata/[^/]+\.metadata\.json\Z"),
}
_WORKING_FOLDER = re.compile(r"(?:^|/)_[^/=]*/")
_HIVE_FOLDER = re.compile(r"(?:^|/)(\w[^/=]*)=([^/]*)(?=/)")
_HIVE_NULLS = ("__HIVE_DEFAULT_PARTITION__", "NULL")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class _SavedFile(msgspec.Struct):
    filename: str


class _Saved(msgspec.Struct):
    """Holds what `save_to_disk` says of one split (`state.json`) or all (`dataset_dict.json`)."""

    files: list[_SavedFile] = msgspec.field(default=[], name="_data_files")
    splits: list[str] = []


def without_working_files(
    root: str, paths: set[str], everything: set[str], notes: list[str]
) -> set[str]:
    """Gives those of `paths` that are rows of the data set, and not its writer's working files."""
    for kind, log in _TABLE_LOGS.items():
        if any(log.search(path[len(root) :]) for path in everything):
            raise UsageError(
                f"{root or '.'} holds {kind} table, whose files may include deleted rows. Export"
                " the table as Parquet, and name that."
            )
    working = {path: _WORKING_FOLDER.search(path[len(root) :]) for path in paths}
    if folders := {path[: len(root) + at.end()] for path, at in working.items() if at}:
        notes.append(
            f"Skipped {listed(map(printable, sorted(folders)))}. To read a folder whose name starts"
            " with _, name it as an input."
        )
    paths = {path for path, found in working.items() if not found}
    for folder, saved in _saved(everything, "state.json"):
        if named := {folder + each.filename for each in saved.files}:
            if missing := named - everything:
                raise UsageError(f"{min(missing)} is missing. Save or copy the data set again.")
            caches = {path for path in paths if path.startswith(folder) and path.endswith(".arrow")}
            paths -= {f"{folder}state.json", *(caches - named)}
    return paths


def with_splits(
    root: str, paths: set[str], everything: set[str], config: str | None, notes: list[str]
) -> list[tuple[str, str]]:
    """Gives the split, or "", and the path of each file that is to be read."""
    found: list[tuple[str, str]] = []
    left = set(paths)
    for folder in _folders_with(everything, CARD):
        inside = {path for path in left if path.startswith(folder)}
        # Our own shards say their splits by their names, and may have gained neighbours.
        if inside and not read_report(folder + REPORT) and (configs := read_configs(folder + CARD)):
            found += files_of_config(folder, configs, inside, config, notes)
            left -= inside
    if config not in (None, "default") and not found:
        raise UsageError(f"{root or '.'} has no card that lists configs. Leave out --config.")
    for folder, saved in _saved(everything, "dataset_dict.json"):
        for split in saved.splits:
            inside = {path for path in left if path.startswith(f"{folder}{split}/")}
            found += ((split, path) for path in inside)
            left -= inside
    return found + [(split, path) for path, split in splits_by_name(left, root).items()]


def hive_columns(root: str, paths: Collection[str]) -> dict[str, Columns]:
    """Gives for each path the columns that folders such as `lang=en/` stand for.

    A column holds numbers or booleans only if all its values are such, so `007` stays text.
    """
    texts = {
        path: {
            printable(unquote(name)): None if text in _HIVE_NULLS else printable(unquote(text))
            for name, text in _HIVE_FOLDER.findall(path[len(root) :])
        }
        for path in paths
    }
    values: dict[tuple[str, str | None], int | bool] = {}
    for name in {name for each in texts.values() for name in each}:
        seen = {text for each in texts.values() if (text := each.get(name)) is not None}
        if all(map(_INTEGER.fullmatch, seen)):
            values |= {(name, text): int(text) for text in seen}
        elif all(text.lower() in ("true", "false") for text in seen):
            values |= {(name, text): text.lower() == "true" for text in seen}
    return {
        path: tuple((name, values.get((name, text), text)) for name, text in each.items())
        for path, each in texts.items()
    }


def _folders_with(paths: Collection[str], name: str) -> list[str]:
    """Gives the folders that hold a file of this name, outer ones first."""
    return sorted(path.removesuffix(name) for path in paths if path.rpartition("/")[2] == name)


def _saved(everything: set[str], name: str) -> Iterator[tuple[str, _Saved]]:
    """Gives each index of this name that `save_to_disk` wrote, with its folder."""
    for folder in _folders_with(everything, name):
        if any(path.startswith(folder) and path.endswith(".arrow") for path in everything):
            try:
                index = store_for(folder).read(folder + name)
                yield folder, msgspec.json.decode(index, type=_Saved)
            except msgspec.DecodeError:
                raise UsageError(
                    f"{folder}{name} is not as `save_to_disk` writes it. Name the Arrow files."
                ) from None
