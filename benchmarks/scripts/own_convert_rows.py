"""`beam_fmt.convert_rows` from lines to dicts, which are written out again: FILE OUT."""

import sys

import msgspec

import beam_fmt

source, out = sys.argv[1:]
with open(source, "rb") as lines, open(f"{out}/rows.jsonl", "wb") as file:
    for row in beam_fmt.convert_rows(lines, "messages"):
        file.write(msgspec.json.encode(row) + b"\n")
