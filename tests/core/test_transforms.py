"""Our transforms inside a user's own pipeline."""

import json
import runpy
import sys
from pathlib import Path

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.util import assert_that, equal_to

from tests.conftest import read_jsonl
from tests.core.rows import chat
from transforms import Convert, Deduplicate, Parse, ReadRows, RunSteps, Validate, WriteShards

EXAMPLES = Path(__file__).parents[2] / "examples"


def pipeline():
    return beam.Pipeline("FnApiRunner", PipelineOptions([]))


def test_the_example_puts_its_own_filter_between_our_steps(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", str(EXAMPLES / "messy.jsonl"), str(tmp_path)])
    runpy.run_path(str(EXAMPLES / "own_pipeline.py"))
    assert [row["id"] for row in read_jsonl(*tmp_path.glob("data/*"))] == [1, 3, 7, 8]
    errors = read_jsonl(*tmp_path.glob("errors/*"))
    assert [(e["line"], e["code"]) for e in errors] == [(4, "invalid-json"), (6, "empty-answer")]
    assert "How long does dough rest?" in errors[1]["raw"]


def test_bare_rows_pass_through_fused_steps_unaltered(tmp_path):
    rows = [chat("ua"), chat("uua"), {"x": 1}]
    with pipeline() as p:
        result = p | beam.Create(rows) | RunSteps(Parse(), Validate(), Convert("alpaca"))
        codes = result.rejected | beam.Map(lambda rejected: rejected.code)
        assert_that(codes, equal_to(["repeated-role", "unknown-shape"]))
        _ = result.kept | WriteShards(tmp_path)
    assert read_jsonl(*tmp_path.glob("data/*")) == [
        {"instruction": "u0", "input": "", "output": "a1"}
    ]


def test_written_duplicates_name_the_row_that_they_matched(tmp_path):
    source = str(EXAMPLES / "messy.jsonl")
    with pipeline() as p:
        result = (p | ReadRows(source)).kept | Deduplicate()
        _ = result.kept | WriteShards(tmp_path, rejected=[result.duplicates])
    assert read_jsonl(*tmp_path.glob("duplicates/*")) == [
        {"file": source, "line": 5, "of": {"file": source, "line": 2}, "similarity": 1.0}
    ]


def test_lines_are_true_in_a_file_that_is_split(tmp_path):
    rows = [{"line": number, "pad": "x" * 50_000} for number in range(1, 101)]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    reader = ReadRows(tmp_path / "in.jsonl")
    assert len(reader.blocks) > 1
    with pipeline() as p:
        lines = (p | reader).kept | beam.Map(lambda item: (item.line, item.value["line"]))
        assert_that(lines, equal_to([(number, number) for number in range(1, 101)]))
