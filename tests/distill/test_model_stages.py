"""The stages that call a model, against a scripted server."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pipelines
from beam_fmt.distill.calling import reading
from beam_fmt.distill.calling.model_stage import ModelStage
from beam_fmt.distill.stages import STAGES
from beam_fmt.formats.shapes.catalogue import shape_of
from tests.chat_server import TOOLS, completion, prompt_of, teacher

ROOT = Path(__file__).parents[2]
PICTURE = "data:image/png;base64,AAAA"
SEED = {"id": 7, "instruction": "What is 2+2?"}
ANSWERED = SEED | {"response": "It is 4, as two and two make four."}
SHOWN = {"images": [PICTURE]}
TASK = {"id": "t", "task": "Book", "tools": TOOLS, "workflow": "1.", "restriction": "None"}
FUZZY = TASK | {"fuzzy_task": "Help.", "task_background": "Oslo"}
CHECKED = FUZZY | {"checked_tools": TOOLS}
ROLLOUT = CHECKED | {
    "solution_id": "t_solution_1.json",
    "trajectory": [{"role": "user", "content": "Help."}, {"role": "assistant", "content": "Done"}],
}

CASES = {
    "generate": (SEED, 1, "instruction-response"),
    "instruct-distill": (SEED, 1, "sft-messages"),
    "cot-distill": ({"problem": "2+2?"}, 1, "instruction-response"),
    "mm-instruct-distill": (SEED | SHOWN, 1, "mm-response"),
    "mm-cot-distill": (SEED | SHOWN, 1, "mm-response"),
    "generate-candidates": (SEED, 2, "dpo-candidates"),
    "instruction-refinement": (ANSWERED, 1, "seed-instruction"),
    "instruction-response-extraction": ({"text": "2+2 is 4."}, 1, "instruction-response"),
    "cot-long2short": (ANSWERED, 1, "cot-long2short"),
    "cot-short2long": ({"problem": "2+2?", "answer": "4"}, 1, "cot-short2long"),
    "mm-cot-long2short": (ANSWERED | SHOWN, 1, "cot-long2short"),
    "mm-cot-short2long": (ANSWERED | SHOWN, 1, "cot-short2long"),
    "instruction-balance": (SEED, 1, "categorized-instruction"),
    "instruction-expansion": (SEED, 10, "seed-instruction"),
    "seed-anchored-expansion": (SEED, 3, "pe-expanded"),
    "instruct-eval": (ANSWERED, 4, "instruct-scored"),
    "cot-eval": (ANSWERED, 3, "cot-scored"),
    "mm-instruct-eval": (ANSWERED | SHOWN, 4, "instruct-scored"),
    "mm-cot-eval": (ANSWERED | SHOWN, 3, "cot-scored"),
    "cot-rvcd-score": (ANSWERED, 3, "cot-scored"),
    "score-candidates": (SEED | {"candidates": ["4", "five"]}, 4, "dpo-scored"),
    "pe-rewrite-eval": (ANSWERED | {"scene": "general", "language": "en"}, 1, "pe-scored"),
    "agentic-rewrite": (SEED, 3, "pe-rewritten"),
    "agent-task-synthesis": ({"persona": "A singer"}, 1, "agent-task"),
    "agent-fuzzy-task": (TASK, 1, "agent-fuzzy-task"),
    "agent-tool-check": (FUZZY, 1, "agent-tool-check"),
    "agent-trajectory": (CHECKED, 10, "agent-trajectory"),
    "agent-rubrics": (ROLLOUT, 1, "agent-rubrics"),
}
"""For each stage: a row, the calls that three copies of it make, and the shape that comes out."""


@pytest.fixture
def call(distill, server):
    return lambda stage, rows, **params: distill(
        stage, rows, "--base-url", server.url, "--model", "m", **params
    )


def test_every_model_stage_has_a_case():
    assert CASES.keys() == {name for name, stage in STAGES.items() if issubclass(stage, ModelStage)}


@pytest.mark.parametrize("stage", CASES)
def test_a_stage_writes_its_shape(call, server, stage):
    row, calls, shape = CASES[stage]
    result = call(stage.replace("-", "_"), [row] * (1 if stage == "agent-rubrics" else 3))
    assert (result.status, result.codes) == (0, [])
    assert ({shape_of(made) for made in result.rows()}, len(server.requests)) == ({shape}, calls)
    if "images" in row:
        parts = [request["messages"][-1]["content"] for request in server.requests]
        assert {(each[0]["image_url"]["url"], each[1]["type"]) for each in parts} == {
            (PICTURE, "text")
        }


@pytest.mark.parametrize(
    "recipe", ["instruction", "cot", "multimodal", "dpo", "agent", "prompt-rewriting"]
)
def test_a_bundled_recipe_runs_from_seeds(beam_fmt, server, recipe):
    def script(request, number):
        prompt = prompt_of(request)
        is_ranking = recipe == "dpo" and "Helpfulness" in prompt
        return f"<score>{number % 10}</score>" if is_ranking else teacher(request, number)

    server.script = script
    shutil.copytree(ROOT / "examples/recipes/from-seeds", "r")
    words = ("-o", "out", "--base-url", server.url, "--concurrency", 1)
    result = beam_fmt("run", f"r/{recipe}.yaml", *words)
    assert (result.status, result.codes) == (0, [])
    assert beam_fmt("validate", "out", "--for", result.report["settings"]["to"]).status == 0


def test_blocks_and_workers_change_no_byte(server, jsonl, tmp_path):
    seeds = tmp_path / jsonl({"instruction": f"Question {n}"} for n in range(60))
    options = {"base_url": server.url, "model": "m", "cache": tmp_path / "replies"}
    one = pipelines.distill("generate", seeds, tmp_path / "one", **options)
    two = pipelines.distill(
        "generate", seeds, tmp_path / "two", workers=2, block_size=300, **options
    )
    assert (one["shards"], len(server.requests)) == (two["shards"], 60)


@pytest.mark.parametrize(
    ("reply", "most", "score"),
    [
        ("<score> 7 </score>", 9, 7),
        ("Step 1 is fine. <score>0</score>", 9, 0),
        ("On a 0-9 scale I give 8", 9, 8),
        ("Score: 6/9", 9, 6),
        ("7", 9, 7),
        ("<score>85</score>", 9, None),
        ("<score>-1</score>", 9, None),
        ("<score>7.5</score>", 9, None),
        ("8/10", 9, None),
        ("It has 2 errors.", 9, None),
        ("<score>3</score> or <score>8</score>", 9, None),
        ("correct", 9, None),
        ("<score>true</score>", 1, 1),
        ("The answer is incorrect.", 1, 0),
        ("This is not correct", 1, None),
        ("<score>7</score>", 1, None),
    ],
)
def test_a_score_is_read_only_where_it_is_clear(reply, most, score):
    assert reading.score(reply, most) == score


@given(
    st.lists(st.sampled_from([*'{}[]":,0.-9 \\', "<score>", "</score>", "\\ud800", "a"])).map(
        "".join
    )
)
def test_any_reply_can_be_read(reply):
    assert reading.score(reply, 9) in (None, *range(10))
    assert isinstance(reading.first_json(reply, "{"), dict | None)
    assert not isinstance(reading.salvaged(reply, "a"), list | dict)


def test_a_judge_keeps_failure_apart_from_a_verdict(call, server):
    replies = {"h a": "<score>8</score>", "c a": "Hmm", "h b": completion("<score>1", "length")}
    server.script = lambda request, _: replies.get(prompt_of(request), replies["h b"])
    prompts = {"helpfulness": "h {output}", "correctness": "c {output}"}
    rows = [SEED | {"response": "a", "model_id": "own"}, SEED | {"response": "b"}]
    result = call("instruct-eval", rows, prompts=prompts, metrics=[*prompts], model_id="judge")
    assert result.rows() == [rows[0] | {"helpfulness": 8, "correctness": None}]
    assert result.report["by_code"] == {"cut-off-reply": 1, "unscored-metric": 1}
    assert {(r["model"], r["temperature"], r["max_tokens"]) for r in server.requests} == {
        ("judge", 0, 512)
    }


def test_an_unjudged_candidate_is_left_out(call, server):
    server.script = lambda request, _: prompt_of(request)
    row = SEED | {"candidates": ["8", "?", "", "2"]}
    result = call("score-candidates", [row], prompts={"own": "{output}"}, metrics=["own"])
    assert result.rows() == [row | {"candidates": ["8", "2"], "candidate_scores": [8.0, 2.0]}]


@pytest.mark.parametrize(
    "stage", ["instruction-refinement", "instruction-balance", "agentic-rewrite"]
)
def test_a_reply_in_the_wrong_form_is_rejected(call, server, stage):
    server.script = lambda *_: '{"sorry": "I cannot help."}'
    assert call(stage, [SEED]).codes == ["unreadable-reply"]


@pytest.mark.parametrize(
    "template", ["{instrution}", "{}", "{instruction.x}", "{instruction", "Hi"]
)
def test_a_bad_template_is_refused_before_any_call(call, server, template):
    result = call("generate", [SEED], prompt_template=template)
    assert (result.status, server.requests) == (2, []) and "{instruction}" in result.stderr


def test_separate_reasoning_reaches_the_training_row(call, distill, server):
    server.script = lambda *_: completion("4", reasoning="Add.")
    (row,) = call("cot-distill", [{"id": 1, "problem": "2+2?", "answer": "4"}]).rows()
    marked = (
        "<|begin_of_thought|>Add.<|end_of_thought|>\n\n<|begin_of_solution|>4<|end_of_solution|>"
    )
    sections = {"response": marked, "thought": "Add.", "solution": "4"}
    assert row == {"id": 1, "instruction": "2+2?", "answer": "4", **sections}
    (chat,) = distill("build-sft", call("generate", [SEED]).rows()).rows()
    assert chat["messages"][-1] == {
        "role": "assistant",
        "content": "4",
        "reasoning_content": "Add.",
    }


def test_an_expansion_repeats_an_empty_round_and_drops_used_topics(call, server):
    replies = ["[]", '```json\n[{"topic": "a", "prompt": "A"}, "B"]\n``` Enjoy!']
    replies.append('[{"topic": "a", "prompt": "C"}, {"topic": "d", "prompt": "D"}]')
    server.script = lambda _, number: replies[number]
    rows = call("seed-anchored-expansion", [{"instruction": "Draw"}], rounds=2).rows()
    made = [("A", "seed_0", 0, "a"), ("B", "seed_0", 0, ""), ("D", "seed_0", 1, "d")]
    assert [tuple(row.values()) for row in rows] == made and "\n- a\n" in server.prompts[2]


def test_a_rollout_at_its_limit_invents_no_answer(call):
    (row,) = call("agent-trajectory", [CHECKED], repeat_times=1, max_steps=2).rows()
    assert row["task_finished"] == "Max steps" and len(row["tool_call_history"]) == 1
    assert row["trajectory"][-1]["content"] == '<tool_response>{"halls": 3}</tool_response>'


def test_rubrics_group_rollouts_and_read_the_verdict(call, server):
    verdicts = {
        "a": ("Nothing to discard here. KEEP", "The best is a_solution_2.json."),
        "b": ("Keep in mind that they stray. DISCARD", "b_solution_1.json"),
        "c": ("KEEP", "solution.json"),
    }

    def script(request, _):
        check, best = verdicts[prompt_of(request)]
        tags = {"alignment_check": check, "rubrics": "r", "final": "f", "best_solution": best}
        return "".join(f"<{tag}>{text}</{tag}>" for tag, text in tags.items())

    server.script = script
    rows = [
        ROLLOUT | {"id": task, "fuzzy_task": task, "solution_id": f"{task}_solution_{n}.json"}
        for n in (1, 2)
        for task in verdicts
    ]
    result = call("agent-rubrics", rows, prompt_template="{task_description}")
    (row,) = result.rows()
    assert (row["best_solution_id"], row["trajectories"]) == ("a_solution_2.json", rows[::3])
    counts = {"read": 6, "kept": 2, "rejected": 2, "duplicates": 0, "filtered": 2, "written": 1}
    assert result.report["counts"] == counts


def test_the_transform_gives_rows_and_rejects(server, tmp_path):
    import apache_beam as beam
    from apache_beam.testing.util import assert_that, equal_to

    from transforms import Distill

    server.script = lambda request, _: prompt_of(request).upper()
    with beam.Pipeline("FnApiRunner") as pipeline:
        rows = pipeline | beam.Create([{"instruction": "a"}, {"instruction": "b"}, {"x": 1}, "{"])
        results = rows | Distill("generate", base_url=server.url, cache=tmp_path, concurrency=2)
        replies = results.kept | beam.Map(lambda item: item.value["response"])
        assert_that(replies, equal_to(["A", "B"]))
        codes = results.rejected | beam.Map(lambda row: row.code)
        assert_that(codes, equal_to(["wrong-shape", "invalid-json"]), label="Codes")


def test_a_blank_problem_does_not_replace_the_instruction_that_was_answered(call):
    (row,) = call("cot-distill", [{"problem": " ", "instruction": "2+2?"}]).rows()
    assert row["instruction"] == "2+2?"
