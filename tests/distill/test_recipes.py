import json
from pathlib import Path

import pytest

import pipelines
from tests.conftest import read_jsonl

RECIPES = Path(__file__).parents[2] / "examples" / "recipes"
START = "input: in.jsonl\noutput: out\n"


def test_the_instruction_recipe_equals_its_steps_one_by_one(beam_fmt):
    result = beam_fmt("run", RECIPES / "instruction.yaml", "-o", "whole")
    assert (result.status, result.report["counts"]["written"]) == (0, 8)
    source = RECIPES / "data/instruct-scored.jsonl"
    *stages, _ = result.report["settings"]["steps"]
    for ((name, params),) in map(dict.items, stages):
        pipelines.distill(name, source, name, params)
        source = name
    assert (
        beam_fmt("convert", source, "--to", "huawei-standard", "-o", "last").rows() == result.rows()
    )


def test_the_cot_recipe_makes_a_curriculum(beam_fmt):
    rows = beam_fmt("run", RECIPES / "cot.yaml", "-o", "out").rows()
    assert [row["metadata"]["request_id"] for row in rows] == ["c2", "c4", "c7", "c5", "c1"]
    assert all(row["messages"][1]["content"].startswith("<think>") for row in rows)


def test_the_dpo_recipe_prefers_right_answers(beam_fmt):
    result = beam_fmt("run", RECIPES / "dpo.yaml", "-o", "out")
    assert [row["chosen"][0]["content"][-5:] for row in result.rows()] == [
        "s -5.",
        "}{3}}",
        "00 米。",
    ]
    assert [(row["line"], row["code"]) for row in result.rows("filtered")] == [(4, "no-pair")]


def test_the_agent_recipe_makes_real_calls(beam_fmt):
    rows = beam_fmt("run", RECIPES / "agent.yaml", "-o", "out").rows()
    calls = [row["messages"][2]["tool_calls"][0]["function"]["name"] for row in rows]
    assert calls == ["opening_hours", "forecast"]


def test_errors_of_late_steps_name_the_line_of_the_first_input(beam_fmt, jsonl, tmp_path):
    rows = [{"instruction": f"Q{n}", "response": "A", "helpfulness": n} for n in range(5)]
    rows[1]["response"], rows[3]["instruction"] = "", "  "
    jsonl(rows)
    (tmp_path / "r.yaml").write_text(
        START + "steps:\n- quality-filter: {keep_top_k: 4, metrics: helpfulness}\n- build-sft\n"
        "- convert: {to: messages}"
    )
    result = beam_fmt("run", "r.yaml", "-o", "out")
    assert [(row["file"], row["line"]) for row in result.errors] == [
        ("in.jsonl", 2),
        ("in.jsonl", 4),
    ]
    assert [row["metadata"]["request_id"] for row in result.rows()] == ["0", "2"]
    assert [json.loads(row["raw"]) for row in result.errors] == [rows[1], rows[3]]
    assert "`raw`" not in result.stderr


def test_the_summary_says_when_raw_is_not_the_inputs_row(beam_fmt, jsonl, tmp_path):
    jsonl([{"instruction": "Q", "response": "A"}, {"instruction": "  ", "response": "B"}])
    (tmp_path / "r.yaml").write_text(
        START + "steps: [build-sft: {dedup_key: response}, convert: {to: sharegpt}]"
    )
    result = beam_fmt("run", "r.yaml", "-o", "out")
    (error,) = result.errors
    assert (error["line"], list(json.loads(error["raw"]))) == (2, ["messages", "metadata"])
    assert "From step 2 (convert) on, a rejected row's `raw` is what earlier" in result.stderr


def test_paths_start_from_the_recipe_and_convert_takes_any_option(beam_fmt, jsonl, tmp_path):
    rows = [{"instruction": q, "response": "A", "language": "en"} for q in "abbc"]
    jsonl(rows, "job/in.jsonl")
    jsonl([{"instruction": "c", "output": "A", "system": "Rewrite."}], "job/seen.jsonl")
    (tmp_path / "job/en.txt").write_text("Rewrite.\n")
    (tmp_path / "job/r.yaml").write_text(
        START + "steps:\n- build-pe-sft: {system_prompt_en_file: en.txt}\n"
        "- convert: {to: alpaca, dedupe: exact, exclude: seen.jsonl, shards: 2, container: jsonl}"
    )
    assert beam_fmt("run", "job/r.yaml").status == 0
    shards = sorted((tmp_path / "job/out/data").iterdir())
    assert len(shards) == 2
    written = [(row["system"], row["instruction"]) for row in read_jsonl(*shards)]
    assert written == [("Rewrite.", "a"), ("Rewrite.", "b")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (START + "step: [build-sft]", "r.yaml: Unknown key 'step'. Did you mean 'steps'?"),
        (START + "steps: [balance, build-stf]", "step 2: Unknown stage 'build-stf'. Did you mean"),
        (START + "steps: [covert]", "Did you mean 'convert'?"),
        (START + "steps: [balance: {sead: 1}]", "Did you mean 'seed'?"),
        (START + "steps: [balance: {seed: [1]}]", "seed cannot be [1]"),
        (START + "steps: [convert: {to: trl, dedup: exact}]", "Did you mean 'dedupe'?"),
        (START + "steps: [convert: {to: sharegtp}]", "Did you mean 'sharegpt'?"),
        (START + "steps: [convert]", "convert needs a format"),
        (START + "steps:\n- balance:\n  seed: 1", "Indent its parameters"),
        (START + "steps: [balance]\nsteps: [extract]", "line 4: 'steps' is given twice"),
        (START + "steps: [balance", "r.yaml, line 3"),
        (START + "steps: []", "`steps` must be a list"),
        ("output: out\nsteps: [balance]", "Add `input: FILE`"),
        ("input: in.jsonl\nsteps: [balance]", "There is no `output`"),
        ("- balance", "must hold names with values"),
    ],
)
def test_a_wrong_recipe_is_refused_before_any_work(beam_fmt, jsonl, tmp_path, text, message):
    jsonl([{"instruction": "Q"}])
    (tmp_path / "r.yaml").write_text(text)
    result = beam_fmt("run", "r.yaml")
    assert (result.status, (tmp_path / "out").exists()) == (2, False)
    assert message in result.stderr


def test_two_conversions_count_each_row_once(beam_fmt, jsonl, tmp_path):
    jsonl([{"instruction": "Q", "output": "A"}] * 3)
    steps = "steps: [convert: {to: sharegpt}, convert: {to: messages}]"
    (tmp_path / "r.yaml").write_text(START + steps)
    report = beam_fmt("run", "r.yaml", "-o", "out").report
    assert (report["by_format"], report["statistics"]["tasks"]) == ({"alpaca": 3}, {"sft": 3})
    assert sum(each["rows"] for each in report["characters"]["histogram"]) == 3
