"""The one graph that every job has, on every runner."""

import contextlib
import gc
import logging
from collections.abc import Iterator
from typing import Any

from beam_fmt.work.job import Job


@contextlib.contextmanager
def _importing_quietly() -> Iterator[None]:
    """Beam logs about clients that we do not use, which also gives the root logger a handler."""
    root, handler = logging.getLogger(), logging.NullHandler()
    was_collecting = gc.isenabled()

    def is_news(record: logging.LogRecord) -> bool:
        return "apitools" not in record.getMessage()

    root.addHandler(handler)
    root.addFilter(is_news)
    gc.disable()  # The import makes much to keep and nothing to collect.
    try:
        yield
    finally:
        root.removeFilter(is_news)
        root.removeHandler(handler)
        if was_collecting:
            gc.enable()


with _importing_quietly():
    import apache_beam as beam
    from apache_beam.options.pipeline_options import PipelineOptions

    from transforms.blocks import ListBlocks, ProcessBlocks, WriteOutput


def build_pipeline(job: Job, beam_args: list[str], **settings: Any) -> Any:
    pipeline = beam.Pipeline(
        options=PipelineOptions(beam_args, save_main_session=False, **settings)
    )
    _ = pipeline | ListBlocks(job) | ProcessBlocks(job) | WriteOutput(job)
    return pipeline
