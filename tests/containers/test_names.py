"""Names in a code page, as unzipping an archive from Windows leaves them."""

import json
import os
import runpy
import sys
from pathlib import Path

import pytest

from tests.conftest import read_jsonl
from tests.containers.test_packaging import tarred

NAME, SHOWN = os.fsdecode(b"caf\xe9"), r"caf\udce9"
LINES = b'{"instruction": "Q", "output": "A"}\n' * 2 + b"{broken\n"

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="macOS refuses such names")


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    ("path", "given", "shown"),
    [
        (f"in/{NAME}.jsonl", "in", f"in/{SHOWN}.jsonl"),
        (f"{NAME}/a.jsonl", f"{NAME}/a.jsonl", f"{SHOWN}/a.jsonl"),
        ("in/a.tar", "in", f"in/a.tar!{SHOWN}.jsonl"),
    ],
    ids=["file", "folder", "member"],
)
def test_rows_are_read_and_their_file_is_named(beam_fmt, path, given, shown, workers):
    Path(path).parent.mkdir()
    Path(path).write_bytes(tarred({f"{NAME}.jsonl": LINES}) if path.endswith("tar") else LINES)
    options = ["--dedupe", "exact", "--source-column", "origin", "--workers", workers]
    result = beam_fmt("convert", given, "--to", "alpaca", "-o", "out", *options)
    assert result.status == 0, result.stderr
    assert result.rows() == [{"instruction": "Q", "input": "", "output": "A", "origin": shown}]
    assert [(error["file"], error["line"]) for error in result.errors] == [(shown, 3)]
    assert [row["of"] for row in result.rows("duplicates")] == [{"file": shown, "line": 1}]
    assert json.loads(beam_fmt("inspect", given, "--json").stdout)


def test_the_working_folder_may_have_such_a_name(beam_fmt, monkeypatch):
    os.mkdir(NAME)
    monkeypatch.chdir(NAME)
    Path("a.jsonl").write_bytes(LINES)
    assert len(beam_fmt("convert", "a.jsonl", "--to", "alpaca", "-o", "out").rows()) == 2


def test_the_output_may_not(beam_fmt):
    Path("a.jsonl").write_bytes(LINES)
    result = beam_fmt("convert", "a.jsonl", "--to", "alpaca", "-o", NAME)
    assert (result.status, "not UTF-8" in result.stderr, os.path.exists(NAME)) == (2, True, False)


def test_an_output_that_was_renamed_so_is_still_an_input(beam_fmt):
    Path("a.jsonl").write_bytes(LINES)
    beam_fmt("convert", "a.jsonl", "--to", "alpaca", "-o", "b.jsonl")
    for suffix in (".jsonl", ".jsonl.report"):
        os.rename(f"b{suffix}", f"{NAME}{suffix}")
    assert len(beam_fmt("convert", f"{NAME}.jsonl", "--to", "alpaca", "-o", "out").rows()) == 2


def test_a_users_own_pipeline_reads_them_too(tmp_path, monkeypatch):
    (tmp_path / f"{NAME}.jsonl").write_bytes(LINES)
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / f"{NAME}.jsonl"), str(tmp_path / "out")])
    runpy.run_path(str(Path(__file__).parents[2] / "examples/own_pipeline.py"))
    assert len(read_jsonl(*tmp_path.glob("out/data/*"))) == 2
    (error,) = read_jsonl(*tmp_path.glob("out/errors/*"))
    assert error["file"] == f"{tmp_path}/{SHOWN}.jsonl"
