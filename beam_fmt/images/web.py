"""Downloads from the web, with retries, limits on size and time, and a cap for each host."""

import contextlib
import random
import socket
import string
import threading
import time
import weakref
from collections import deque
from typing import IO
from urllib.parse import quote, unquote, urljoin

from urllib3 import BaseHTTPResponse, HTTPConnectionPool, Retry, exceptions, make_headers
from urllib3.util import Timeout, Url, parse_url

from beam_fmt.images.addresses import guarded_pool
from beam_fmt.images.faults import FetchFailed, InvalidReference, TooManyRedirects, UrlNotFound
from beam_fmt.images.limits import MOST_REDIRECTS
from beam_fmt.images.options import ImageSettings
from beam_fmt.images.references import check_size
from beam_fmt.version import VERSION

_HEADERS = {"User-Agent": f"beam-fmt/{VERSION}", "Accept": "*/*"}
_WAITS = (0.25, 1.0, 3.0)
_LONGEST_WAIT = 120
_TRANSIENT_STATUSES = {408, 425, 429, 500, 502, 503, 504}
_SLOWEST = 8_000
"""Bytes a second, after the time-out has passed."""
_MOST_FAILURES = 256
"""After this many failures in a row, a host's URLs get no retries."""
_HOSTS_KEPT_OPEN = 16
_CHUNK = 256 * 1024


class _Transient(FetchFailed, abstract=True):
    """Marks a failure that another try may not meet."""


class _TimedOut(_Transient, abstract=True):
    """Marks a time-out. It gets one retry at most, since a whole batch waits for it."""


class _Host:
    def __init__(self, pool: HTTPConnectionPool, at_once: int) -> None:
        self.pool = pool
        self.slots = threading.Semaphore(at_once)
        self.quiet_until = 0.0
        self.failures = 0


class WebClient:
    """Fetches the URLs in rows. The threads of a process share one client."""

    def __init__(self, options: ImageSettings) -> None:
        self._per_host, self._timeout = options.fetches_per_host, options.fetch_timeout
        self._allow_private = options.allow_private_hosts
        # A host lives, with its connections, while it is in use or among the latest.
        self._hosts: weakref.WeakValueDictionary[Url, _Host] = weakref.WeakValueDictionary()
        self._latest: deque[_Host] = deque(maxlen=_HOSTS_KEPT_OPEN)
        self._lock = threading.Lock()

    def fetch(self, address: str, file: IO[bytes], most_bytes: int | None) -> None:
        """Writes the content to `file`. Without `most_bytes`, only its start is wanted."""
        url = _parsed(address.strip())
        for _ in range(MOST_REDIRECTS + 1):
            location = self._retrying(url, file, most_bytes)
            if location is None:
                return
            url = _parsed(location, after=url)
        raise TooManyRedirects(f"it redirects more than {MOST_REDIRECTS} times")

    def _host(self, url: Url) -> _Host:
        key = _origin(url)
        with self._lock:
            host = self._hosts.get(key)
            if host is None:
                pool = guarded_pool(
                    str(url.scheme),
                    str(url.host),
                    url.port,
                    allow_private=self._allow_private,
                    timeout=Timeout(connect=self._timeout / 4, read=self._timeout),
                    maxsize=self._per_host,
                )
                host = self._hosts[key] = _Host(pool, self._per_host)
            if host not in self._latest:
                self._latest.append(host)
            return host

    def _retrying(self, url: Url, file: IO[bytes], most_bytes: int | None) -> str | None:
        host = self._host(url)
        waits = list(_WAITS)
        while True:
            try:
                with host.slots:
                    while (quiet := host.quiet_until - time.monotonic()) > 0:
                        time.sleep(quiet)
                    location = self._request(host, url, file, most_bytes)
            except _Transient as failure:
                host.failures += 1
                if not waits or host.failures > _MOST_FAILURES:
                    raise FetchFailed(str(failure)) from None
                time.sleep(waits.pop(0) * random.uniform(0.75, 1.25))
                if isinstance(failure, _TimedOut):
                    waits.clear()
            else:
                host.failures = 0
                return location

    def _request(self, host: _Host, url: Url, file: IO[bytes], most: int | None) -> str | None:
        """Makes one request. Gives the new location if the answer is a redirect."""
        login = make_headers(basic_auth=unquote(url.auth, "latin-1")) if url.auth else {}
        try:
            response = host.pool.urlopen(
                "GET",
                url.request_uri,
                headers=_HEADERS | login,
                retries=False,
                redirect=False,
                preload_content=False,
            )
            try:
                if response.status >= 300 and (response.length_remaining or 0) < _CHUNK:
                    # If this is all of it, the connection can be used again.
                    with contextlib.suppress(exceptions.HTTPError):
                        response.read1(_CHUNK, decode_content=False)
                if location := response.get_redirect_location():
                    return quote(location, string.punctuation, "latin-1")
                _check_status(response, host)
                self._download(response, file, most)
                return None
            finally:
                # A response that was read to its end has given its connection back already.
                response.close()
                response.release_conn()
        except exceptions.HTTPError as error:
            raise _explained(error) from None

    def _download(self, response: BaseHTTPResponse, file: IO[bytes], most: int | None) -> None:
        if most is not None:
            check_size(response.length_remaining or 0, most)
        file.seek(0)
        file.truncate()
        start = time.monotonic()
        while chunk := response.read1(_CHUNK, decode_content=True):
            file.write(chunk)
            if most is None:
                return
            check_size(file.tell(), most)
            if time.monotonic() - start > self._timeout + file.tell() / _SLOWEST:
                raise _TimedOut("the server sends too slowly")


