"""Arrays on their way through a shuffle.

Beam's local runner keeps several copies of whatever is shuffled in memory until the run ends. Where
the work is on a disk, arrays therefore wait in a file, and only their address is shuffled. Arrays
that hold rows' text always do.
"""

import contextlib
from typing import Any, BinaryIO, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from beam_fmt.engine.job import Job
from beam_fmt.storage import is_remote

_SMALL = 1024


class Address(NamedTuple):
    """Says where in a staged file an array waits."""

    file: str
    offset: int
    size: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


SentArray = NDArray[Any] | Address


class ArrayWriter(contextlib.ExitStack):
    """Writes the arrays that one task sends to one file. They can be read once it is closed."""

    def __init__(self, job: Job, name: str) -> None:
        super().__init__()
        self._job, self._name = job, name
        self._file: BinaryIO | None = None
        self._size = 0

    def send(self, array: NDArray[Any]) -> SentArray:
        """Gives what to put in the shuffle: the array itself, or its address."""
        has_text = array.dtype.hasobject
        if not has_text and (array.nbytes <= _SMALL or is_remote(self._job.staging)):
            return array
        if self._file is None:
            self._file = self.enter_context(self._job.store.create(_path(self._job, self._name)))
        data = _encode_fields(array) if has_text else array.tobytes()
        self._file.write(data)
        self._size += len(data)
        return Address(self._name, self._size - len(data), len(data), array.dtype, array.shape)


def read_array(job: Job, sent: SentArray) -> NDArray[Any]:
    """Gives back the array that `ArrayWriter.send` was given."""
    if not isinstance(sent, Address):
        return sent
    (data,) = job.store.read_ranges(_path(job, sent.file), [(sent.offset, sent.size)])
    if not sent.dtype.hasobject:
        return np.frombuffer(data, sent.dtype).reshape(sent.shape)
    array = np.empty(sent.shape, sent.dtype)
    for name, values in msgspec.msgpack.decode(data).items():
        field = array[name]
        is_text = field.dtype.hasobject
        field[:] = values if is_text else np.frombuffer(values, field.dtype).reshape(field.shape)
    return array


def _encode_fields(array: NDArray[Any]) -> bytes:
    fields = {name: array[name] for name in array.dtype.names or ()}
    return msgspec.msgpack.encode(
        {name: f.tolist() if f.dtype.hasobject else f.tobytes() for name, f in fields.items()}
    )


def _path(job: Job, name: str) -> str:
    return f"{job.staging}/arrays/{name}"
