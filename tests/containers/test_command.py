"""Files as people save them, through the command."""

import gzip
import json
from pathlib import Path

import pytest

CASES = sorted(path.parent for path in Path(__file__).parents[1].glob("cases/inputs/*/expect.json"))
ROWS = [{"instruction": f"Question {n}", "output": f"Answer {n}"} for n in range(200)]


def texts_in(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in texts_in(item)]
    return [] if value is None else [str(value)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(beam_fmt, case):
    expected = json.loads((case / "expect.json").read_bytes())
    result = beam_fmt("convert", next(case.glob("input.*")), "--to", "messages", "-o", "out")
    assert result.status == 0, result.stderr
    assert (len(result.rows()), len(result.errors)) == (expected["kept"], expected["rejected"])
    assert all(error["code"] and error["line"] for error in result.errors)
    texts = "\0".join(texts_in(result.rows()))
    assert [text for text in expected["contains"] if text not in texts] == []
    assert [text for text in expected["absent"] if text in texts] == []


@pytest.mark.parametrize("name", ["numeric-answers-and-ids", "tool-arguments-string-or-object"])
def test_our_parquet_reads_back_the_same(beam_fmt, name):
    source = CASES[0].with_name(name) / "input.jsonl"
    direct = beam_fmt("convert", source, "--to", "messages", "-o", "direct")
    beam_fmt("convert", source, "--to", "messages", "-o", "table", "--container", "parquet")
    assert beam_fmt("convert", "table", "--to", "messages", "-o", "back").rows() == direct.rows()


def test_a_cut_file_fails_unless_the_loss_is_allowed(beam_fmt):
    Path("cut.gz").write_bytes(gzip.compress(json.dumps(ROWS).encode())[:-200])
    command = ["convert", "cut.gz", "--to", "alpaca", "-o", "out"]
    failed = beam_fmt(*command)
    assert (failed.status, failed.rows()) == (1, [])
    assert "cut short" in " ".join(failed.stderr.split())
    answers = [row["output"] for row in beam_fmt(*command, "--allow-loss", "damaged-input").rows()]
    assert 100 < len(answers) < 200
    assert answers == [row["output"] for row in ROWS[: len(answers)]]