def _origin(url: Url) -> Url:
    return Url(url.scheme, host=url.host, port=url.port)


def _parsed(address: str, after: Url | None = None) -> Url:
    """Parses a URL, or a redirect from `after`, which keeps a password only within its origin."""
    try:
        url = parse_url(urljoin(after._replace(auth=None).url, address) if after else address)
        (url.host or "").encode("idna")
    except ValueError:
        url = Url()
    if url.scheme not in ("http", "https") or not url.host:
        raise InvalidReference(f"it {'redirects to' if after else 'is'} no valid http or https URL")
    if after and not url.auth and _origin(url) == _origin(after):
        return url._replace(auth=after.auth)
    return url


def _check_status(response: BaseHTTPResponse, host: _Host) -> None:
    if response.status in (200, 203):
        return
    answer = f"the server answered HTTP {response.status}"
    if response.status in (404, 410):
        raise UrlNotFound(answer)
    if response.status not in _TRANSIENT_STATUSES:
        raise FetchFailed(answer)
    wait = 0.0
    with contextlib.suppress(exceptions.InvalidHeader, ValueError, OverflowError):
        wait = Retry().get_retry_after(response) or 0.0
    if wait > _LONGEST_WAIT:
        raise FetchFailed(f"{answer}, and asks for a wait of over {_LONGEST_WAIT} seconds")
    if host.failures < _MOST_FAILURES:
        host.quiet_until = max(host.quiet_until, time.monotonic() + wait)
    raise _Transient(answer)


def _explained(error: exceptions.HTTPError) -> FetchFailed:
    """Describes a failure in our own words, since urllib3's quote the URL with its query."""
    if isinstance(error, exceptions.NameResolutionError):
        is_transient = getattr(error.__cause__, "errno", None) == socket.EAI_AGAIN
        return (_Transient if is_transient else FetchFailed)("the host's name is not known")
    if isinstance(error, exceptions.NewConnectionError):
        return _Transient("the host takes no connection")
    if isinstance(error, exceptions.TimeoutError):
        return _TimedOut("the server did not answer in time")
    if isinstance(error, exceptions.SSLError):
        if reason := getattr(error.args[0], "verify_message", None):
            return FetchFailed(f"the server's certificate is not valid ({reason})")
        return _Transient("no secure connection could be made")
    return _Transient("the server's answer broke off or made no sense")
