"""The peers' own environment. With pandas beside it, Beam would take longer to import."""

import subprocess
import venv
from pathlib import Path

_REQUIREMENTS = Path(__file__).with_name("requirements.txt")
_TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"


def programs(work: Path) -> Path:
    """The environment's `bin`, installed if it is missing or the pins have changed."""
    home = work / "peers"
    installed = home / _REQUIREMENTS.name
    if not installed.exists() or installed.read_text() != _REQUIREMENTS.read_text():
        venv.create(home, clear=True, with_pip=True)
        subprocess.run([home / "bin/pip", "install", "-q", "-r", _REQUIREMENTS], check=True)
        installed.write_text(_REQUIREMENTS.read_text())
    return home / "bin"


def tokenizer(work: Path) -> Path:
    """A folder, so that no timed command goes to the network."""
    folder = work / "tokenizer"
    files = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")
    if not all((folder / name).exists() for name in files):
        command = [programs(work) / "hf", "download", _TOKENIZER, *files, "--local-dir", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return folder
