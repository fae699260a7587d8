"""Shows progress on standard error: bars on a terminal, and an occasional plain line elsewhere."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from beam_fmt.core.progress import Progress
from beam_fmt.core.streaming import ROWS, TOKENS
from beam_fmt.core.wording import size
from pipelines.terminal import say

_FIRST_LINE_AFTER, _LINE_EVERY = 10, 30
"""In seconds."""


@dataclass
class _Phase:
    started: float
    done: int = 0
    total: int = 0
    tokens: int | None = None
    """Set in a phase that calls a model, which counts rows and not bytes."""

    def describe(self, now: float) -> str:
        rate = self.done / (now - self.started) if now > self.started else 0
        if self.tokens is None:
            of_total = f" of {size(self.total)}" if self.total >= self.done else ""
            facts = [size(self.done) + of_total]
            facts += [f"{size(rate)}/s"] if rate else []
        else:
            facts = [f"{self.done:,} of {self.total:,} rows", f"{self.tokens:,} tokens"]
        if rate and self.total > self.done:
            facts.append(f"{timedelta(seconds=round((self.total - self.done) / rate))} left")
        return ", ".join(facts)


class _Phases(dict[str, _Phase]):
    def enter(self, name: str, done: int, more: int, now: float) -> tuple[str, _Phase]:
        """Adds a report to its phase. A stage's rows and tokens are one phase."""
        title = name.removesuffix(ROWS).removesuffix(TOKENS)
        phase = self.setdefault(title, _Phase(now, tokens=None if title == name else 0))
        if name.endswith(TOKENS):
            phase.tokens = (phase.tokens or 0) + done
        else:
            phase.done += done
            phase.total += more
        return title, phase


class PlainLines:
    """Prints a line of progress now and then, for logs. A short run prints nothing."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._phases = _Phases()
        self._due = clock() + _FIRST_LINE_AFTER

    def __call__(self, name: str, done: int, more: int) -> None:
        now = self._clock()
        name, phase = self._phases.enter(name, done, more, now)
        if done and phase.done != phase.total and now >= self._due:
            self._due = now + _LINE_EVERY
            say(f"{name}: {phase.describe(now)}")


@contextlib.contextmanager
def showing_progress(*, quiet: bool) -> Iterator[Progress | None]:
    """Gives a function that shows progress and that any thread may call, or None if `quiet`."""
    if quiet:
        yield None
        return
    lock = threading.Lock()
    can_redraw = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    with _bars() if can_redraw else contextlib.nullcontext(PlainLines()) as display:

        def one_at_a_time(phase: str, done: int, more: int) -> None:
            with lock:
                display(phase, done, more)

        yield one_at_a_time


@contextlib.contextmanager
def _bars() -> Iterator[Progress]:
    from rich import progress as bars
    from rich.console import Console

    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[facts]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
    )
    tasks: dict[str, bars.TaskID] = {}
    phases = _Phases()

    def advance(name: str, done: int, more: int) -> None:
        name, phase = phases.enter(name, done, more, now := time.monotonic())
        if name not in tasks:
            display.start()  # No sooner, since its thread would keep workers from being forked.
            tasks[name] = display.add_task(name, total=None, facts="")
        facts = phase.describe(now)
        display.update(tasks[name], completed=phase.done, total=phase.total or None, facts=facts)

    try:
        yield advance
    finally:
        display.stop()
