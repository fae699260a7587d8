"""Count the requests that a conversion makes for each GB, against a Cloud Storage emulator.

    python benchmarks/bucket_requests.py [--megabytes 1000]

The emulator runs in this process, on loopback, and keeps everything in memory: allow about four
times the input. The writes include one renewal of the lock every few seconds.
"""

import argparse
import json
import logging
import os
import random
import socket
from collections import Counter

from gcp_storage_emulator.server import create_server

import pipelines
from beam_fmt.storage import store_for

BUCKET = "gs://benchmark"
CASES = {"convert": {}, "convert --dedupe exact": {"dedupe": "exact"}}
KINDS = ("read", "stat", "list", "write", "copy", "delete")


class Requests(logging.Handler):
    """Counts the lines of the emulator's access log."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage().startswith('"'):
            self.counts[kind_of(*record.getMessage()[1:].split()[:2])] += 1


def kind_of(method: str, url: str) -> str:
    path = url.partition("?")[0]
    if method == "GET":
        return "read" if "alt=media" in url else "list" if path.endswith("/o") else "stat"
    return "delete" if method == "DELETE" else "copy" if "/rewriteTo/" in path else "write"


def write_corpus(path: str, size: int) -> None:
    """Chat rows of about 2 KB. Every tenth repeats the one before it."""
    words = random.Random(0)
    answers = [" ".join(words.choices(["data", "model", "row", "the"], k=400)) for _ in range(99)]
    with store_for(path).create(path) as file:
        number = 0
        while file.tell() < size:
            same_as = number - (number % 10 == 9)
            row = {"instruction": f"Question {same_as}", "output": answers[same_as % 99]}
            file.write(f"{json.dumps(row)}\n".encode())
            number += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=1000)
    size = parser.parse_args().megabytes * 10**6
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    os.environ["STORAGE_EMULATOR_HOST"] = f"http://127.0.0.1:{port}"
    requests, log = Requests(), logging.getLogger("gcp_storage_emulator.server")
    log.setLevel(logging.INFO)
    log.addHandler(requests)
    log.propagate = False
    with create_server("127.0.0.1", port, in_memory=True, default_bucket="benchmark"):
        write_corpus(f"{BUCKET}/in.jsonl", size)
        print(f"| Requests for each GB, from {size / 1e9:g} GB | {' | '.join(KINDS)} | all |")
        print("|---" * (len(KINDS) + 2) + "|")
        for name, options in CASES.items():
            requests.counts.clear()
            pipelines.convert(f"{BUCKET}/in.jsonl", "messages", f"{BUCKET}/out", **options)
            counts = [*(requests.counts[kind] for kind in KINDS), requests.counts.total()]
            print(f"| {name} | {' | '.join(f'{n * 1e9 / size:.0f}' for n in counts)} |", flush=True)
            store_for(BUCKET).delete_folder(f"{BUCKET}/out")


if __name__ == "__main__":
    main()
