"""Makes calls: from the store if they were answered before, and else with limits and retries."""

import asyncio
import contextlib
import random
import time
import urllib.request
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple, NoReturn, Self

import aiohttp
import orjson
from yarl import URL

from beam_fmt.chat import faults, protocol
from beam_fmt.chat.limits import Limits
from beam_fmt.chat.options import ModelOptions
from beam_fmt.chat.protocol import Reply, Request, Retries
from beam_fmt.chat.store import ReplyStore, key_for
from beam_fmt.core.problems import UsageError
from beam_fmt.core.wording import many, masked
from beam_fmt.version import VERSION

_LONGEST_WAIT = 900
"""Seconds. A server that asks for a longer wait stops the run."""
_FAILURES_WITHOUT_A_REPLY = 32
_SHORTEST_SECRET = 12
"""A shorter key, such as `test`, is likely to be a word in a reply."""
_RESUME = "and run the same command again."


class Stopped(Exception):
    """Says that the run is ending, for the reason in the client's `error`."""


class _Failure(Exception):
    """Says that one attempt failed in a way that may pass."""

    def __init__(self, message: str, wait: float = 0.0, *, reached: bool = True) -> None:
        super().__init__(message)
        self.wait, self.reached = wait, reached


class _Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")


class Client:
    """A client is one stage's connection to a server, as an asynchronous context manager.

    A row's fault is raised as a `Problem`. A fault of the whole run is kept in `error`, and
    that call and every later one raise `Stopped`.
    """

    def __init__(
        self, options: ModelOptions, store: ReplyStore, limits: Limits, concurrency: int
    ) -> None:
        self.usage: dict[str, Counter[str]] = defaultdict(Counter)
        """For each model, the counts that the report gives."""
        self.error: UsageError | None = None
        self.is_out_of_requests = False
        self._options, self._store, self._limits = options, store, limits
        self._address, self._key = options.address(), options.key()
        self._slots, self._stopped = asyncio.Semaphore(concurrency), asyncio.Event()
        self._in_flight: dict[bytes, asyncio.Task[Reply]] = {}
        self._listed_model: asyncio.Task[str] | None = None
        self._limit_names: dict[str | None, str] = {}
        self._has_replied, self._has_sent, self._failures = False, False, 0

    async def __aenter__(self) -> Self:
        headers = {"Content-Type": "application/json", "User-Agent": f"beam-fmt/{VERSION}"}
        self._session = aiohttp.ClientSession(
            headers=headers | ({"Authorization": f"Bearer {self._key}"} if self._key else {}),
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=self._options.timeout, sock_connect=30),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=_proxy_for(URL(self._address)),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        for call in self._in_flight.values():
            call.cancel()
        await asyncio.gather(*self._in_flight.values(), return_exceptions=True)
        await self._session.close()

    async def ask(self, request: Request, retries: Retries) -> Reply:
        """Returns a whole reply. Equal requests share one call, even while it is in flight."""
        if not (request.model or self._options.model):
            self._listed_model = self._listed_model or asyncio.create_task(self._first_model())
            request = request._replace(model=await self._listed_model)
        request = request._replace(model=request.model or self._options.model)
        body = request.body()
        key, usage = key_for(body, request.sample), self.usage[str(request.model)]
        if call := self._in_flight.get(key):
            reply = await call
            usage["reused"] += 1
        elif stored := self._store.get(key):
            reply = stored
            usage["reused"] += 1
        else:
            self._in_flight[key] = asyncio.create_task(self._call(request, body, key, retries))
            reply = await self._in_flight[key]
        self._has_replied = True
        reply.check(request.max_tokens)
        return reply

    def stop(self, message: str) -> NoReturn:
        """Ends the run. No request is sent after this, and the first reason is the one told."""
        raise self._stopping(message) from None

    def _stopping(self, message: str) -> Stopped:
        self.error = self.error or UsageError(message)
        self._stopped.set()
        return Stopped()

    async def _call(self, request: Request, body: bytes, key: bytes, retries: Retries) -> Reply:
        try:
            # The slot is held while a retry waits, so a busy server gets no new rows meanwhile.
            async with self._slots:
                reply = await self._with_retries(request, body, retries)
                await self._store.put(key, reply)
                return reply
        except (faults.CallFailed, faults.UnreadableReply) as problem:
            self._failures += 1
            if not self._has_replied and self._failures >= _FAILURES_WITHOUT_A_REPLY:
                self.stop(f"Every call has failed: {problem}. Check the server, {_RESUME}")
            raise
        finally:
            del self._in_flight[key]

    async def _with_retries(self, request: Request, body: bytes, retries: Retries) -> Reply:
        attempt = 0
        while True:
            try:
                if reply := await self._attempt(request, body):
                    return reply
            except _Failure as failure:
                if failure.wait > _LONGEST_WAIT:
                    self.stop(
                        f"{self._address} is busy: {failure}. Wait {failure.wait:,.0f} s, {_RESUME}"
                    )
                if attempt >= retries.attempts:
                    if not failure.reached:
                        self.stop(f"{failure}. Check --base-url and the server, {_RESUME}")
                    tries = many(attempt + 1, "attempt")
                    raise faults.CallFailed(f"{failure} ({tries})") from None
                backoff = retries.first_wait * 2 ** min(attempt, 30) * random.uniform(0.5, 1.5)
                wait = max(failure.wait, min(backoff, retries.longest_wait))
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._stopped.wait(), wait)
                attempt += 1

    async def _attempt(self, request: Request, body: bytes) -> Reply | None:
        """Sends one request. Returns None if it is to be sent again at once, reworded."""
        estimate = request.most_tokens() if self._options.tokens_per_minute else 0
        spending = None if self.error else await self._limits.admit(estimate)
        if self.error or not spending:
            self.is_out_of_requests |= not self.error
            self.stop(
                f"Stopped after {many(self._options.max_requests or 0, 'request')}, as"
                " --max-requests asks. The replies are stored: run the same command again to go on."
            )
        if not self._has_sent:
            self._store.open_for_writing()
            self._has_sent = True
        limit_name, usage = self._limit_names.get(request.model), self.usage[str(request.model)]
        usage["requests"] += 1
        started = time.monotonic()
        response = await self._send(
            "chat/completions", request.body(limit_name) if limit_name else body
        )
        if response.status != 200:
            self._limits.settle(spending, 0)
            fault = protocol.fault_of(response.status, response.text)
            if fault != "limit name" or limit_name:
                raise self._explained(fault, response, request.model)
            self._limit_names[request.model] = "max_completion_tokens"
            return None
        if not (reply := protocol.read_reply(response.body)):
            said = protocol.message_of(response.text)
            raise faults.UnreadableReply(f"the response is no chat completion: {said}")
        counts = {name: reply.usage.get(name, 0) for name in ("prompt_tokens", "completion_tokens")}
        usage.update(counts)
        self._limits.settle(spending, sum(counts.values()) or estimate)
        if reply.was_aborted:
            raise _Failure(f"the server ended the reply with {reply.finish_reason!r}")
        usage["replies"] += 1
        reply.model, reply.seconds = str(request.model), round(time.monotonic() - started, 3)
        return reply

    async def _send(self, path: str, body: bytes | None = None) -> _Response:
        method, url = "POST" if body else "GET", f"{self._address}/{path}"
        try:
            async with self._session.request(method, url, data=body, allow_redirects=False) as got:
                response = _Response(got.status, got.headers, await got.read())
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            reason = getattr(error, "os_error", "no answer")
            raise _Failure(f"{self._address} cannot be reached ({reason})", reached=False) from None
        except TimeoutError:
            raise _Failure(f"no reply came in {self._options.timeout:g} s (--timeout)") from None
        except (aiohttp.ClientError, OSError) as error:
            # The text of some of these errors quotes the request's headers.
            raise _Failure(f"the connection was lost ({type(error).__name__})") from None
        if 300 <= response.status < 400:
            location = response.headers.get("location", "").encode()
            place = masked(self._without_key(location).decode())
            self.stop(
                f"{self._address} redirects to {place[:200]!r}, and the key goes only where you"
                " send it. Give the right address with --base-url."
            )
        if response.status != 200 or len(self._key) >= _SHORTEST_SECRET:
            return response._replace(body=self._without_key(response.body))
        return response

    def _without_key(self, text: bytes) -> bytes:
        return text.replace(self._key.encode(), b"[key]") if len(self._key) > 3 else text

    def _explained(
        self, fault: protocol.Fault, response: _Response, model: str | None
    ) -> Exception:
        """Returns the error to raise for a response. A fault that is no row's stops the run."""
        address, variable = self._address, self._options.key_variable
        said = f"HTTP {response.status}: {protocol.message_of(response.text)}"
        match fault:
            case "passing" if response.headers.get("x-should-retry") != "false":
                return _Failure(said, protocol.retry_after(response.headers))
            case "passing" | "row":
                return faults.CallFailed(said)
            case "length":
                return faults.PromptTooLong(said)
            case "moderation":
                return faults.FilteredReply(said)
            case "key":  # Its message is left out, since servers quote a part of the key.
                what = f"refused the key in {variable}" if self._key else "needs a key"
                reason = f"{what} (HTTP {response.status}). Set {variable}, {_RESUME}"
            case "model":
                reason = f"does not serve {model!r} ({said}). Check --model and --base-url."
            case "credit":
                reason = f"finds no credit in the account ({said}). Add some, {_RESUME}"
            case _:
                reason = f"refused a parameter ({said}). Change that parameter of the stage."
        return self._stopping(f"{address} {reason}")

    async def _first_model(self) -> str:
        try:
            response = await self._send("models")
            if response.status in (401, 403):
                raise self._explained("key", response, None)
            return str(orjson.loads(response.body)["data"][0]["id"])
        except _Failure as failure:
            self.stop(f"{failure}. Check --base-url and the server, {_RESUME}")
        except (ValueError, LookupError, TypeError):
            self.stop(f"{self._address} lists no model. Name one with --model.")


def _proxy_for(url: URL) -> str | None:
    """Gives the environment's proxy for HTTPS only, where the proxy cannot read the key."""
    is_proxied = url.scheme == "https" and not urllib.request.proxy_bypass(url.host or "")
    return urllib.request.getproxies().get("https") if is_proxied else None
