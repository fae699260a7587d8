"""Reads the `configs` of a data card, which say what files make each split of a data set."""

import posixpath
import re
from collections.abc import Collection

import msgspec

from beam_fmt.core.problems import UsageError, nearest
from beam_fmt.core.wording import listed, printable
from beam_fmt.inputs.split_names import TRAIN, splits_by_name
from beam_fmt.storage import store_for
from beam_fmt.storage.bucket import matches

CARD = "README.md"

_HEADER = re.compile(r"\s*---[ \t]*\r?\n(.*?)^---", re.DOTALL | re.MULTILINE)
_CONFIGS = re.compile(r"^configs\s*:", re.MULTILINE)
_Patterns = str | list[str]


class _SplitFiles(msgspec.Struct):
    split: str
    path: _Patterns


class Config(msgspec.Struct):
    """A config is one subset of a data set, as its card describes it."""

    config_name: str = "default"
    data_dir: str = ""
    data_files: str | list[str | _SplitFiles] | dict[str, _Patterns] = ""
    default: bool = False

    def files(self, folder: str, paths: Collection[str]) -> list[tuple[str, str]]:
        """Gives the split and the path of each of its files. `folder` is where the card lies."""
        if not self.data_files:
            inside = f"{posixpath.normpath(self.data_dir)}/".removeprefix("./")
            own = [path for path in paths if path.startswith(folder + inside)]
            return [(split, path) for path, split in splits_by_name(own, folder + inside).items()]
        found = []
        for split, pattern in self._patterns():
            # The last step keeps a pattern from matching all that lies under a folder.
            wanted = [*posixpath.normpath(posixpath.join(self.data_dir, pattern)).split("/"), "$"]
            steps = ((path, path[len(folder) :].split("/")) for path in paths)
            found += [(split, path) for path, each in steps if matches(wanted, [*each, "$"])]
        return list(dict.fromkeys(found))

    def _patterns(self) -> list[tuple[str, str]]:
        given = self.data_files
        if isinstance(given, dict):
            given = [_SplitFiles(*pair) for pair in given.items()]
        entries = (
            _SplitFiles(TRAIN, each) if isinstance(each, str) else each
            for each in ([given] if isinstance(given, str) else given)
        )
        return [
            (entry.split, pattern)
            for entry in entries
            for pattern in ([entry.path] if isinstance(entry.path, str) else entry.path)
        ]


def read_configs(card: str) -> list[Config]:
    """Gives the configs in a card's header. Most READMEs have none."""
    header = _HEADER.match(store_for(card).read(card).decode("utf-8-sig", "replace"))
    if not header or not _CONFIGS.search(header[1]):
        return []
    import yaml

    try:
        # This loader leaves every value as text, so a config may be called `no` or `2024`.
        configs = yaml.load(header[1], yaml.BaseLoader)["configs"] or []
        if all(isinstance(each, str) for each in configs):  # Old cards list only the names.
            return []
        return msgspec.convert(configs, list[Config], strict=False)
    except (yaml.YAMLError, msgspec.ValidationError, TypeError, KeyError, RecursionError) as error:
        reason = printable(str(error).partition("\n")[0])
        raise UsageError(
            f"The `configs` of {card} cannot be read ({reason}). Repair them, or name the files."
        ) from None


def files_of_config(
    folder: str, configs: list[Config], paths: Collection[str], wanted: str | None, notes: list[str]
) -> list[tuple[str, str]]:
    """Gives the split and path of each file of the wanted config, or else of the default one."""
    card = folder + CARD
    files = {each.config_name: each.files(folder, paths) for each in configs}
    present = [name for name in files if files[name]]  # A download may hold only some.
    defaults = [each.config_name for each in configs if each.default] or ["default"]
    if wanted is not None and wanted not in files:
        raise UsageError(f"{card} has no config {wanted!r}. {nearest(wanted, list(files))}")
    if wanted is None and present[1:] and defaults[0] not in present:
        raise UsageError(
            f"{folder} holds several configs: {listed(map(printable, present))}. Pick one, as with"
            f" --config {printable(present[0])}."
        )
    name = wanted or (present[0] if len(present) == 1 else defaults[0])
    if name not in present:
        raise UsageError(
            f"The files that {card} lists are not there. Download them, or name the files to read."
        )
    if others := [printable(each) for each in files if each != name]:
        notes.append(f"Read the config {printable(name)}. --config picks {listed(others)}.")
    if unlisted := sorted({*paths} - {path for each in files.values() for _, path in each}):
        skipped = f"{printable(card)} does not list {listed(map(printable, unlisted))}."
        if wanted is None:
            raise UsageError(
                f"{skipped} Add --config {printable(name)} to read only what it lists, or name the"
                " files to read."
            )
        notes.append(f"{skipped} To read such a file too, name it as an input.")
    return files[name]
