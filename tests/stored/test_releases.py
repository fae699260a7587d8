"""What each release wrote or took still opens. A folder here is named after its release."""

import shutil
from pathlib import Path

import pytest

from tests.conftest import read_jsonl

RELEASES = sorted(output.parent for output in Path(__file__).parent.glob("*.*.*/output"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_its_shards_are_an_input(beam_fmt, stored):
    result = beam_fmt("convert", stored / "output", "--to", "messages", "-o", "new")
    assert result.rows() == read_jsonl(*stored.glob("output/data/*"))


def test_its_errors_are_an_input(beam_fmt, stored):
    result = beam_fmt("validate", stored / "output/errors", "-o", "new")
    assert result.codes == [row["code"] for row in read_jsonl(*stored.glob("output/errors/*"))]


def test_its_output_can_be_replaced(beam_fmt, jsonl, stored):
    rows = jsonl([{"query": "q", "response": "a"}])
    result = beam_fmt("convert", rows, "--to", "alpaca", "-o", stored / "output", "--overwrite")
    assert (len(result.rows()), result.errors) == (1, [])


def test_its_recipe_runs(beam_fmt, stored):
    assert beam_fmt("run", *stored.glob("recipe.*")).status == 0
    assert len(read_jsonl(*stored.glob("mixed/data/*"))) == 5


def test_its_split_parquet_is_an_input_and_can_be_replaced(beam_fmt, jsonl, tmp_path):
    out = shutil.copytree(Path(__file__).with_name("0.2.0") / "split", tmp_path / "split")
    assert len(beam_fmt("convert", out, "--to", "messages", "-o", "new").rows()) == 6
    rows = jsonl([{"query": "q", "response": "a"}])
    assert len(beam_fmt("convert", rows, "--to", "alpaca", "-o", out, "--overwrite").rows()) == 1


@pytest.mark.usefixtures("fast_path_at_any_size")
def test_what_a_conversion_carried_is_not_asked_about_again(beam_fmt, jsonl, tmp_path):
    """The same rows are asked about, or read for their image, in a file of the user's own."""
    out = shutil.copytree(Path(__file__).with_name("0.3.0") / "output", tmp_path / "old")
    rows = read_jsonl(*out.glob("data/*"))
    result = beam_fmt("convert", out, jsonl(rows), "--to", "messages", "-o", "new")
    assert result.rows()[:5] == rows
    assert (result.codes, "images" in result.rows()[5]) == (["ambiguous-row"] * 2, True)
    assert "ambiguous-row" not in beam_fmt("inspect", out).stdout


def test_an_output_of_prompts_is_read_whole_until_a_column_is_mapped(beam_fmt, jsonl):
    row = {"prompt": "Name a boat.", "ideal": "A ferry is a boat."}
    beam_fmt("convert", jsonl([row]), "--to", "messages", "--task", "prompt", "-o", "old.jsonl")
    again = beam_fmt("convert", "old.jsonl", "--to", "messages", "-o", "same")
    assert again.rows() == read_jsonl(Path("old.jsonl"))
    read = beam_fmt(
        "convert", "old.jsonl", "--to", "alpaca", "--map", "ideal=response", "-o", "new"
    )
    assert read.rows()[0]["output"] == row["ideal"]
