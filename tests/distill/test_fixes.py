"""Where a stage departs from EasyDistill on purpose."""

import base64
import io
import json

import pytest
from PIL import Image

from beam_fmt.distill.values import image_part

TURN = {"instruction": "Q", "response": "A"}
COT = {**TURN, "reasoning_verbosity": 2, "cognitive_difficulty": 1, "logical_correctness": True}
PAIR = {"instruction": "Q", "chosen": "good", "rejected": "bad"}
URL = "https://images.example/a.png"


def text_part(text):
    return {"type": "text", "text": text}


def contents(row):
    return [message["content"] for message in row["messages"]]


def task(best, *answers):
    rollouts = [
        {"solution_id": f"s{n}", "trajectory": [{"role": "assistant", "content": a}] if a else []}
        for n, a in enumerate(answers, 1)
    ]
    return {"fuzzy_task": "Help.", "best_solution_id": best, "trajectories": rollouts}


def picture(kind):
    file = io.BytesIO()
    Image.new("RGB", (2, 2)).save(file, kind)
    return file.getvalue()


@pytest.mark.parametrize(
    ("stage", "good", "bad", "code"),
    [
        ("normalize-images", {"images": [URL]}, {"images": ["gone.png"]}, "missing-file"),
        (
            "build-pairs",
            {"instruction": "Q", "candidates": ["a", "b"], "candidate_scores": [1, 0]},
            {"instruction": "Q", "candidates": ["a", "b"], "candidate_scores": [1, None]},
            "unusable-row",
        ),
        ("balance", {"instruction": "Q", "category": "Math"}, {"instruction": "Q"}, "wrong-shape"),
        ("cot-mix", COT, {**COT, "reasoning_verbosity": "long"}, "unusable-row"),
    ],
)
def test_one_bad_row_costs_one_row(distill, stage, good, bad, code):
    result = distill(stage, ['{"cut": ', bad, good])
    assert (result.status, len(result.rows())) == (0, 1)
    assert [(e["line"], e["code"]) for e in result.errors] == [(1, "invalid-json"), (2, code)]
    assert json.loads(result.errors[1]["raw"]) == bad


@pytest.mark.parametrize("blank", [None, ""])
def test_a_blank_response_does_not_hide_the_output(step, blank):
    (row,), _ = step("build-sft", [{"instruction": "Q", "response": blank, "output": "A"}])
    assert contents(row) == ["Q", "A"]


@pytest.mark.parametrize("stage", ["build-sft", "build-pe-sft"])
def test_dedup_key_reads_the_named_key_whole(distill, stage):
    result = distill(
        stage, [{**TURN, "source_seed_id": s} for s in "aba"], dedup_key="source_seed_id"
    )
    assert [row["metadata"]["request_id"] for row in result.rows()] == ["0", "1"]
    assert [(row["line"], row["of"]["line"]) for row in result.rows("duplicates")] == [(3, 1)]


def test_dedup_values_cannot_run_into_each_other(distill):
    rows = [{"instruction": "a|b", "response": "c"}, {"instruction": "a", "response": "b|c"}]
    assert len(distill("build-sft", rows, dedup_key="instruction_response").rows()) == 2


def test_a_misspelled_dedup_key_loses_no_row(distill):
    result = distill("build-sft", [TURN] * 3, dedup_key="topik")
    assert len(result.rows()) == 3
    assert "nothing under dedup_key (topik) in 3 rows" in result.stderr


def test_the_last_edge_belongs_to_the_last_bin(step):
    (row,), _ = step("cot-mix", [{**COT, "cognitive_difficulty": 9}], cd_bins=[0, 3, 6, 9])
    assert (row["cd_bin"], row["rv_target"]) == (2, 10.0)


@pytest.mark.parametrize(
    ("stage", "params", "named"),
    [
        ("quality-filter", {"keep_top_ratio": 0.5}, "`metrics`"),
        ("quality-filter", {"keep_top_k": -1, "metrics": ["helpfulness"]}, "keep_top_k cannot be"),
        ("pe-filter", {"keep_top_k": -1}, "keep_top_k cannot be"),
        ("build-t2i-sft", {"max_images_per_prompt": 2}, "max_images_per_prompt must be 1"),
    ],
)
def test_parameters_that_upstream_ignores_are_refused(distill, stage, params, named):
    result = distill(stage, [TURN], **params)
    assert (result.status, result.out.exists()) == (2, False)
    assert named in result.stderr


