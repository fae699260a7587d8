"""Finds a tokenizer's files: in a folder, or on the Hugging Face Hub."""

import contextlib
import importlib.util
import json
import os
import re
from dataclasses import dataclass
from typing import Any

from beam_fmt.core.problems import UsageError
from beam_fmt.storage import is_remote, store_for

VOCABULARY = "tokenizer.json"
CONFIG = "tokenizer_config.json"
MODEL_CONFIG = "config.json"
SPECIAL_TOKENS = "special_tokens_map.json"
PROCESSOR_TEMPLATE = "chat_template.json"
TEMPLATE_FILES = {
    "default": "chat_template.jinja",
    "tool_use": "additional_chat_templates/tool_use.jinja",
}

_OWN_FILES = (VOCABULARY, CONFIG, SPECIAL_TOKENS, PROCESSOR_TEMPLATE, *TEMPLATE_FILES.values())
_FILES = (*_OWN_FILES, MODEL_CONFIG)
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


@dataclass(frozen=True)
class TokenizerSource:
    """Names the folder that holds a tokenizer's files, which may be a download from the Hub."""

    name: str
    """The name or path as the user gave it. Messages show this, and never `folder`."""
    folder: str
    version: str
    """The commit on the Hub, or the versions of a folder's files."""
    on_hub: bool = False

    def read(self, file: str) -> bytes | None:
        """Reads a file, if it exists. A worker with no copy of a Hub model fetches the commit."""
        is_absent = self.on_hub and not os.path.isdir(self.folder)
        path = f"{_download(self.name, self.version) if is_absent else self.folder}/{file}"
        store = store_for(path)
        try:
            return store.read(path) if store.stat(path) else None
        except OSError as error:
            fault = f"its {file} cannot be read ({error.strerror}). Check that file"
            raise self.unusable(fault) from None

    def settings(self, file: str) -> dict[str, Any]:
        """Reads a JSON file of settings. They are empty if there is no such file."""
        try:
            settings = json.loads(self.read(file) or "{}")
        except ValueError:
            settings = None
        if not isinstance(settings, dict):
            raise self.unusable(f"its {file} is not a JSON object. Download it again")
        return settings

    def unusable(self, fault: str) -> UsageError:
        """Makes the error that says why this tokenizer cannot be used."""
        return UsageError(f"--tokenizer {self.name}: {' '.join(fault.split())}.")


def find_source(name: str) -> TokenizerSource:
    """Finds the files that --tokenizer names, and downloads them if they are on the Hub."""
    if not all(map(importlib.util.find_spec, ("tokenizers", "huggingface_hub"))):
        raise UsageError("--tokenizer needs the tokens extra. Run: pip install 'beam-fmt[tokens]'")
    folder = name.rstrip("/")
    if os.path.basename(folder) in _FILES:
        folder = os.path.dirname(folder) or "."
    if is_remote(folder) or os.path.isdir(folder):
        files = [store_for(folder).stat(f"{folder}/{file}") for file in _FILES]
        folder = folder if is_remote(folder) else os.path.abspath(folder)
        version = " ".join(file.version if file else "-" for file in files)
        return TokenizerSource(name, folder, version)
    # A mistyped path is not sent to the Hub as a name.
    if not _HUB_NAME.fullmatch(name) or os.path.exists(name):
        raise UsageError(f"No folder found at {name}. Check the path given to --tokenizer.")
    folder = _download(name)
    return TokenizerSource(name, folder, os.path.basename(folder), on_hub=True)


def _download(name: str, commit: str | None = None) -> str:
    import huggingface_hub as hub
    from huggingface_hub.errors import EntryNotFoundError, GatedRepoError, RepositoryNotFoundError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    try:
        folder = str(hub.snapshot_download(name, revision=commit, allow_patterns=[*_OWN_FILES]))
        # On its own, so that an offline cache which holds only the tokenizer will do.
        with contextlib.suppress(EntryNotFoundError):
            hub.hf_hub_download(name, MODEL_CONFIG, revision=os.path.basename(folder))
        return folder
    except GatedRepoError:
        fault = "the model is gated. Accept its terms on its page, and set HF_TOKEN"
    except RepositoryNotFoundError:
        fault = "no such folder or public model. Check the name, or set HF_TOKEN"
    except Exception as error:  # Each version of the client has its own errors for the network.
        fault = (
            f"no such folder, and the Hub did not give it ({type(error).__name__}). Check the name"
            " and the connection, or name a folder that has tokenizer.json"
        )
    raise UsageError(f"--tokenizer {name}: {fault}.")
