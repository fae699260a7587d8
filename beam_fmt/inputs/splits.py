"""Picks among the splits of the input, and keeps those that are read apart."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from beam_fmt.core.problems import UsageError
from beam_fmt.core.wording import listed, printable
from beam_fmt.inputs.split_names import TRAIN, is_held_out, precedence, splits_by_name, usual_split
from beam_fmt.storage import FileInfo

_SPLIT_NAME = re.compile(r"\w+(?:[.-]\w+)*")


def pick_splits(name: str, files: list[FileInfo], wanted: Sequence[str]) -> list[FileInfo]:
    """Gives one input's files of the wanted splits. Files of no split count as training rows."""
    if wanted:
        training = _training_split(wanted)
        files = [replace(file, split=file.split or training) for file in files]
        present = split_names(files)
        if not (files := [file for file in files if file.split in wanted]):
            raise UsageError(
                f"{name} has no split {listed(wanted)}, only {listed(map(printable, present))}."
                " Change --input-split."
            )
    split_of: dict[str, str] = {}
    for file in files:
        if file.split and not _SPLIT_NAME.fullmatch(file.split):
            raise UsageError(f"{name} has a split named {file.split!r}. Rename it, or name files.")
        if (other := split_of.setdefault(file.path, file.split)) != file.split:
            raise UsageError(
                f"{file.path} is in both {other} and {file.split}. Pick one with --input-split."
            )
    return files


def check_splits(files: list[FileInfo], wanted: Sequence[str]) -> None:
    """Refuses a wanted split that no input has, and files that have no clear split to join."""
    present = split_names(files)
    if missing := [split for split in wanted if split not in present]:
        raise UsageError(f"No input has the split {listed(missing)}. Take it out of --input-split.")
    loose = [printable(file.name) for file in files if not file.split]
    training = _training_split([file.split for file in files])
    apart = [file for file in files if is_held_out(file.split) or file.split == training != TRAIN]
    if loose and apart:
        names = split_names(replace(file, split=file.split or training) for file in files)
        keep = f", or --input-split {','.join(names)} to keep the splits apart" if names[1:] else ""
        raise UsageError(
            f"{apart[0].path} is of the split {apart[0].split}, but no split is known for"
            f" {listed(loose)}. Add --input-split {training} to read only the training rows and"
            f" those{keep}. To merge files, name each one."
        )


def refuse_mixed_splits(archive: str, members: Iterable[str]) -> None:
    """Refuses an archive whose members, read as one, would put held-out rows among others."""
    splits = splits_by_name((name.replace("!", "/") for name in members), archive)
    held_out = next((name for name, split in splits.items() if is_held_out(split)), None)
    if held_out and len(set(splits.values())) > 1:
        raise UsageError(
            f"{archive} holds several splits: {held_out[len(archive) + 1 :]} is of the split"
            f" {splits[held_out]}. Unpack it and name the folder, so that they stay apart."
        )


def _training_split(names: Sequence[str]) -> str:
    """Gives the split that files of no split join: `train`, or else one such as `train_sft`."""
    training = [name for name in names if usual_split(name) == TRAIN]
    return training[0] if training and TRAIN not in training else TRAIN


def split_names(files: Iterable[FileInfo]) -> tuple[str, ...]:
    """Gives the splits that these files are of, with those for training first."""
    names = {file.split or TRAIN for file in files}
    return tuple(sorted(names, key=lambda name: (-precedence(name), name)))
