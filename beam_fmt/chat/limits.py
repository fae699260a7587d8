"""Keeps a job within its limits on requests and tokens."""

import asyncio
import time
from collections import deque

import msgspec

from beam_fmt.chat.options import ModelOptions

_MINUTE = 60.0
_LOOK_EVERY = 0.02


class Spending(msgspec.Struct, array_like=True):
    """Holds the tokens of one request: an estimate at first, and later the server's count."""

    time: float
    tokens: int


class Spent(msgspec.Struct):
    """Holds what a job has used so far. Each model stage hands it on to the next."""

    requests: int = 0
    last_request: float = 0.0
    last_minute: list[Spending] = []


class Limits:
    """Makes each request wait for its turn under the limits for a minute."""

    def __init__(self, options: ModelOptions, earlier: Spent) -> None:
        self._options, self._turn = options, asyncio.Lock()
        self._requests, self._last_request = earlier.requests, earlier.last_request
        self._window = deque(earlier.last_minute)
        self._tokens = sum(each.tokens for each in self._window)

    @property
    def spent(self) -> Spent:
        return Spent(self._requests, self._last_request, list(self._window))

    async def admit(self, tokens: int) -> Spending | None:
        """Waits until a request may be sent. Returns None if --max-requests allows no more."""
        most = self._options.max_requests
        async with self._turn:
            if most is not None and self._requests >= most:
                return None
            while (wait := self._wait_for(tokens)) > 0:
                await asyncio.sleep(wait)
            self._requests, self._last_request = self._requests + 1, time.time()
            spending = Spending(self._last_request, tokens)
            if self._options.tokens_per_minute:
                self._window.append(spending)
                self._tokens += tokens
            return spending

    def settle(self, spending: Spending, tokens: int) -> None:
        """Replaces a request's estimate by what it really used."""
        if self._window and spending.time >= self._window[0].time:
            self._tokens += tokens - spending.tokens
            spending.tokens = tokens

    def _wait_for(self, tokens: int) -> float:
        now, options = time.time(), self._options
        while self._window and self._window[0].time <= now - _MINUTE:
            self._tokens -= self._window.popleft().tokens
        # A request that may be larger than the limit goes once the minute is free of others.
        if self._tokens and self._tokens + tokens > (options.tokens_per_minute or 0):
            return _LOOK_EVERY
        rate = options.requests_per_minute
        return self._last_request + _MINUTE / rate - now if rate else 0.0
