"""Packs the code that is running now for a cluster's workers.

A checkout and a pip install are packed alike, so neither setup.py nor a build tool is needed.
"""

import shutil
import tempfile
from collections.abc import Iterator
from importlib import metadata, resources
from pathlib import Path

from distlib.wheel import Wheel  # type: ignore[import-untyped, unused-ignore]
from packaging.requirements import Requirement
from packaging.version import Version

from beam_fmt.core.problems import UsageError
from beam_fmt.version import VERSION

_PACKAGES = ("beam_fmt", "transforms", "pipelines")
_EXTRAS_FOR_WORKERS = ("s3", "tokens")
_UNWANTED = shutil.ignore_patterns("__pycache__", ".*")


def build_wheel(folder: str) -> Path:
    """Writes a wheel of the three packages into `folder`, and returns its path."""
    needs = "".join(f"Requires-Dist: {pin}\n" for pin in sorted(set(_pins())))
    about = f"Metadata-Version: 2.1\nName: beam-fmt\nVersion: {VERSION}\n{needs}"
    with tempfile.TemporaryDirectory() as root:
        for package in _PACKAGES:
            source, copy = str(resources.files(package)), Path(root, package)
            shutil.copytree(source, copy, ignore=_UNWANTED, copy_function=shutil.copyfile)
        info = Path(root, f"beam_fmt-{VERSION}.dist-info")
        info.mkdir()
        (info / "METADATA").write_text(about)
        wheel = Wheel(f"{folder}/beam_fmt-{VERSION}-py3-none-any.whl")
        return Path(wheel.build({"purelib": root}, tags={"pyver": ["py3"]}))


def _pins() -> Iterator[str]:
    """Pins each dependency to its version here, since another compressor gives other bytes."""
    try:
        declared = metadata.requires("beam-fmt") or []
    except metadata.PackageNotFoundError:
        raise UsageError("beam-fmt is not installed. In its folder, run: pip install .") from None
    for need in map(Requirement, declared):
        if not need.marker or any(need.marker.evaluate({"extra": e}) for e in _EXTRAS_FOR_WORKERS):
            try:
                yield f"{need.name}=={Version(metadata.version(need.name)).public}"
            except metadata.PackageNotFoundError:
                continue
