"""Keeps Beam from changing the program around it."""

import contextlib
import gc
import importlib
import logging
from collections.abc import Iterator


@contextlib.contextmanager
def leaving_logging_alone() -> Iterator[None]:
    """Stops Beam from giving the root logger a handler that prints."""
    root, handler = logging.getLogger(), logging.NullHandler()

    def is_news(record: logging.LogRecord) -> bool:
        return "apitools" not in record.getMessage()

    root.addHandler(handler)
    root.addFilter(is_news)
    try:
        yield
    finally:
        root.removeFilter(is_news)
        root.removeHandler(handler)


def import_beam() -> None:
    """Imports Beam with the garbage collector off, since the import leaves nothing to collect."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        with leaving_logging_alone():
            importlib.import_module("apache_beam")
        if not gc.get_freeze_count():  # This moves it all to the oldest generation, unexamined.
            gc.freeze()
            gc.unfreeze()
    finally:
        if was_collecting:
            gc.enable()
