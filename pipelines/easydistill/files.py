"""Writes the files that a config names beside its output. Each gets the rows of one stage."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from beam_fmt.core.batch import Batch
from beam_fmt.core.problems import UsageError
from beam_fmt.core.streaming import Stream, Streaming
from beam_fmt.storage import is_remote, store_for
from beam_fmt.storage.ownership import file_checksum


@dataclass(frozen=True)
class NamedFile:
    """Stands for a JSONL file outside the output. A stored checksum tells it from a user's file."""

    path: str

    @property
    def real_path(self) -> str:
        return self.path if is_remote(self.path) else os.path.realpath(self.path)

    @property
    def _note(self) -> str:
        """Gives the checksum's path. It is beside the file, which several configs may name."""
        folder, slash, name = self.path.rpartition("/")
        return f"{folder}{slash}.{name}.checksum"

    def _checksum(self) -> bytes:
        return file_checksum(self.path).encode()

    def refuse_foreign(self) -> None:
        """Refuses to go on if the file is there, and is not as an earlier run left it."""
        notes = store_for(self._note)
        is_there = store_for(self.path).stat(self.path)
        if is_there and not (notes.stat(self._note) and notes.read(self._note) == self._checksum()):
            raise UsageError(
                f"{self.path} is not as beam-fmt wrote it. Move it, or add --overwrite."
            )

    def write(self, chunks: Iterable[bytes]) -> None:
        """Replaces the file, all at once."""
        with store_for(self.path).create(self.path) as file:
            file.writelines(chunks)
        store_for(self._note).write(self._note, self._checksum())


@dataclass(frozen=True, eq=False)
class SaveRows(Streaming):
    """Writes all the rows that pass it to a file."""

    file: NamedFile

    def over(self, stream: Stream) -> Iterator[Batch]:
        self.file.write(line for batch in stream.batches() for line in batch.originals)
        return stream.batches()
