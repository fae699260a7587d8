"""Decides which IP addresses a row's URL may lead to, and connects to no others."""

import contextlib
import functools
import socket
import ssl
import threading
import time
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

from urllib3 import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import ConnectTimeoutError, NameResolutionError, NewConnectionError
from urllib3.util.connection import create_connection

from beam_fmt.images.faults import PrivateHost

_NAT64 = ip_network("64:ff9b::/96")
# Python counts these as global: Azure's host agent, and ranges that depend on its version.
_ALSO_PRIVATE = [ip_network(net) for net in ("168.63.129.16/32", "192.0.0.0/24", "fec0::/10")]


def is_public(text: str) -> bool:
    """Tells whether an IP address is public. One that wraps an IPv4 address counts as that."""
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            address = ip_address(address.packed[-4:])
        else:
            address = address.ipv4_mapped or address.sixtofour or address
    is_special = address.is_multicast or address.is_reserved
    return address.is_global and not is_special and not any(address in n for n in _ALSO_PRIVATE)


def _addresses_of(host: str, port: int, *, allow_private: bool) -> list[str]:
    """Looks up the host's IP addresses, and refuses a private one unless that is allowed."""
    found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    if not (allow_private or all(map(is_public, addresses))):
        raise PrivateHost(f"{host} is on a private network. See --allow-private-hosts")
    return addresses


class _Connection(HTTPConnection):
    def __init__(self, *arguments: Any, allow_private: bool, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._allow_private = allow_private

    def _new_conn(self) -> socket.socket:
        """Connects to the very addresses that were checked, so a name cannot change in between.

        urllib3 has no public hook for this. test_web.py fails if this one is no longer called.
        """
        try:
            addresses = _addresses_of(self.host, self.port, allow_private=self._allow_private)
        except socket.gaierror as error:
            raise NameResolutionError(self.host, self, error) from error
        failure: OSError | None = None
        for address in addresses:
            try:
                return create_connection(
                    (address, self.port), self.timeout, socket_options=self.socket_options
                )
            except OSError as error:
                failure = error
        if isinstance(failure, TimeoutError):
            raise ConnectTimeoutError from failure
        raise NewConnectionError(self, str(failure)) from failure

    def getresponse(self) -> Any:
        """Waits for the headers until a deadline. A socket's time-out restarts with each byte."""
        assert isinstance(self.timeout, int | float)
        deadline = time.monotonic() + self.timeout
        alarm = threading.Timer(self.timeout, _cut, [self.sock])
        alarm.daemon = True
        alarm.start()
        try:
            return super().getresponse()
        finally:
            alarm.cancel()
            if time.monotonic() >= deadline:
                raise TimeoutError


def _cut(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)


class _SecureConnection(_Connection, HTTPSConnection):
    pass


class _Pool(HTTPConnectionPool):
    ConnectionCls = _Connection


class _SecurePool(HTTPSConnectionPool):
    ConnectionCls = _SecureConnection


def guarded_pool(
    scheme: str, host: str, port: int | None, *, allow_private: bool, **settings: Any
) -> HTTPConnectionPool:
    """Makes a pool that checks each address. It uses no proxy, which would skip the check."""
    if scheme == "https":
        return _SecurePool(host, port, allow_private=allow_private, ssl_context=tls(), **settings)
    return _Pool(host, port, allow_private=allow_private, **settings)


@functools.cache
def tls() -> ssl.SSLContext:
    """Gives the TLS settings. Loading certificates is slower than a fetch, so it is done once."""
    return ssl.create_default_context()
