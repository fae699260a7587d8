"""Images and rows for the tests."""

import base64
import io
import random
from pathlib import Path

from PIL import Image


def picture(kind="PNG", size=(48, 32), mode="RGB", seed=0, **settings):
    noise = Image.frombytes("RGB", size, random.Random(seed).randbytes(3 * size[0] * size[1]))
    file = io.BytesIO()
    noise.convert(mode).save(file, kind, **settings)
    return file.getvalue()


def save(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return str(path)


def row(*references, kind="image", text="What is it?", **columns):
    turns = [
        {"role": "user", "content": f"<{kind}>" * len(references) + text},
        {"role": "assistant", "content": "Noise."},
    ]
    return {"messages": turns, f"{kind}s": list(references), **columns}


def data_url(content, mime="image/png"):
    return f"data:{mime};base64,{base64.b64encode(content).decode()}"


def content_of(url):
    return base64.b64decode(url.partition(",")[2], validate=True)


def opened(url):
    return Image.open(io.BytesIO(content_of(url)))


def openai_url(written):
    return written["messages"][0]["content"][0]["image_url"]["url"]
