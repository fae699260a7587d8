"""Corpora whose rows each name one JPEG, on disk or on a slow loopback server."""

import io
import json
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.corpora import Corpus, Facts, Store, part

LATENCY = 0.1
_SCENES = 8


@dataclass(frozen=True)
class Photos(Corpus):
    count: int
    width: int
    has_images = True

    @property
    def name(self) -> str:
        return f"photos-{self.count}-{self.width}px"

    def make(self, folder: Path, store: Store) -> Facts:
        (folder / "images").mkdir()
        names = [f"images/{number}.jpg" for number in range(store.count_of(self.count))]
        photos = zip(names, _photos(self.width, store.seed), strict=False)
        size = sum((folder / name).write_bytes(photo) for name, photo in photos)
        return _write_rows(folder, names, size)


@dataclass(frozen=True)
class Served(Corpus):
    """Small photos that each take `LATENCY` to come. The server lasts as long as this process."""

    count: int
    has_images = True
    outlasts_a_run = False

    @property
    def name(self) -> str:
        return f"served-{self.count}"

    def make(self, folder: Path, store: Store) -> Facts:
        paths = [f"/{number}.jpg" for number in range(store.count_of(self.count))]
        server = _SlowServer(("127.0.0.1", 0), _SlowHandler)
        server.photos = dict(zip(paths, _photos(160, store.seed), strict=False))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        urls = [f"http://127.0.0.1:{server.server_port}{path}" for path in paths]
        return _write_rows(folder, urls, sum(map(len, server.photos.values())))


class _SlowServer(ThreadingHTTPServer):
    request_queue_size = 1024
    photos: dict[str, bytes]


class _SlowHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        time.sleep(LATENCY)
        photo = self.server.photos[self.path]
        self.send_response(200)
        self.send_header("Content-Type", "image/jpeg")
        self.send_header("Content-Length", str(len(photo)))
        self.end_headers()
        self.wfile.write(photo)

    def log_message(self, *_: object) -> None:
        pass


def _photos(width: int, seed: int) -> Iterator[bytes]:
    """A few scenes in turn. A comment makes each file unique, so that no cache of content helps."""
    rng = np.random.default_rng(seed)
    scenes = [_scene(width, rng) for _ in range(_SCENES)]
    for number in range(10**8):
        yield scenes[number % _SCENES].replace(b"photo 00000000", b"photo %08d" % number, 1)


def _scene(width: int, rng: np.random.Generator) -> bytes:
    """Smooth colour with grain, which takes as many bits to a pixel as a photograph."""
    height = width * 3 // 4
    colours = Image.fromarray(rng.integers(0, 256, (12, 16, 3), np.uint8)).resize((width, height))
    pixels = np.asarray(colours) + rng.normal(0, 8, (height, width, 1))
    file = io.BytesIO()
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    image.save(file, "JPEG", quality=85, comment=b"photo 00000000")
    return file.getvalue()


def _write_rows(folder: Path, references: list[str], size: int) -> Facts:
    with part(folder, 0).open("w") as file:
        for number, reference in enumerate(references):
            turns = [
                {"role": "user", "content": "<image>What does this show?"},
                {"role": "assistant", "content": f"Pattern {number}."},
            ]
            print(json.dumps({"messages": turns, "images": [reference]}), file=file)
    return Facts(len(references), size)
