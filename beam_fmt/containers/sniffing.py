"""Tells what a file is from its first bytes, never from its name."""

import re
from collections.abc import Callable, Iterable
from typing import Literal

from beam_fmt.containers.brackets import STRING, match_end
from beam_fmt.containers.buffer import BOM
from beam_fmt.containers.chunk import DamagedInput, UnsupportedInput
from beam_fmt.containers.compression import compression_of
from beam_fmt.containers.json_lines import LIST_OF_TURNS

HEAD_SIZE = 256 * 1024

Packaging = Literal["compressed", "zip", "tar", "parquet", "arrow", "text"]
Syntax = Literal["lines", "array", "wrapped", "table"]

WORKBOOK = "an office document, but no .xlsx workbook. Save the sheet as .xlsx or CSV UTF-8."
_UNPACK = "which cannot be read. Unpack it first."
_FAILED_DOWNLOADS = {
    rb"version https://git-lfs": "a Git LFS pointer, not the data. Run `git lfs pull`.",
    rb"/annex/objects/": "a git-annex pointer, not the data. Run `git annex get`.",
    rb"(?i:<!--|(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body|meta|script|div)\b)": (
        "a saved web page, not the data. Download the raw file instead."
    ),
    rb"<\?xml": "XML, perhaps a server's error page. Download it again, or save it as JSONL.",
}
_NOT_DATA = {
    **_FAILED_DOWNLOADS,
    rb"\xd0\xcf\x11\xe0": WORKBOOK,
    rb"%PDF-": "a PDF document. Leave it out.",
    rb"7z\xbc\xaf": f"a 7z archive, {_UNPACK}",
    rb"Rar!\x1a": f"a RAR archive, {_UNPACK}",
    rb"\x04\x22\x4d\x18": f"LZ4 data, {_UNPACK}",
    rb"\xff\x06\x00\x00sNaPpY": f"Snappy data, {_UNPACK}",
    rb"ORC[\x00-\x1f]": "an ORC file. Save it as Parquet or JSONL.",
    rb"\x93NUMPY|\x89HDF": "a NumPy or HDF5 file. Save it as Parquet or JSONL.",
    rb"SQLite format 3": "an SQLite database. Export the table as CSV or JSONL.",
    rb"Obj\x01": "an Avro file. Save it as Parquet or JSONL.",
    rb"\x80[\x02-\x05]": "a Python pickle. Save it as Parquet or JSONL.",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....(?:WEBP|WAVE)": "an image or audio. Leave it out.",
    rb"(?:[^\x00]\x00){4}": "UTF-16 with no byte-order mark. Pass --encoding utf-16-le.",
    rb"(?:\x00[^\x00]){4}": "UTF-16 with no byte-order mark. Pass --encoding utf-16-be.",
}
_ANY_NOT_DATA = re.compile(b"|".join(b"(%s)" % pattern for pattern in _NOT_DATA))

_LEADING = re.compile(rb"(?:\s++|%s)*+" % BOM)
_ARRAY = re.compile(rb'\[\s*(?:[{\[\]"]|(?:-?\d[\d.eE+-]*|null|true|false|NaN)\s*[,\]]|\Z)')
_SCALAR_LINE = re.compile(rb"(?:null|true|false|-?[\d.]+)\s*(?:\n|\Z)")
_OBJECT_LINE = re.compile(rb'\n[ \t]*\{\s*"[^"\n]+"\s*:')
_REMARKS_THEN_JSON = re.compile(rb"(?:(?:```|//|#)[^\n]*\n\s*)++[{\[]")
_LINE_THEN_OBJECT = re.compile(rb"[^\n]*[^\s,\[][ \t\r]*\n\s*\{")
_LIST_OF_VALUES = re.compile(rb'\[\s*["\d\[]')
_NEXT_LIST = re.compile(rb"\]\s*\n\[")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19]")
_FRAME = re.compile(
    rb'\{\s*(?:"0"\s*:\s*\{|"columns"\s*:\s*\[[^\]]*\]\s*,\s*"(?:index|data)"'
    rb'|%s\s*:\s*\{\s*"\d+"\s*:)' % STRING
)
_TOKEN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)(\s*:\s*)?|[{}\[\]]')
_LIST_OF_OBJECTS = re.compile(rb"\[\s*\{")
_WRAPPER_KEY = re.compile(
    rb'"(?:data|dataset|rows|records|items|examples|samples|instances|entries|results'
    rb'|train|test|validation|valid|val|dev|eval)"'
)
_DESCRIPTIVE_KEY = re.compile(
    rb'"(?:features|fields|columns|authors|creators|contributors|licen[sc]es|citations|tags)"'
)
_NESTED_OBJECTS = re.compile(rb"\[[\s\[]*+\{")
_ROW_KEY = re.compile(
    rb'"(?:messages|conversations?|instruction|prompt|question|query|problem|text|input|output)"'
)


def packaging_of(head: bytes) -> Packaging:
    """Names the outermost layer of a file, from its first bytes."""
    if compression_of(head):
        return "compressed"
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    if head[257:263] == b"ustar\0" or head[257:265] == b"ustar  \0":
        return "tar"
    if head.startswith((b"ARROW1\0\0", b"\xff\xff\xff\xff")):
        return "arrow"
    return "parquet" if re.match(rb"PAR[1E](?![\w ,;])", head) else "text"


