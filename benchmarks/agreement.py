"""Whether two outputs hold the same rows, in any order, without parsing all of them.

Every row is counted. The rows that hold `MARK` are compared: the sample depends on content alone,
and one byte can be searched for at the speed of memory.
"""

import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import msgspec

from benchmarks.corpora import MB, count_lines
from benchmarks.measuring import Failed
from benchmarks.prose import MARK

_MARK = MARK.encode()


@dataclass
class Output:
    rows: int = 0
    sample: list[bytes] = field(default_factory=list)

    def add(self, file: IO[bytes]) -> None:
        while text := file.read(MB):
            rest = file.readline()
            self.rows += count_lines(text) + count_lines(rest)
            cut = text.rfind(b"\n") + 1
            self.sample += _marked(text, cut)
            if _MARK in (last := text[cut:] + rest):
                self.sample.append(last)

    def digests(self, columns: tuple[str, ...]) -> Counter[int]:
        """Of these columns, or of all if none is named."""
        rows = (_without_nulls(msgspec.json.decode(line)) for line in self.sample)
        chosen = ({name: row.get(name) for name in columns} or row for row in rows)
        return Counter(hash(msgspec.json.encode(row, order="sorted")) for row in chosen)


def read_output(folder: Path, as_jsonl: list[str]) -> Output:
    """`as_jsonl` is the command that reads the other containers."""
    files, output = sorted(folder.rglob("*.*")), Output()
    if all(path.suffix == ".jsonl" for path in files):
        for path in files:
            with path.open("rb") as file:
                output.add(file)
        return output
    with subprocess.Popen([*as_jsonl, *files], stdout=subprocess.PIPE) as reader:
        output.add(reader.stdout)
    if reader.returncode:
        raise Failed("DuckDB cannot read the output")
    return output


def compare(ours: Output, theirs: Output, columns: tuple[str, ...], *, on_slice: bool) -> None:
    own, other = ours.digests(columns), theirs.digests(columns)
    if unknown := (other - own).total():
        raise Failed(f"{unknown} of its {other.total()} sampled rows are not among ours")
    if not on_slice and (ours.rows != theirs.rows or own != other):
        raise Failed(
            f"it wrote {theirs.rows:,} rows ({other.total()} sampled), "
            f"and we {ours.rows:,} ({own.total()})"
        )


def _marked(text: bytes, stop: int) -> Iterator[bytes]:
    end = 0
    while (at := text.find(_MARK, end, stop)) >= 0:
        end = text.index(b"\n", at)
        yield text[text.rfind(b"\n", 0, at) + 1 : end]


def _without_nulls(value: Any) -> Any:
    """A tool with a fixed schema writes null where a row has no such column."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [*map(_without_nulls, value)] if isinstance(value, list) else value
