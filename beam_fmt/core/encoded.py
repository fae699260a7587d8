"""Rows that have left the steps and are encoded as lines of JSON, ready to be stored."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_fmt.core import jsontext
from beam_fmt.core.batch import Batch


@dataclass
class EncodedRows:
    """Holds consecutive output rows, with a position and the stored keys of each."""

    parts: list[bytes | memoryview]
    """Their text, in stretches. Empty if the text is not kept, as in `validate`."""
    positions: NDArray[np.int64]
    keys: dict[str, NDArray[Any]]
    examples: list[Any] | dict[int, Any] = field(default_factory=list)
    """Decoded rows from which the schema learns the types of all: each row, or some by position."""
    known_lengths: NDArray[Any] | None = None

    @classmethod
    def of(cls, batch: Batch, *, with_text: bool) -> "EncodedRows":
        """Encodes a batch that has passed all the steps."""
        positions = np.asarray(batch.positions, np.int64)
        if not with_text:
            return cls([], positions, batch.keys)
        return cls([jsontext.encode_lines(batch.items)], positions, batch.keys, batch.items)

    @property
    def size(self) -> int:
        return sum(map(len, self.parts))

    @property
    def lengths(self) -> NDArray[Any]:
        """Gives the number of bytes in each row."""
        if self.known_lengths is None:
            text = b"".join(self.parts)
            self.known_lengths = line_lengths(text) if text else np.ones_like(self.positions)
        return self.known_lengths

    @property
    def decoded(self) -> list[Any]:
        """Lists the examples, in order."""
        examples = self.examples
        return examples if isinstance(examples, list) else [examples[at] for at in sorted(examples)]

    def _by_position(self) -> dict[int, Any]:
        if isinstance(self.examples, dict):
            return self.examples
        return dict(zip(self.positions.tolist(), self.examples, strict=False))

    def split(self, count: int) -> tuple["EncodedRows", "EncodedRows"]:
        """Gives the first `count` rows, and the rest."""
        text, cut = b"".join(self.parts), self.lengths[:count].sum()

        def some(rows: slice, part: bytes) -> "EncodedRows":
            keys = {name: values[rows] for name, values in self.keys.items()}
            positions, known = self.positions[rows], self._by_position()
            examples = {at: known[at] for at in positions.tolist() if at in known}
            return EncodedRows(
                [part] if text else [], positions, keys, examples, self.lengths[rows]
            )

        return some(slice(count), text[:cut]), some(slice(count, None), text[cut:])

    def merged(self, few: "EncodedRows") -> "EncodedRows":
        """Gives these rows with a few others put in by their positions."""
        places = self.positions.searchsorted(few.positions)
        parts: list[Any] = []
        if self.parts:
            (text,) = self.parts
            cuts = [0, *np.r_[0, self.lengths.cumsum()][places].tolist(), len(text)]
            parts = [b""] * (2 * len(places) + 1)
            parts[::2] = map(text.__getitem__, map(slice, cuts, cuts[1:]))
            parts[1::2] = b"".join(few.parts).splitlines(keepends=True)
        return EncodedRows(
            parts,
            np.insert(self.positions, places, few.positions),
            {name: np.insert(keys, places, few.keys[name]) for name, keys in self.keys.items()},
            self._by_position() | few._by_position(),
            np.insert(self.lengths, places, few.lengths),
        )


def line_lengths(text: bytes) -> NDArray[Any]:
    """Gives the length of each line, with its line break."""
    return np.diff(np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")), prepend=-1)
