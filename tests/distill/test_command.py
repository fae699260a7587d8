"""Parameters, help, summaries, and stages that meet any row at all."""

import csv
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from beam_fmt.core import jsontext
from beam_fmt.distill.calling.model_stage import ModelStage
from beam_fmt.distill.stages import STAGES
from beam_fmt.formats.shapes.catalogue import SHAPES, recognise
from tests.conftest import read_jsonl

ROOT = Path(__file__).parents[2]
SCORED = [
    {"instruction": "Q", "output": "A", "helpfulness": score, "correctness": score != 9}
    for score in (5, 9, 7, None, 8)
]
EXAMPLES = [read_jsonl(path)[0] for path in sorted((ROOT / "tests/cases/shapes").glob("*.jsonl"))]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-9, 9) | st.text("a 1<{", max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["role", "content", "type", "text", "trajectory"]), inner)
    ),
    max_leaves=4,
)


def test_help_and_docs_name_every_stage_parameter_and_shape(beam_fmt):
    overview, page = (
        beam_fmt("distill", "--help").stdout,
        (ROOT / "docs/reference/stages.md").read_text(),
    )
    for name, stage in STAGES.items():
        own = beam_fmt("distill", name, "--help").stdout
        assert name in overview
        assert f"`{name}`" in page
        assert all(key in own and f"`{key}`" in page for key in stage.parameters.declared())
    assert all(f"`{name}`" in page for name in SHAPES)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("quality_filtre", "Did you mean 'quality-filter'?"),
        ("quality-filter --set min_score.a=1", "Did you mean 'min_scores'?"),
        ("quality-filter --set keep_top_k=many", "keep_top_k cannot be 'many'"),
        ("quality-filter --set keep_top_k=", "keep_top_k cannot be ''"),
        ("build-sft --set system_prompt=\udcff", "bytes that are not UTF-8"),
        ("quality-filter --set keep_top_ratio=50", "keep_top_ratio cannot be 50"),
        ("quality-filter --set min_scores.a=high", "min_scores cannot be"),
        ("quality-filter --set min_scores.a=.nan", "min_scores cannot be"),
        ("quality-filter --set min_scores", "NAME=VALUE"),
        ("quality-filter --params absent.yaml", "absent.yaml cannot be read"),
        ("export-dpo --set format=openai_message", "Did you mean 'openai_messages'?"),
        ("cot-mix --set cd_bins=0,6,3", "rising edges"),
        ("cot-mix --set rv_target=hgih", "Did you mean 'high'?"),
        ("score-cot --set answer_extractor_pattern=(", "not a regular expression"),
        ("extract --set use_llm=true", "calls no model"),
        ("build-pe-sft --set system_prompt_zh_file=absent.txt", "absent.txt cannot be read"),
    ],
)
def test_mistakes_are_refused_before_any_work(beam_fmt, jsonl, words, message):
    result = beam_fmt("distill", *words.split(), jsonl(SCORED), "-o", "out")
    assert (result.status, result.out.exists()) == (2, False)
    assert message in result.stderr