@pytest.mark.parametrize("require_all", [True, False])
@pytest.mark.parametrize("value", ["NaN", '"nan"', '"bad"', '"false"', "[7]", "1" + "0" * 400])
def test_what_is_no_number_passes_no_threshold(step, value, require_all):
    rows = [f'{{"helpfulness": {value}}}', {"helpfulness": "7"}, {"helpfulness": 0.5}]
    result = step(
        "quality-filter", rows, min_scores={"helpfulness": 1}, require_all_metrics=require_all
    )
    assert result == ([{"helpfulness": "7"}], ["unusable-row", "below-threshold"])


@pytest.mark.parametrize(
    ("answer", "candidate", "is_right"),
    [
        ("5", "So we get -5", False),
        ("5", "The answer is -5.", False),
        ("-5", "The answer is -5.", True),
        ("-5", "答案是-5。", True),
        ("-5", "x = −5", True),
        ("5", "The answer is - 5.", True),
        ("3", "10-3", True),
        ("4", "That leaves 3/4", False),
        ("3/4", "That leaves 3/4.", True),
        ("5", "about .5", False),
        ("0.5", "about .5", True),
        (r"\boxed{\frac{1}{2}}", r"\boxed{\frac{1}{3}}", False),
        (r"\frac{1}{2}", r"so \boxed{\frac{1}{2}}", True),
        (r"\frac{1}{2}", r"so $\frac{3}{2}$", False),
        ("2", r"\boxed{} or \boxed{2}", True),
        ("3.14", "The answer is 3.14. Done", True),
        ("3", "the answer is 3.14", False),
        ("1000", "It costs 1,000 in all", True),
        ("12", r"\boxed{1,2}", False),
        ("5", "We get 5, as expected", True),
        (
            "No",
            "<|begin_of_thought|>7×13<|end_of_thought|><|begin_of_solution|>No<|end_of_solution|>",
            True,
        ),
        ("Paris", "<think>Of 2 cities, one fits.</think>\nParis", True),
        ("7", "<|begin_of_solution|>The answer is 7<|end_of_solution|>", True),
        (42, "I get 42", True),
        (0, "I get 0", True),
        (2.5, 2.5, True),
        (".", "$", False),
        (r"90^\circ", r"\boxed{90^\circ}", True),
        (r"90^\circ", r"\boxed{90}", True),
        ("x = 5", r"\boxed{x=5}", True),
        ("x = 5", r"\boxed{5}", True),
        (r"2\pi", r"\boxed{2 \pi}", True),
        (r"2\pi", r"So the length is $2\pi$.", True),
        (r"2\pi", r"So the length is $12\pi$.", False),
        (r"2\pi", r"Of $2\pi$, \boxed{2}", False),
        (r"\sqrt{2}", r"\boxed{2}", False),
        (r"\frac{\sqrt{3}}{2}", r"\boxed{\frac{\sqrt{3}}{2}}", True),
        ("x^2 + 1", r"\boxed{x^2+1}", True),
        ("x^2 + 1", r"\boxed{1}", False),
        ("(1, 2)", r"\boxed{(1,2)}", True),
        ("(1, 2)", r"\boxed{2}", False),
        ("2^3 is 8", r"\boxed{8}", True),
        ("Since 3^2 is nine, we get 9", r"\boxed{9}", True),
    ],
)
def test_final_answers(step, answer, candidate, is_right):
    (row,), _ = step("score-cot", [{"answer": answer, "candidates": [candidate]}])
    assert row["candidate_correctness"] == [is_right]


def test_no_pair_of_one_text_and_none_both_ways_round(step):
    same = {"instruction": "Q", "candidates": ["a", "a"], "candidate_scores": [2, 1]}
    tied = {"instruction": "Q", "candidates": ["a", "b"], "candidate_scores": [1, 1]}
    rows, codes = step("build-pairs", [same, tied], max_pairs_per_prompt=2)
    assert ([(row["chosen"], row["rejected"]) for row in rows], codes) == (
        [("a", "b")],
        ["no-pair"],
    )


def test_only_the_best_trajectory_is_chosen_and_empty_ones_are_skipped(step):
    tasks = [
        task("s1", "a", "b", "c", ""),
        task("s9", "a", "b"),
        task("s1", "", "b"),
        task("s1", "a", ""),
    ]
    (row,), codes = step("build-agent-dpo", tasks, max_pairs_per_prompt=3)
    assert [json.loads(row[side])[0]["content"] for side in ("chosen", "rejected")] == ["a", "c"]
    assert codes == ["unusable-row", "unusable-row", "no-pair"]


