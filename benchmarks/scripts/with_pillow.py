"""Keep the rows whose images Pillow opens and loads, in a process for each core: FILE OUT."""

import json
import multiprocessing
import sys
from pathlib import Path

from PIL import Image

source, out = map(Path, sys.argv[1:])


def checked(line: str) -> str:
    for name in json.loads(line)["images"]:
        with Image.open(source.parent / name) as image:
            image.load()
    return line


if __name__ == "__main__":
    with multiprocessing.Pool() as pool, source.open() as lines:
        (out / "rows.jsonl").write_text("".join(pool.imap(checked, lines, chunksize=64)))
