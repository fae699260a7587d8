"""Storage fails, and runners repeat tasks: the output is whole, or does not look finished."""

import contextlib
import errno
import functools
import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import pipelines
from beam_fmt.core.problems import UsageError
from beam_fmt.engine import passes, pool, staging
from beam_fmt.engine.commit import commit
from beam_fmt.storage import InputChanged, LocalStore
from pipelines.runners.local import Local
from tests.storage.outputs import BROKEN, assembled, data, litter, put, rows, visible

_PRIMITIVES = "stat walk open create copy flush delete delete_folder prune lock".split()  # noqa: SIM905


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put("old.jsonl", [*rows(4, "old"), BROKEN])
    put("new.jsonl", [*rows(11), BROKEN])


def convert(source="new.jsonl", out="out", **options):
    options = {"workers": 1, "block_size": 400, "shards": 2, "overwrite": True, **options}
    return pipelines.convert(source, "messages", out, **options)


def stable(folder):
    return {name: text for name, text in visible(folder).items() if "report" not in name}


@contextlib.contextmanager
def failing(when):
    """Calls to the store fail if `when(number, name, last argument)`. Gives those that did."""
    numbers, failed = itertools.count(), []

    def guarded(name, method):
        def call(store, *arguments, **keywords):
            if when(next(numbers), name, arguments[-1]):
                failed.append(name)
                raise OSError(errno.EIO, "Injected")
            return method(store, *arguments, **keywords)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in _PRIMITIVES:
            patch.setattr(LocalStore, name, guarded(name, getattr(LocalStore, name)))
        yield failed


@pytest.mark.parametrize("lasts", [1, 10**6], ids=["one call", "every call from then on"])
def test_a_failure_at_each_storage_call(lasts, monkeypatch):
    def run(_runner, job, blocks, _progress):
        commit(job, assembled(job, blocks))

    monkeypatch.setattr(Local, "run", run)  # Building a graph would take most of the time.
    convert("old.jsonl", "before/out")
    convert(out="after/out")
    old, new = stable("before/out"), stable("after/out")
    for first in itertools.count():
        shutil.rmtree("out", ignore_errors=True)
        shutil.copytree("before/out", "out")
        report = None
        with (
            failing(lambda number, *_, first=first: first <= number < first + lasts) as failed,
            contextlib.suppress(OSError),
        ):
            report = convert()
        if not failed:
            break
        left = stable("out")
        if report or Path("out/report.json").exists():
            assert left in ([new] if report else [old, new]), first
        else:
            assert left.items() <= old.items() or left.items() <= new.items(), first
        convert()
        assert (stable("out"), litter("out")) == (new, []), first
    assert first > 50


def test_an_output_whose_commit_broke_off_is_no_input_and_needs_no_overwrite():
    with (
        failing(lambda _, name, path: name == "copy" and "00001-of" in path),
        pytest.raises(OSError),
    ):
        convert(overwrite=False)
    assert len(data("out")) == 1
    for source in ("out", *Path("out/data").iterdir()):
        with pytest.raises(UsageError, match="never finished"):
            convert(source, "next")
    assert convert(overwrite=False)["counts"]["kept"] == 11


@pytest.fixture
def tasks(monkeypatch):
    """Runs each task as a cluster does, but three times, two of them at once. Gives the calls."""
    calls = []

    def repeated(_pool, task, *arguments, **_):
        calls.append(lambda: staging.attempt(task, *arguments))
        with ThreadPoolExecutor(2) as threads:
            attempts = [threads.submit(calls[-1]) for _ in range(3)]
        return [attempt.result() for attempt in attempts][-1]

    monkeypatch.setattr(pool.Pool, "run", repeated)
    return calls


@pytest.mark.parametrize("options", [{"shards": None}, {"dedupe": "exact", "container": "parquet"}])
def test_every_task_repeated_at_once_and_after_the_commit(request, options):
    expected = convert(["new.jsonl"] * 2, "once/out", **options)
    calls = request.getfixturevalue("tasks")
    assert convert(["new.jsonl"] * 2, **options)["counts"] == expected["counts"]
    assert stable("out") == stable("once/out")
    before = visible("out")
    for call in (*calls, *reversed(calls)):
        call()
        assert (visible("out"), litter("out")) == (before, [])


