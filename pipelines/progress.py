"""Progress on standard error: a bar on a terminal, and an occasional plain line elsewhere."""

import contextlib
import sys
from collections.abc import Iterator

from beam_fmt.work.pool import Progress


@contextlib.contextmanager
def showing_progress(*, quiet: bool) -> Iterator[Progress | None]:
    if quiet or not sys.stderr.isatty():
        yield None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.DownloadColumn(),
        bars.TransferSpeedColumn(),
        bars.TimeRemainingColumn(),
    )
    tasks: dict[str, bars.TaskID] = {}
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:

        def show(phase: str, done: int, more: int) -> None:
            if phase not in tasks:
                tasks[phase] = display.add_task(phase, total=more or None)
            display.advance(tasks[phase], done)

        yield show
