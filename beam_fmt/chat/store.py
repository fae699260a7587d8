"""The reply store keeps each reply as it arrives, so that no call is paid for twice.

It is a folder of logs. Each has a header line with the version, and then a line for each reply: the
key of its request, a tab, and the reply as JSON. A run only ever adds logs of its own, so runs can
share a folder with no lock. Where two logs answer one request, the older one counts.
"""

import asyncio
import contextlib
import hashlib
import tempfile
import time
import uuid
from collections.abc import Iterable
from typing import IO

import msgspec
import orjson

from beam_fmt.chat.protocol import Reply
from beam_fmt.core.disk_map import DiskMap
from beam_fmt.core.problems import UsageError
from beam_fmt.storage import is_remote, store_for

VERSION = 1

_HEADER = orjson.dumps({"tool": "beam-fmt", "store": "replies", "version": VERSION}) + b"\n"
_SUFFIX = ".replies"
_KEY_LENGTH = 32
_DOWNLOADS_AT_ONCE = 32
_decode = msgspec.json.Decoder(Reply).decode


def folder_for(cache: str | None, lasting: str) -> str:
    """Returns the store's folder: that of --cache, or else one in the job's lasting folder."""
    return cache or f"{lasting}/replies"


def key_for(body: bytes, sample: int) -> bytes:
    """Returns the key of a request. The server's address is no part of it, as that may change."""
    return hashlib.sha256(b"%d\n%b" % (sample, body)).hexdigest()[:_KEY_LENGTH].encode()


class ReplyStore(contextlib.ExitStack):
    """Keeps replies in a folder, local or in a bucket, and finds them by an index on disk."""

    def __init__(self, folder: str) -> None:
        super().__init__()
        self._folder, self._files = folder.rstrip("/"), store_for(folder)
        self._index = self.enter_context(contextlib.closing(DiskMap()))
        self._logs: list[str] = []
        self._own: IO[bytes] | None = None
        """The log that this run adds to. For a bucket it is a local copy of all the logs."""
        self._unsent: list[bytes] = []
        self._sending = asyncio.Lock()
        paths = sorted(i.path for i in self._files.walk(self._folder) if i.path.endswith(_SUFFIX))
        if is_remote(folder):
            self._download(paths)
        else:
            for path in paths:
                self._logs.append(path)
                with open(path, "rb") as lines:
                    _check_header(path, lines.readline())
                    self._enter(lines, lines.tell())

    def get(self, key: bytes) -> Reply | None:
        """Returns the stored reply to a request, if there is one."""
        if not (place := self._index.get(key)):
            return None
        log, offset, length = place
        with open(self._logs[log], "rb", 0) as file:
            file.seek(offset)
            return _decode(file.read(length))

    def open_for_writing(self) -> None:
        """Fails now, before a call is paid for, if replies cannot be stored."""
        if self._own and not is_remote(self._folder):
            return
        if not self._files.stat(ignored := f"{self._folder}/.gitignore"):
            self._files.write(ignored, f"*{_SUFFIX}\n".encode())
        if not is_remote(self._folder):
            self._logs.append(self._new_log())
            self._own = self.enter_context(open(self._logs[-1], "xb"))  # noqa: SIM115
            self._own.write(_HEADER)

    async def put(self, key: bytes, reply: Reply) -> None:
        """Stores a reply. Once this returns, it survives the death of the process."""
        line = b"%b\t%b\n" % (key, msgspec.json.encode(reply))
        self._append([line])
        if is_remote(self._folder):
            # An object cannot grow, so the replies that arrive during one upload share the next.
            self._unsent.append(line)
            async with self._sending:
                if line in self._unsent:
                    lines, self._unsent = self._unsent, []
                    data = b"".join([_HEADER, *lines])
                    await asyncio.to_thread(self._files.write, self._new_log(), data)

    def _new_log(self) -> str:
        return f"{self._folder}/{time.time_ns():020}-{uuid.uuid4().hex[:8]}{_SUFFIX}"

    def _download(self, paths: list[str]) -> None:
        self._own = self.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115
        self._logs.append(self._own.name)
        for start in range(0, len(paths), _DOWNLOADS_AT_ONCE):
            some = paths[start : start + _DOWNLOADS_AT_ONCE]
            for path, data in zip(some, self._files.map(self._files.read, some), strict=True):
                header, *lines = data.splitlines(keepends=True) or [b""]
                _check_header(path, header)
                self._append(lines)

    def _append(self, lines: list[bytes]) -> None:
        assert self._own
        offset = self._own.tell()
        self._own.writelines(lines)
        self._own.flush()
        self._enter(lines, offset)

    def _enter(self, lines: Iterable[bytes], offset: int) -> None:
        """Indexes lines of the newest log. One that a crash has cut short is passed over."""
        for line in lines:
            key, text = line[:_KEY_LENGTH], line[_KEY_LENGTH + 1 :]
            with contextlib.suppress(msgspec.DecodeError, UnicodeError):
                _decode(text)
                if not self._index.get(key):
                    self._index[key] = len(self._logs) - 1, offset + _KEY_LENGTH + 1, len(text)
            offset += len(line)


def _check_header(path: str, header: bytes) -> None:
    with contextlib.suppress(ValueError, LookupError, TypeError):
        if (version := orjson.loads(header)["version"]) > VERSION:
            raise UsageError(
                f"{path} is a reply store of version {version}, and this release reads {VERSION}."
                " Upgrade beam-fmt, or choose another --cache."
            )