def test_a_late_commit_leaves_a_newer_output_alone(tasks):
    convert("old.jsonl")
    late_commit = tasks[-1]
    convert()
    before = visible("out")
    with pytest.raises(UsageError, match="removed or changed"):
        late_commit()
    assert (visible("out"), litter("out")) == (before, [])


def test_beam_replays_every_bundle():
    convert(out="once/out")
    convert(beam_args=["--direct_runner_bundle_repeat=1"])
    assert (stable("out"), litter("out")) == (stable("once/out"), [])


@pytest.fixture
def redone(monkeypatch):
    """Breaks a run off after its first block. Gives the blocks that are worked on from then on."""
    with (
        failing(lambda _, name, path: name == "create" and path.endswith("/1.done")),
        pytest.raises(OSError),
    ):
        convert()
    blocks, run_pass = [], passes.Pass
    monkeypatch.setattr(passes, "Pass", lambda *given: blocks.append(given[2]) or run_pass(*given))
    return blocks


def test_a_rerun_resumes_from_the_finished_blocks(redone):
    convert()
    assert redone == [1]
    convert(out="once/out")
    assert (stable("out"), litter("out")) == (stable("once/out"), [])


def test_a_block_that_a_power_cut_emptied_is_done_again(redone):
    (spill,) = Path("out").rglob("0.jsonl")
    spill.write_bytes(b"")
    convert()
    assert sorted(redone) == [0, 1]


def test_an_edit_that_keeps_size_and_date_is_not_resumed_from(redone):
    status = os.stat("new.jsonl")
    Path("new.jsonl").write_text(Path("new.jsonl").read_text().replace("answer 0", "edited 0"))
    os.utime("new.jsonl", ns=(status.st_atime_ns, status.st_mtime_ns))
    convert()
    assert b"edited 0" in b"".join(data("out").values())
    assert not litter("out")


def test_other_settings_are_not_resumed_from(redone):
    pipelines.convert("new.jsonl", "sharegpt", "out", workers=1, block_size=400, shards=2)
    assert sorted(redone) == [0, 1]
    assert not litter("out")


@pytest.mark.parametrize(("word", "blocks"), [("first", [1]), ("other", [0, 1])])
def test_only_the_same_code_is_resumed_from(monkeypatch, word, blocks):
    code = "def fix(record):\n    record.columns['by'] = {!r}\n    return record\n"
    Path("own.py").write_text(code.format("first"))
    with (
        failing(lambda _, name, path: name == "create" and path.endswith("/1.done")),
        pytest.raises(OSError),
    ):
        convert(apply="own.py:fix")
    redone, run_pass = [], passes.Pass
    monkeypatch.setattr(passes, "Pass", lambda *given: redone.append(given[2]) or run_pass(*given))
    Path("own.py").write_text(code.format(word))
    convert(apply="own.py:fix")
    assert sorted(redone) == blocks
    assert b"".join(data("out").values()).count(f'"by":"{word}"'.encode()) == 11


def test_an_input_that_changes_during_the_run(place):
    source = put(f"{place}/in.jsonl", rows(20))

    def progress(_phase, done, _more):
        if done:
            put(source, rows(21))

    with pytest.raises(InputChanged, match="jsonl changed"):
        convert(source, f"{place}/out", progress=progress)
    assert (visible(f"{place}/out"), litter(place)) == ({}, [])


@pytest.mark.parametrize("name", ["*.rejected", "*.rejected.positions", "*.npz"])
def test_a_block_whose_other_files_a_power_cut_emptied_is_done_again(name):
    Path("in.jsonl").write_text('{"query": "q", "response": "a"}\nbroken\n' * 4)
    run = functools.partial(pipelines.convert, "in.jsonl", "messages", "cut", dedupe="exact")
    with (
        failing(lambda _, call, path: call == "create" and "/files/" in path),
        pytest.raises(OSError),
    ):
        run()
    emptied = list(Path("cut").glob(f".beam-fmt/*/pass-00/{name}"))
    assert [file.write_bytes(b"") for file in emptied] == [0]
    assert run()["counts"]["rejected"] == 4
    assert len(next(Path("cut/errors").iterdir()).read_text().splitlines()) == 4
