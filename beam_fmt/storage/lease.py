"""Makes a lock out of plain objects in a bucket.

A conditional write would not do: Alibaba's store refuses one, and the GCS emulator ignores it.
Each contender writes a ticket and then lists them all: it holds the lock if it sees only its own.
The holder keeps rewriting its ticket, and one that stands still for long enough is a dead one's.
No two clocks are compared.
"""

import contextlib
import errno
import random
import threading
import time
import uuid
from collections.abc import Callable, Iterator

from beam_fmt.storage.base import Busy, Store

RENEW_EVERY = 3.0
DEAD_AFTER = 20.0


@contextlib.contextmanager
def lease(store: Store, folder: str, *, wait: bool) -> Iterator[Callable[[], None]]:
    """Holds the lock in `folder`, and gives a function that raises if it may have been lost."""
    ticket = _Ticket(store, folder)
    renewing = threading.Thread(target=ticket.keep, daemon=True)
    try:
        ticket.acquire(wait=wait)
        renewing.start()
        yield ticket.confirm
    finally:
        ticket.released.set()
        if renewing.is_alive():
            renewing.join()
        with contextlib.suppress(OSError):
            store.delete([ticket.path])


class _Ticket:
    def __init__(self, store: Store, folder: str) -> None:
        self.path = f"{folder}/{uuid.uuid4().hex}"
        self.released = threading.Event()
        self._store, self._folder = store, folder
        self._written_at = 0.0
        self._seen: dict[str, tuple[str, float]] = {}

    def acquire(self, *, wait: bool) -> None:
        while True:
            self._written_at = self._write()
            if not self._has_rivals(wait):
                return
            self._store.delete([self.path])
            self.path = f"{self._folder}/{uuid.uuid4().hex}"  # Only a holder's ticket changes.
            while True:
                time.sleep(random.uniform(0.05, 0.3) * RENEW_EVERY)
                if not self._has_rivals(wait):
                    break

    def _has_rivals(self, wait: bool) -> bool:
        now, found = time.monotonic(), False
        for rival in self._store.walk(self._folder):
            if rival.path == self.path:
                continue
            version, since = self._seen.setdefault(rival.path, (rival.version, now))
            if version != rival.version:
                if not wait:
                    raise Busy
                self._seen[rival.path] = (rival.version, now)
            elif now - since > DEAD_AFTER:
                self._store.delete([rival.path])
                continue
            found = True
        return found

    def _write(self) -> float:
        started = time.monotonic()
        self._store.write(self.path, uuid.uuid4().bytes)
        return started

    def keep(self) -> None:
        while not self.released.wait(RENEW_EVERY) and self._is_fresh():
            with contextlib.suppress(OSError):
                started = self._write()
                if self._is_fresh():
                    self._written_at = started

    def _is_fresh(self) -> bool:
        return time.monotonic() - self._written_at < DEAD_AFTER

    def confirm(self) -> None:
        if not self._is_fresh():
            raise OSError(errno.ETIMEDOUT, "The lock could not be renewed in time", self._folder)