def head_for_syntax(peek: Callable[[int], bytes], limit: int) -> bytes:
    """Gives enough of a text's first bytes for `syntax_of`. `peek` gives as many as it is asked.

    An object that opens with a long list may be a row or a wrapper, and only its later keys tell.
    """
    size = HEAD_SIZE
    while len(head := peek(size)) == size < limit and _may_wrap_later_rows(head):
        size = min(8 * size, limit)
    return head


def _may_wrap_later_rows(head: bytes) -> bool:
    text = head[match_end(_LEADING, head) :]
    if not text.startswith(b"{") or b"}\n{" in text:
        return False
    members = members_of_only_object(text)
    if any(_ROW_KEY.fullmatch(key) or _holds_rows(key, text, at) for key, at in members.items()):
        return False
    return any(_LIST_OF_OBJECTS.match(text, at) for at in members.values())


def _holds_rows(key: bytes, text: bytes, start: int) -> bool:
    objects = _LIST_OF_OBJECTS.match(text, start) and not LIST_OF_TURNS.match(text, start)
    return bool(objects and _WRAPPER_KEY.fullmatch(key))


def syntax_of(head: bytes) -> tuple[Syntax, int]:
    """Tells how UTF-8 text holds its rows and where a wrapped array starts, or refuses it."""
    leading = match_end(_LEADING, head)
    text = head[leading:]
    if known := _ANY_NOT_DATA.match(text):
        pattern, what = list(_NOT_DATA.items())[(known.lastindex or 1) - 1]
        error = DamagedInput if pattern in _FAILED_DOWNLOADS else UnsupportedInput
        raise error(f"this is {what}")
    if text.startswith(b"{"):
        start = _wrapped_array(text)
        return ("wrapped", leading + start) if start else ("lines", 0)
    if _ARRAY.match(text):
        no_rows = LIST_OF_TURNS.match(text) or _LIST_OF_VALUES.match(text)
        list_on_each_line = no_rows and _NEXT_LIST.search(text)
        return ("lines" if list_on_each_line or _LINE_THEN_OBJECT.match(text) else "array"), 0
    if not text or _is_lines_with_odd_start(text):
        return "lines", 0
    if _is_binary(text[:4096]):
        raise UnsupportedInput(
            "this is binary data of no known kind. Leave it out, or save it as JSONL or Parquet."
        )
    return "table", 0


def _is_lines_with_odd_start(text: bytes) -> bool:
    if _SCALAR_LINE.match(text) or _REMARKS_THEN_JSON.match(text) or text.startswith(b"\x1e{"):
        return True
    # An unquoted TSV may have JSON in its first column.
    return bool(_OBJECT_LINE.search(text)) and b"\t" not in text.partition(b"\n")[0]


def _is_binary(sample: bytes) -> bool:
    return len(_CONTROL.findall(sample)) > len(sample) // 50


def _wrapped_array(text: bytes) -> int:
    """Finds where the rows start, if the file is one object such as `{"data": [...]}`."""
    if b"}\n{" in text or not (_FRAME.match(text) or _WRAPPER_KEY.search(text)):
        return 0
    members = members_of_only_object(text)
    by_column = members and all(text.startswith(b"{", start) for start in members.values())
    if _FRAME.match(text) and (by_column or b'"columns"' in members):
        raise UnsupportedInput(
            "this is a data frame saved by column or by index. "
            'Save it with to_json(orient="records", lines=True).'
        )
    if any(map(_ROW_KEY.fullmatch, members)):
        return 0
    for key, start in members.items():
        if _holds_rows(key, text, start):
            refuse_shared(members)
            refuse_other_rows(text, start)
            return start
    return 0


def refuse_other_rows(text: bytes, end: int) -> None:
    """Refuses a list of objects before `end`, in text that stands beside a wrapped array."""
    for token in _TOKEN.finditer(text, 0, end):
        is_list = token[2] and _NESTED_OBJECTS.match(text, token.end(), end)
        if is_list and not _DESCRIPTIVE_KEY.fullmatch(token[1]):
            raise UnsupportedInput(
                "the file is one JSON object with several lists of rows. "
                "Save each list as a file of its own."
            )


def refuse_shared(keys: Iterable[bytes]) -> None:
    """Refuses a prompt or tools beside a wrapped array. `keys` are still in their quotes."""
    if shared := {b'"system"', b'"system_prompt"', b'"tools"'}.intersection(keys):
        raise UnsupportedInput(
            f"{min(shared).decode()} stands beside the rows, and they would lose it. "
            "Move it into each row, or remove it and give the prompt with --system."
        )


def members_of_only_object(text: bytes) -> dict[bytes, int]:
    """Finds where each key's value starts. Gives nothing if another value follows the object."""
    members: dict[bytes, int] = {}
    depth = 0
    for token in _TOKEN.finditer(text):
        if not token[1]:
            depth += 1 if token[0] in b"{[" else -1
            if depth == 0:
                return {} if text[token.end() :].strip() else members
        elif depth == 1 and token[2] and token.end() < len(text):
            members[token[1]] = token.end()
    return members
