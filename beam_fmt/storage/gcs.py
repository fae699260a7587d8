"""Keeps files in Google Cloud Storage."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

import google.auth
import orjson
import requests.adapters
import urllib3
from google.api_core.exceptions import GoogleAPICallError, GoogleAPIError
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import DefaultCredentialsError, GoogleAuthError, RefreshError
from google.auth.transport.requests import AuthorizedSession
from google.cloud.storage import Client
from google.cloud.storage.exceptions import DataCorruption, InvalidResponse
from google.cloud.storage.fileio import BlobWriter
from google.cloud.storage.retry import DEFAULT_RETRY

from beam_fmt.core.problems import UsageError
from beam_fmt.core.wording import clipped, printable
from beam_fmt.storage.base import FileInfo
from beam_fmt.storage.bucket import BucketStore, http_error, network_error, object_info, split_path
from beam_fmt.storage.streams import PART_SIZE

FIRST_PATIENCE = 10.0
"""Seconds. A store that has never answered is more likely a wrong address than a passing fault."""

_LOG_IN = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."
_BYTES = "application/octet-stream"
_FAULTS = (GoogleAPIError, GoogleAuthError, DataCorruption, OSError, urllib3.exceptions.HTTPError)


class GcsStore(BucketStore):
    """Makes the requests for gs:// paths."""

    def __init__(self, emulator: str | None) -> None:
        # Else the client asks about each bucket, only to label traces.
        os.environ.setdefault("DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA", "true")
        if emulator:
            self.calls_at_once = 4  # Emulators queue only a few connections.
        address = emulator if not emulator or "://" in emulator else f"http://{emulator}"
        credentials = AnonymousCredentials() if emulator else _credentials()  # type: ignore[no-untyped-call]
        session = AuthorizedSession(credentials)  # type: ignore[no-untyped-call]
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=64))
        session.configure_mtls_channel()  # type: ignore[no-untyped-call]
        self._client = Client(
            project=None,
            credentials=credentials,
            client_options={"api_endpoint": address} if address else None,
            _http=session,  # The client's own keeps only ten connections.
        )
        self._retry = DEFAULT_RETRY.with_timeout(FIRST_PATIENCE)

    @contextlib.contextmanager
    def _translating_errors(self, path: str, action: str) -> Iterator[None]:
        try:
            yield
        except RefreshError:
            raise UsageError(f"Google Cloud did not accept the credentials. {_LOG_IN}") from None
        except GoogleAPICallError as error:
            raise http_error(int(error.code or 0), path, action, _reason(error.response)) from None
        except InvalidResponse as error:
            response = error.response
            raise http_error(response.status_code, path, action, _reason(response)) from None
        except _FAULTS as error:
            raise network_error(getattr(error, "cause", None) or error, path) from None
        self._retry = DEFAULT_RETRY

    def _blob(self, path: str) -> Any:
        bucket, key = split_path(path)
        return self._client.bucket(bucket).blob(key)

    def _head(self, path: str) -> FileInfo:
        blob = self._blob(path)
        with self._translating_errors(path, "read"):
            blob.reload(retry=self._retry)
        return object_info(path, blob.size, str(blob.generation))

    def _list(self, prefix: str, *, deep: bool = True) -> Iterator[FileInfo]:
        bucket, key = split_path(prefix)
        with self._translating_errors(prefix, "list"):
            blobs = self._client.list_blobs(
                bucket,
                prefix=key,
                delimiter=None if deep else "/",
                fields="items(name,size,generation),prefixes,nextPageToken",
                retry=self._retry,
            )
            for blob in blobs:
                yield object_info(f"gs://{bucket}/{blob.name}", blob.size, str(blob.generation))
        yield from (FileInfo(f"gs://{bucket}/{folder}", 0, "") for folder in blobs.prefixes)

    def _get(self, path: str, span: tuple[int, int] | None) -> tuple[bytes, str | None]:
        blob = self._blob(path)
        part = {"start": span[0], "end": span[1] - 1, "checksum": None} if span else {}
        with self._translating_errors(path, "read"):
            # Raw, because an object stored with Content-Encoding would else ignore the range.
            data = blob.download_as_bytes(raw_download=True, retry=self._retry, **part)
        return data, blob.generation and str(blob.generation)

    def _put(self, path: str, data: bytes) -> None:
        with self._translating_errors(path, "write"):
            self._blob(path).upload_from_string(data, _BYTES, retry=self._retry)

    @contextlib.contextmanager
    def _upload(self, path: str) -> Iterator[Callable[[bytes], None]]:
        """Starts an upload. An unfinished one is left alone, since it costs nothing and expires."""
        writer = _Writer(self._blob(path), chunk_size=PART_SIZE, content_type=_BYTES)
        yield self._translating_errors(path, "upload")(writer.write)
        with self._translating_errors(path, "upload"):
            writer.close()

    def copy(self, source: str, target: str) -> None:
        original, blob, token = self._blob(source), self._blob(target), None
        with self._translating_errors(source, "copy"):
            while token := blob.rewrite(original, token=token, retry=self._retry)[0]:
                pass

    def _delete(self, path: str) -> None:
        with self._translating_errors(path, "delete"):
            self._blob(path).delete(retry=self._retry)


def _reason(response: Any) -> str:
    """Gives Google's sentence on why it refused, which a download sends bare, not as JSON."""
    text = getattr(response, "text", "")
    with contextlib.suppress(ValueError, LookupError, TypeError):
        text = str(orjson.loads(text)["error"]["message"])
    return "" if text.startswith(("<", "{")) else clipped(printable(" ".join(text.split())), 300)


def _credentials() -> Any:
    try:
        return google.auth.default(scopes=Client.SCOPE)[0]
    except DefaultCredentialsError:
        raise UsageError(f"No Google Cloud credentials were found. {_LOG_IN}") from None


class _Writer(BlobWriter):  # type: ignore[misc]
    def __del__(self) -> None:
        """Does nothing. The inherited method would publish whatever had been written."""
