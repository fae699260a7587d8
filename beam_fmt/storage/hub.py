"""Reads data sets on the Hugging Face Hub, in ranges. They are never written."""

import contextlib
import re
from collections.abc import Iterator
from typing import NoReturn
from urllib.parse import unquote

import huggingface_hub as hub
from huggingface_hub import errors
from huggingface_hub.hf_api import RepoFile
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, http_backoff  # type: ignore[attr-defined]

from beam_fmt.core.problems import UsageError
from beam_fmt.storage.base import FileInfo
from beam_fmt.storage.bucket import BucketStore, object_info

_PATH = re.compile(
    r"hf://datasets/(?P<repo>[\w.-]+/[\w.-]+)"
    r"(?:@(?P<revision>refs/(?:convert|pr)/\w+|[^/]+))?(?:/(?P<file>.*))?",
    re.DOTALL,
)
_COMMIT = re.compile("[0-9a-f]{40}")
_SECONDS = 60


@contextlib.contextmanager
def _translating_errors(repo: str) -> Iterator[None]:
    try:
        yield
        return
    except errors.GatedRepoError:
        fault = "the data set is gated. Accept its terms on its page, and set HF_TOKEN"
    except errors.RepositoryNotFoundError:
        fault = "no such public data set. Check the name, or set HF_TOKEN"
    except errors.RevisionNotFoundError:
        fault = "no such revision. Check what follows the @"
    except Exception as error:  # Each version of the client has its own errors for the network.
        fault = f"the Hub did not give it ({type(error).__name__}). Check the connection and token"
    raise UsageError(f"hf://datasets/{repo}: {fault}.")


class HubStore(BucketStore):
    """Makes the requests for hf://datasets/OWNER/NAME[@REVISION][/PATH]."""

    calls_at_once = 8

    def __init__(self, endpoint: str | None) -> None:
        self._api = hub.HfApi(endpoint)
        self._sizes: dict[tuple[str, str], dict[str, int]] = {}
        """The files of each data set and commit, which never change."""

    def pinned(self, path: str) -> tuple[str, str | None]:
        repo, commit, file = self._locate(path)
        return f"hf://datasets/{repo}@{commit}/{file}".removesuffix("/"), commit

    def _locate(self, path: str) -> tuple[str, str, str]:
        """Splits a path into its data set, the commit that it now means, and its file."""
        if not (found := _PATH.fullmatch(path)):
            raise UsageError(
                f"Cannot open {path}. Write it as hf://datasets/OWNER/NAME[@REVISION]."
            )
        repo, revision = found["repo"], unquote(found["revision"] or "main")
        if not _COMMIT.fullmatch(revision):
            with _translating_errors(repo):
                info = self._api.dataset_info(repo, revision=revision, timeout=_SECONDS)
                revision = str(info.sha)
        return repo, revision, found["file"] or ""

    def _files(self, repo: str, commit: str) -> dict[str, int]:
        if (repo, commit) not in self._sizes:
            with _translating_errors(repo):
                tree = self._api.list_repo_tree(
                    repo, recursive=True, revision=commit, repo_type="dataset"
                )
                self._sizes[repo, commit] = {
                    each.path: each.size for each in tree if isinstance(each, RepoFile)
                }
        return self._sizes[repo, commit]

    def _head(self, path: str) -> FileInfo:
        repo, commit, file = self._locate(path)
        if (size := self._files(repo, commit).get(file)) is None:
            raise FileNotFoundError(path)
        return object_info(path, size, commit)

    def _list(self, prefix: str, *, deep: bool = True) -> Iterator[FileInfo]:
        repo, commit, start = self._locate(prefix)
        for file, size in self._files(repo, commit).items():
            if file.startswith(start):
                yield object_info(prefix + file[len(start) :], size, commit)

    def _get(self, path: str, span: tuple[int, int] | None) -> tuple[bytes, str | None]:
        repo, commit, file = self._locate(path)
        url = hub.hf_hub_url(
            repo, file, repo_type="dataset", revision=commit, endpoint=self._api.endpoint
        )
        headers = build_hf_headers() | {"Accept-Encoding": "identity"}
        if span:
            headers["Range"] = f"bytes={span[0]}-{span[1] - 1}"
        with _translating_errors(repo):
            response = http_backoff("GET", url, headers=headers, timeout=_SECONDS)
            hf_raise_for_status(response)
        is_whole = response.status_code == 200  # A server may ignore the range.
        return response.content[slice(*span)] if span and is_whole else response.content, commit

    def _refuse(self, path: str, *_: object) -> NoReturn:
        raise UsageError(f"Cannot write {path}. Write to a folder, and send it with `hf upload`.")

    _put = _upload = _delete = copy = _refuse  # type: ignore[assignment]
