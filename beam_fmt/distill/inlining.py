"""Defines the base class of the stages that read image files."""

import dataclasses
import os
from collections.abc import Iterator
from typing import TypeVar

from beam_fmt.core.batch import Batch
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import Options, option
from beam_fmt.core.problems import UsageError
from beam_fmt.distill.stage import Key, Stage
from beam_fmt.distill.values import as_references
from beam_fmt.images.local import inline_file
from beam_fmt.images.search_path import absolute
from beam_fmt.storage import is_remote

_KEPT = ("http://", "https://", "data:image")
_FILES_AT_ONCE = 8


class ImageParameters(Options):
    """Holds the parameters that say where a row's images are."""

    images_key: Key = option(default="images", help="The key that holds the images.")
    image_root: tuple[str, ...] = option(
        default=(),
        metavar="FOLDER",
        help="Other folders that images may be read from. A relative path is tried there first.",
    )


G = TypeVar("G", bound=ImageParameters)


class ImageStage(Stage[G]):
    """Reads the image files that its rows name."""

    def prepare(self) -> None:
        roots = list(map(absolute, self.given.image_root))
        for root in roots:
            if not (is_remote(root) or os.path.isdir(root)):
                raise UsageError(f"image_root {root} is not a folder. Check the path.")
        self.folders = [*roots, *self.context.folders]

    def inlined(self, row: Row, file: str) -> list[str]:
        """Returns the references of a row from `file`, with each local one as a data URL."""
        key = self.given.images_key
        return [
            name if name.startswith(_KEPT) else inline_file(name, self._folders_for(name, file))
            for name in as_references(row[key], key)
        ]

    def _folders_for(self, reference: str, file: str) -> list[str]:
        """Lists the allowed folders. The input's own is one, but no relative path starts there."""
        if not os.path.isabs(reference.removeprefix("file://")):
            return self.folders
        return [*self.folders, os.path.dirname(file) or "."]

    def stream(self, batch: Batch) -> Iterator[Batch]:
        """Gives the result a few image files at a time, since a path can become megabytes."""
        start, files, key = 0, 0, self.given.images_key
        for at in [at for at, row in enumerate(batch.items) if row.get(key)]:
            if files >= _FILES_AT_ONCE:
                yield self(batch.take(list(range(start, at))))
                start, files, batch = at, 0, dataclasses.replace(batch, drops=[])
            value = batch.items[at][key]
            for name in value if type(value) is list else [value]:
                files += type(name) is str and not name.startswith(_KEPT)
        yield self(batch.take(list(range(start, len(batch.items)))) if start else batch)
