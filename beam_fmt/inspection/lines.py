"""Finds the row that an error's `file` and `line` name."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate

from beam_fmt.containers import Chunk, DamagedInput, FilePart, ReadOptions, read_part, split_file
from beam_fmt.containers.cuts import first_cut
from beam_fmt.containers.sniffing import packaging_of
from beam_fmt.core.batch import Batch
from beam_fmt.core.positions import Span
from beam_fmt.core.problems import UsageError
from beam_fmt.inputs.files import find_files
from beam_fmt.inputs.reader import as_batch
from beam_fmt.storage import FileInfo, store_for

_STEP = 2 * 2**20
_MOST_ON_A_LINE = 5


def row_groups(file: FileInfo) -> list[int]:
    """Counts the rows in each group of a Parquet file. Gives nothing for any other file."""
    with store_for(file.path).open(file.path, file.version) as stream:
        if packaging_of(stream.read(512)) != "parquet":
            return []
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            metadata = pq.read_metadata(stream)
        except (pa.ArrowException, OSError):  # Reading its rows names the damage.
            return []
    return [metadata.row_group(at).num_rows for at in range(metadata.num_row_groups)]


def one_file(inputs: tuple[str, ...]) -> tuple[FileInfo, str]:
    """Gives the one input file and its name in errors, which may be `a.zip!b.jsonl`."""
    name = inputs[0]
    for end in (len(name), *(at for at, letter in enumerate(name) if letter == "!")):
        if len(inputs) == 1 and (file := store_for(name).stat(name[:end])):
            return file, file.path + name[end:]
    files = [file for each in find_files(inputs) for file in each]
    if len(files) > 1:
        raise UsageError(f"--line needs one file, not {len(files):,}. Name the error's `file`.")
    return files[0], files[0].path


def rows_on_line(file: FileInfo, name: str, line: int, options: ReadOptions) -> list[Batch]:
    """Gives the rows that start on a line, usually one. Each is a batch of its own."""
    part, before = _skip_to(file, line, options)
    found: list[Batch] = []
    wanted, previous = line - before, 0
    try:
        for chunk in _chunks_of(part, name, options):
            first, after = bisect_left(chunk.lines, wanted), bisect_right(chunk.lines, wanted)
            for at in range(first, after)[: _MOST_ON_A_LINE - len(found)]:
                alone = Chunk(name, [chunk.rows[at]], [line], line, [chunk.originals[at]], 0)
                found.append(
                    as_batch(alone, Span(name, 0, 0, False, is_converted=file.is_converted))
                )
            previous = before + chunk.lines[first - 1] if first else previous
            if after < len(chunk.lines) or len(found) == _MOST_ON_A_LINE:
                break
    except DamagedInput as damage:
        if not found:
            raise UsageError(f"{name} cannot be read as far as line {line}: {damage}") from None
    if not found:
        advice = f"Try --line {previous}, the row before it" if previous else "Check the number"
        raise UsageError(f"No row starts on line {line} of {name}. {advice}.")
    return found


def _chunks_of(part: FilePart, name: str, options: ReadOptions) -> Iterator[Chunk]:
    for chunk in read_part(part, options):
        if chunk.file == name:
            yield chunk
        elif name == part.file.path:
            raise UsageError(f"{name} is an archive. Name a member, such as {chunk.file!r}.")


def _skip_to(file: FileInfo, line: int, options: ReadOptions) -> tuple[FilePart, int]:
    """Gives the rest of the file from shortly before the line, and the count of lines skipped."""
    if groups := row_groups(file):
        group = sum(end < line for end in accumulate(groups[:-1]))
        return FilePart(file, file.size, group, len(groups)), sum(groups[:group])
    parts = split_file(file, _STEP, options)
    if parts[0].end is None:
        return parts[0], 0
    start = before = 0
    with store_for(file.path).open(file.path, file.version) as stream:
        for part in parts[1:]:
            cut = first_cut(stream, part.start, file.size) if part.start > start else start
            stream.seek(start)
            sizes = (min(_STEP, cut - at) for at in range(start, cut, _STEP))
            lines = sum(stream.read(size).count(b"\n") for size in sizes)
            if before + lines >= line or cut == file.size:
                break
            start, before = cut, before + lines
    return FilePart(file, file.size - start, start, file.size), before
