"""Reads and writes files by path: on a disk, in a bucket or on the Hugging Face Hub."""

import functools
import os
import threading
from urllib.parse import urlsplit

from beam_fmt.core.options import Options, option
from beam_fmt.core.problems import UsageError
from beam_fmt.storage.base import Busy, FileInfo, InputChanged, Store
from beam_fmt.storage.local import LocalStore

__all__ = ["Busy", "FileInfo", "InputChanged", "StorageOptions", "Store", "is_remote", "store_for"]

_LOCAL = LocalStore()
_connecting = threading.Lock()


class StorageOptions(Options):
    """Cloud storage.

    These options travel with the job and stand in its report, so they hold no credentials.
    """

    s3_endpoint: str | None = option(
        default=None,
        metavar="URL",
        help="Where s3:// paths lead, for a compatible store such as Huawei OBS or MinIO.",
    )

    def __post_init__(self) -> None:
        if self.s3_endpoint is not None and not is_plain_url(self.s3_endpoint):
            raise UsageError(
                "--s3-endpoint takes a URL with no password or query. Write it as https://HOST, and"
                " put keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )

    def apply(self) -> None:
        """Makes these the settings of this process. A job does so in each worker."""
        global _options
        _options = self


_options = StorageOptions()


def is_plain_url(url: str) -> bool:
    """Tells whether this is a web address with no login, query or fragment."""
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return is_web and url.isprintable() and not set("@?# ") & set(url)


def is_remote(path: str) -> bool:
    """Tells whether the path is a URL, such as that of a bucket."""
    return "://" in path


def store_for(path: str) -> Store:
    """Gives the store that holds `path`."""
    if not is_remote(path):
        return _LOCAL
    scheme = path.partition("://")[0]
    endpoints = {
        "gs": os.environ.get("STORAGE_EMULATOR_HOST"),
        "s3": _options.s3_endpoint,
        "hf": os.environ.get("HF_ENDPOINT"),
    }
    if scheme not in endpoints:
        raise UsageError(f"Cannot open {scheme}:// paths. Use a local path, gs://, s3:// or hf://.")
    with _connecting:
        return _connect(scheme, endpoints[scheme], os.getpid())


@functools.cache
def _connect(scheme: str, endpoint: str | None, _process: int) -> Store:
    """Makes one client for each process, since a forked one must not share its connections."""
    if scheme == "gs":
        from beam_fmt.storage.gcs import GcsStore

        return GcsStore(endpoint)
    if scheme == "hf":
        from beam_fmt.storage.hub import HubStore

        return HubStore(endpoint)
    try:
        from beam_fmt.storage.s3 import S3Store
    except ModuleNotFoundError:
        raise UsageError("s3:// paths need boto3. Run: pip install 'beam-fmt[s3]'") from None
    return S3Store(endpoint)
