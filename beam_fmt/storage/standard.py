"""Handles standard input and output, which the user names as `-`."""

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence

from beam_fmt.core.problems import UsageError
from beam_fmt.storage import store_for
from beam_fmt.storage.base import SAVED_INPUT, STANDARD


@contextlib.contextmanager
def saving_standard_input(inputs: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Gives the inputs with a temporary file in place of `-`, since workers read by range."""
    if STANDARD not in inputs:
        yield tuple(inputs)
        return
    if inputs.count(STANDARD) > 1:
        raise UsageError("Standard input can be read only once. Give - once.")
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError("Nothing is piped to standard input. Pipe rows in, or name a file.")
    with tempfile.NamedTemporaryFile(suffix=SAVED_INPUT) as saved:
        shutil.copyfileobj(sys.stdin.buffer, saved, 2**20)
        saved.flush()
        yield tuple(saved.name if name == STANDARD else name for name in inputs)


def move_to_standard_output(path: str) -> None:
    """Writes a file to standard output, and deletes it."""
    store = store_for(path)
    try:
        with store.open(path) as file:
            shutil.copyfileobj(file, sys.stdout.buffer, 2**20)
        sys.stdout.buffer.flush()
    finally:
        store.delete([path])