def test_set_adds_to_a_yaml_file_and_each_loss_has_its_reason(beam_fmt, jsonl, tmp_path):
    (tmp_path / "p.yaml").write_text("\ufeffmin_scores:\r\n  helpfulness: 6\r\nkeep_top_k: 9\r\n")
    sets = ("min_scores.correctness=true", "keep_top_k=1", "metrics=helpfulness,correctness")
    options = [word for each in sets for word in ("--set", each)]
    result = beam_fmt(
        "distill", "quality-filter", jsonl(SCORED), "--params", "p.yaml", *options, "-o", "o"
    )
    assert result.rows() == SCORED[4:]
    assert {row["line"]: row["message"] for row in result.rows("filtered")} == {
        1: "`helpfulness` is 5, under 6",
        2: "`correctness` is false",
        3: "its mean score is not in the top 1",
        4: "there is no score under `helpfulness`",
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_parameters_are_read_as_windows_saves_them(beam_fmt, jsonl, tmp_path, encoding):
    (tmp_path / "p.json").write_text('{\r\n\t"system_prompt": "简\\ud83d\\ude00"\r\n}', encoding)
    result = beam_fmt("distill", "build-sft", jsonl(SCORED), "--params", "p.json", "-o", "o")
    assert result.rows()[0]["messages"][0]["content"] == "简😀"


def test_the_flag_that_a_missing_image_suggests_exists(distill, tmp_path):
    (tmp_path / "pictures").mkdir()
    Image.new("RGB", (2, 2)).save(tmp_path / "pictures/a.png")
    rows = [{"images": ["a.png"]}]
    assert "--image-root" in distill("normalize-images", rows).stderr
    (row,) = distill("normalize-images", rows, "--image-root", "pictures").rows()
    assert row["images"][0].startswith("data:image/png")


def test_the_summary_names_the_gates_that_min_scores_replaced(distill):
    result = distill("pe-filter", [{"usability": 9}], "--set", "min_scores.usability=8")
    assert "did not check intent_fidelity, text_rendering_completeness, detail" in result.stderr


@pytest.mark.parametrize(
    ("stage", "rows"),
    [
        ("build-sft", [{"id": None, "instruction": "Q", "response": "A", "images": []}]),
        ("export-dpo", [{"instruction": "Q", "chosen": "a", "rejected": "b", "images": []}]),
        ("build-t2i-sft", [{"prompt": "Q", "image_urls": urls} for urls in ([], ["a.png"])]),
    ],
)
def test_blank_cells_of_a_csv_file_are_blank(beam_fmt, jsonl, stage, rows):
    with open("in.csv", "w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    options = ["--set", "format=openai_messages"] if stage == "export-dpo" else []
    from_csv = beam_fmt("distill", stage, "in.csv", "-o", "a", *options)
    assert from_csv.status == 0
    assert from_csv.rows() == beam_fmt("distill", stage, jsonl(rows), "-o", "b", *options).rows()


def test_text_is_set_as_it_is_typed(distill):
    result = distill("build-sft", SCORED[:1], "--set", "system_prompt=Note: 1, 2 # no")
    assert result.rows()[0]["messages"][0]["content"] == "Note: 1, 2 # no"
    assert "leaves out the columns correctness, helpfulness" in result.stderr


def test_a_csv_file_filters_as_its_jsonl_does(beam_fmt, tmp_path):
    (tmp_path / "in.csv").write_text("instruction,correctness\na,TRUE\nb,False\nc,\n")
    result = beam_fmt(
        "distill", "quality-filter", "in.csv", "--set", "min_scores.correctness=true", "-o", "o"
    )
    assert [row["instruction"] for row in result.rows()] == ["a"]
    assert [row["code"] for row in result.rows("filtered")] == ["below-threshold", "not-scored"]


def test_a_workbook_filters_as_a_csv_file_does(beam_fmt):
    book = openpyxl.Workbook()
    for row in (["instruction", "correctness"], ["a", True], ["b", False]):
        book.active.append(row)
    book.save("in.xlsx")
    result = beam_fmt(
        "distill", "quality-filter", "in.xlsx", "--set", "min_scores.correctness=true", "-o", "o"
    )
    assert [row["instruction"] for row in result.rows()] == ["a"]
    assert [row["code"] for row in result.rows("filtered")] == ["below-threshold"]


def test_the_wrong_shape_is_named_beside_the_right_one(distill):
    result = distill("pe-filter", [{"instruction": "Q"}])
    assert result.status == 1
    assert "the row is seed-instruction, but pe-filter needs pe-scored" in result.stderr


def test_ties_and_lost_system_prompts_are_in_the_summary(distill):
    row = {"instruction": "Q", "system": "S", "candidates": ["a", "b"], "candidate_scores": [0, 0]}
    paired = distill("build-pairs", [row])
    assert paired.report["by_code"] == {"tied-pair": 1}
    assert "left out the system prompt of 1 row" in distill("export-dpo", paired.rows()).stderr


def test_a_long_response_is_cut_at_a_space(step):
    row = {"instruction": "Q", "original_response": "x" * 40, "response": " one two three "}
    (made,), _ = step("long2short-stats", [row], max_length=10)
    assert (made["response"], made["compression_ratio"]) == ("one two", 0.1)


@settings(max_examples=150)
@given(data=st.data())
def test_any_value_costs_at_most_its_own_row(step, data):
    row = dict(data.draw(st.sampled_from(EXAMPLES)))
    for key in data.draw(
        st.lists(st.sampled_from([*row, "images", "input", "system"]), max_size=3)
    ):
        row[key] = data.draw(VALUES)
    recognise(row)
    assert all(isinstance(shape.fault(row), str | None) for shape in SHAPES.values())
    for name in (name for name, stage in STAGES.items() if not issubclass(stage, ModelStage)):
        rows, codes = step(name, [row])
        assert len(rows) + len(codes) == 1 or (name == "build-search-sft" and (rows or codes))
        assert "unforeseen-row" not in codes
        jsontext.encode(rows)


def test_lists_that_a_table_stored_as_text_are_lists(step):
    row = {"instruction": "Q", "candidates": "['a', 'b']", "candidate_scores": "[0, 1]"}
    (pair,), _ = step("build-pairs", [row])
    assert (pair["chosen"], pair["rejected"]) == ("b", "a")