def test_agent_messages_keep_their_keys_and_are_never_empty(step):
    messages = [
        {"role": "assistant", "content": None, "tool_calls": [{"name": "f", "arguments": {}}]},
        {"role": "tool", "content": "3", "tool_call_id": "1"},
    ]
    tasks = [{"trajectories": [{"trajectory": each}]} for each in (messages, [{"role": "user"}])]
    (row,), codes = step("build-agent-sft", tasks, use_rubrics=False)
    assert (row["messages"], codes) == (messages, ["unusable-row"])


def test_single_rollouts_are_named_as_the_wrong_shape(distill):
    result = distill("build-agent-sft", task("s1", "a")["trajectories"], use_rubrics=False)
    assert result.status == 1
    assert "is agent-trajectory, but build-agent-sft needs agent-rubrics" in result.stderr


@pytest.mark.parametrize(
    "row", [{**PAIR, "images": URL}, {**PAIR, "instruction": [image_part(URL), text_part("Q")]}]
)
def test_exports_carry_images(step, row):
    def export(name):
        return step("export-dpo", [row], format=name)[0][0]

    alpaca, sharegpt = export("llama_factory_alpaca"), export("llama_factory_sharegpt")
    assert (alpaca["instruction"], alpaca["images"]) == ("<image>Q", [URL])
    assert (sharegpt["conversations"][0]["value"], sharegpt["images"]) == ("<image>Q", [URL])
    assert export("openai_messages")["prompt"][0]["content"] == [image_part(URL), text_part("Q")]


def test_an_alpaca_input_joins_the_prompt(step):
    assert contents(step("build-sft", [{**TURN, "input": "more"}])[0][0]) == ["Q\nmore", "A"]
    assert step("export-dpo", [{**PAIR, "input": "more"}])[0][0]["instruction"] == "Q\nmore"


def test_one_image_url_is_a_list_of_one(step):
    (row,), _ = step("build-t2i-sft", [{"prompt": "a fox", "image_urls": URL}])
    assert contents(row) == ["a fox", [image_part(URL)]]


def test_no_python_notation_reaches_the_data(step):
    replies = [[text_part("a"), text_part("b")], [image_part(URL)], {"a": None}, True]
    (row,), codes = step("build-sft", [{**TURN, "id": None, "response": r} for r in replies])
    assert (contents(row), row["metadata"]["request_id"]) == (["Q", "a b"], "0")
    assert codes == ["unusable-row"] * 3


def test_only_real_images_in_allowed_folders_are_inlined(step, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    (tmp_path / "work/photo.png").write_bytes(picture("JPEG"))
    (tmp_path / "work/notes.png").write_text("not a picture")
    (tmp_path / "outside.png").write_bytes(picture("PNG"))
    rows = [{"images": [name]} for name in ("photo.png", "notes.png", "../outside.png")]
    (row,), codes = step("normalize-images", rows)
    assert row["images"] == ["data:image/jpeg;base64," + base64.b64encode(picture("JPEG")).decode()]
    assert codes == ["not-an-image", "forbidden-path"]
    assert len(step("normalize-images", rows, image_root=str(tmp_path))[0]) == 2


def test_many_images_keep_their_rows_order_and_index(distill, tmp_path):
    (tmp_path / "a.png").write_bytes(picture("PNG"))
    rows = [{**TURN, "images": ["a.png" if n % 7 else "gone.png"] * 3} for n in range(20)]
    result = distill("build-mm-sft", ["{", *rows])
    kept = [int(row["metadata"]["request_id"]) for row in result.rows()]
    assert kept == [n for n in range(20) if n % 7]
    assert [error["line"] for error in result.errors] == [1, 2, 9, 16]


@pytest.mark.parametrize("stage", ["long2short-stats", "short2long-stats"])
def test_multimodal_rewrites_keep_other_keys_but_no_stray_copies(step, stage):
    row = {
        **TURN,
        "original_response": "B",
        "images": [URL],
        "id": 1,
        "problem": "Q",
        "answer": "B",
    }
    (made,), _ = step(stage, [row])
    assert (made["images"], made["id"]) == ([URL], 1)
    assert made.keys().isdisjoint(("problem", "answer"))


def test_a_word_does_not_mark_a_candidate_as_correct(step):
    row = {"instruction": "Q", "candidates": ["a", "b"], "candidate_scores": [1, 0]}
    rows = [{**row, "candidate_correctness": flags} for flags in (["false"], [1, 0], "[]")]
    pairs, codes = step("build-pairs", rows, require_chosen_correct=True)
    assert ([pair["chosen"] for pair in pairs], codes) == (["a", "a"], ["unusable-row"])
