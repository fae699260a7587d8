"""Running one line: each contender in turn, on a warm cache, with its output checked."""

import contextlib
import json
import mmap
import os
import shlex
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import psutil

from benchmarks import agreement, peers
from benchmarks.agreement import Output
from benchmarks.contenders import COPY, Contender
from benchmarks.corpora import MB, Corpus, Made, Recut, Store
from benchmarks.lines import Line
from benchmarks.measuring import Failed, Usage, measure
from benchmarks.results import Result, Run

_SCRIPTS = Path(__file__).with_name("scripts")
_ROOM_FOR_OUTPUT = 3
"""Times the input: the spill, the shards, and some to spare."""
_QUICK_SECONDS, _QUICK_REPEATS = 4, 3
"""Short runs vary most. Those shown as a time, and those that many lines rest on, are repeated."""


class Bench:
    def __init__(self, work: Path, store: Store, repeat: int) -> None:
        self._work, self._store, self._repeat = work, store, repeat
        self._scratch = work / "scratch"
        self._peers = peers.programs(work)
        self._known: dict[tuple[str, Corpus], Run] = {}

    def prepare(self, line: Line) -> None:
        for contender in (line.ours, *line.others):
            self._command(contender, self._store.get(_corpus_of(contender, line)))

    def run(self, line: Line, result: Result) -> None:
        """Adds to `result` the runs that finish, and a fault for each thing that goes wrong."""
        limit = () if line.by_time or line.corpus.has_images else (COPY,)
        contenders = (line.ours, *line.others, *limit)
        rivals = [each for each in contenders if each.role not in ("reference", "limit")]
        # Rivals take turns, since a machine's speed drifts. The last round's outputs are checked.
        earlier: list[list[Usage]] = [[] for _ in contenders]
        with contextlib.suppress(Exception):  # It will fail again, and be reported then.
            for contender, usages in [*zip(contenders, earlier, strict=True)] * (self._repeat - 1):
                if contender in rivals:
                    made = self._store.get(_corpus_of(contender, line))
                    usages.append(self._once(self._command(contender, made), made))
        ours = None
        for contender, usages in zip(contenders, earlier, strict=True):
            try:
                if contender not in rivals:
                    result.runs.append(self._shared(contender, line))
                    continue
                run = self._time(contender, line, usages, steady=line.by_time)
                result.runs.append(run)
                output = self._checked_output(contender, line, run, ours)
                ours = output if contender is line.ours else ours
            except Exception as error:
                cause = error if isinstance(error, Failed) else repr(error)
                result.faults.append(f"{contender.name}: {cause}")
                if not result.ours:
                    break
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _shared(self, contender: Contender, line: Line) -> Run:
        """Measured once for all the lines that need it."""
        key = contender.command, _corpus_of(contender, line)
        if key not in self._known:
            self._time(contender, line, [], steady=contender.role == "reference")
        return replace(self._known[key], name=contender.name, role=contender.role)

    def _time(self, contender: Contender, line: Line, usages: list[Usage], *, steady: bool) -> Run:
        """The run of median time, with the highest memory of all."""
        corpus = _corpus_of(contender, line)
        made = self._store.get(corpus)
        command = self._command(contender, made)
        usages += [self._once(command, made) for _ in range(self._repeat - len(usages))]
        if steady and usages[0].seconds < _QUICK_SECONDS:
            usages += [self._once(command, made) for _ in range(_QUICK_REPEATS - self._repeat)]
        median = sorted(usages, key=lambda usage: usage.seconds)[len(usages) // 2]
        run = self._known[contender.command, corpus] = Run(
            contender.name,
            contender.role,
            median.seconds,
            median.cpu_seconds,
            max(usage.memory for usage in usages),
            made.size if contender is COPY else made.facts.size,
            made.facts.rows,
            on_slice=contender.role == "peer" and corpus != line.corpus,
        )
        return run

    def _once(self, command: list[str], made: Made) -> Usage:
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir()
        if any("out/data" in word for word in command):
            (self._scratch / "out/data").mkdir(parents=True)
        self._store.make_room(_ROOM_FOR_OUTPUT * made.facts.size, keep=made)
        _warm(made.folder)
        os.sync()
        _touch_memory(self._scratch, min(made.facts.size * 2, psutil.virtual_memory().free // 3))
        return measure(command, self._scratch)

    def _command(self, contender: Contender, made: Made) -> list[str]:
        values = {
            "beam_fmt": Path(sys.executable).with_name("beam-fmt"),
            "python": sys.executable,
            "peers": self._peers,
            "scripts": _SCRIPTS,
            "cores": os.cpu_count(),
            "folder": made.folder,
            "file": made.files[0],
            "columns": json.dumps(made.facts.columns),
            "out": self._scratch / "out",
            "tokenizer": "{tokenizer}" in contender.command and peers.tokenizer(self._work),
        }
        return [word.format_map(values) for word in shlex.split(contender.command)]

    def _checked_output(
        self, contender: Contender, line: Line, run: Run, ours: Output | None
    ) -> Output | None:
        if not contender.writes:
            return None
        as_jsonl = [self._peers / "python", _SCRIPTS / "as_jsonl.py"]
        output = agreement.read_output(self._scratch / "out/data", as_jsonl)
        facts = self._store.get(_corpus_of(contender, line)).facts
        expected = {"rows": facts.rows, "distinct": facts.distinct, "some": None}[line.writes]
        if not output.rows or expected not in (None, output.rows):
            raise Failed(f"it wrote {output.rows:,} rows, not {expected or 'some'}")
        if ours and contender.compared is not None:
            agreement.compare(ours, output, contender.compared, on_slice=run.on_slice)
        return output


def _corpus_of(contender: Contender, line: Line) -> Corpus:
    if contender.slice:
        return Recut(line.corpus, contender.slice, contender.files)
    return contender.corpus or line.corpus


def _touch_memory(folder: Path, size: int) -> None:
    """Uses memory once, as a process's own and as the page cache, which draw on different pages.

    A virtual machine gives idle memory back to its host, and the next to need it pays dearly.
    """
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANON | mmap.MAP_POPULATE
    with mmap.mmap(-1, size + mmap.PAGESIZE, flags), tempfile.TemporaryFile(dir=folder) as file:
        file.writelines([bytes(MB)] * (size // MB))


def _warm(folder: Path) -> None:
    buffer = bytearray(MB)
    for path in folder.rglob("*.*"):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
