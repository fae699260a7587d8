"""Files by path, wherever they are kept."""

from beam_fmt.options import Options
from beam_fmt.problems import UsageError
from beam_fmt.storage.base import FileInfo, InputChanged, Store
from beam_fmt.storage.local import LocalStore

__all__ = ["FileInfo", "InputChanged", "StorageOptions", "Store", "is_remote", "store_for"]

_LOCAL = LocalStore()


class StorageOptions(Options):
    """Cloud storage."""

    def apply(self) -> None:
        """Make these the settings of this process. A job does so wherever it arrives."""


def is_remote(path: str) -> bool:
    return "://" in path


def store_for(path: str) -> Store:
    if not is_remote(path):
        return _LOCAL
    raise UsageError(f"Cannot open {path}. Use a local path.")
