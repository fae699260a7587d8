"""Fetch and load each row's images one by one, over a connection that is kept open: FILE OUT."""

import functools
import http.client
import io
import json
import sys
from urllib.parse import urlsplit

from PIL import Image

source, out = sys.argv[1:]
connection_to = functools.cache(http.client.HTTPConnection)
with open(source) as lines, open(f"{out}/rows.jsonl", "w") as file:
    for line in lines:
        for url in map(urlsplit, json.loads(line)["images"]):
            connection = connection_to(url.netloc)
            connection.request("GET", url.path)
            Image.open(io.BytesIO(connection.getresponse().read())).load()
        file.write(line)
