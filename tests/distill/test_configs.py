"""EasyDistill's config files, run as they are."""

import os
from pathlib import Path

import pytest
import yaml

from tests.conftest import read_jsonl

KEY = "sk-a-key-that-must-stay-secret"
DATASET = {"input_path": "in.jsonl", "output_path": "made/sft.jsonl"}


@pytest.fixture
def run(beam_fmt, jsonl, server, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))  # A config adds to the environment.
    jsonl([{"instruction": "2+2?", "answer": "4"}, {"instruction": "1+3?", "answer": "4"}])
    Path(".env").write_text(f"MY_URL={server.url.removesuffix('/v1')}\nMY_KEY={KEY}\n")

    def run(*options, **config):
        backend = {
            "type": "pai_eas",
            "endpoint_url": "${MY_URL}",
            "token": "$MY_KEY",
            "model_id": "m",
        }
        Path("config.yaml").write_text(
            yaml.dump({"backend": backend, "dataset": DATASET, **config})
        )
        return beam_fmt("run", "config.yaml", *options)

    return run


def test_the_default_job_writes_conversations(run, server):
    generation = {"system_prompt": "It costs $5, and $x$ is 2.", "temperature": None}
    result = run(generation=generation, dataset=DATASET | {"min_length": 10})
    row, _ = read_jsonl(Path("made/sft.jsonl"))
    assert row["messages"][0]["content"] == generation["system_prompt"]
    assert row["metadata"] == {
        "source": "teacher_model",
        "model": "m",
        "request_id": "0",
        "backend": "pai_eas",
        "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
        "answer": "4",
    }
    assert server.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert "no effect in instruct_distill: dataset.min_length" in result.stderr


def test_a_written_key_goes_into_no_file(run, server):
    assert run(backend={"type": "openai", "base_url": server.url, "api_key": KEY}).status == 0
    assert server.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert not any(KEY.encode() in p.read_bytes() for p in Path("made").rglob("*") if p.is_file())


def test_a_pipeline_writes_each_file_that_it_names(run, server):
    server.script = lambda _, number: f"The answer is {4 + number % 2}."
    config = {
        "job_type": "dpo_data_build",
        "dataset": DATASET | {"output_path": "dpo.json"},
        "generation": {"temperature": 0.8, "max_workers": 1},
        "preference": {"scorer": "cot", "n": 3},
        "pipeline": [
            {"stage": "generate_candidates", "config": {"n": 2}, "output_path": "a/1.jsonl"},
            {"stage": "score_candidates", "output_path": "a/2.jsonl"},
            {"stage": "build_preference_pairs", "config": None},
            {"stage": "build_preference_dataset"},
        ],
    }
    assert (run(**config).status, run(**config).status) == (0, 0)
    assert [each["temperature"] for each in server.requests] == [0.8] * 4
    assert "candidate_scores" in read_jsonl(Path("a/2.jsonl"))[0]
    assert [row["chosen"] for row in read_jsonl(Path("dpo.json"))] == ["The answer is 4."] * 2
    Path("a/1.jsonl").write_text("mine")
    assert "a/1.jsonl is not as beam-fmt wrote it" in run(**config).stderr
    assert run("--overwrite", **config).status == 0


def test_a_judge_job_reads_conversations(run, jsonl):
    turns = [{"role": "user", "content": "2+2?"}, {"role": "assistant", "content": "4"}]
    jsonl([{"messages": turns, "metadata": {}}])
    run(job_type="instruct_eval", eval={"metrics": ["correctness"]})
    row = {"id": "0", "instruction": "2+2?", "output": "4", "correctness": True}
    assert read_jsonl(Path("made/sft.jsonl")) == [row]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"job_type": "t2v_distill", "x": "${UNSET}"}, "does not run the job type 't2v_distill'"),
        ({"generation": {"temprature": 1}}, "Did you mean 'temperature'?"),
        ({"generation": {"system_prompt": "${UNSET}"}}, "UNSET is not set"),
        ({"job_type": "agent_distill"}, "needs a `pipeline`"),
        ({"backend": {"type": "wanx"}}, "no back end of type 'wanx'"),
        ({"dataset": {"input_path": "in.jsonl"}}, "`dataset.output_path` must name a file"),
    ],
)
def test_a_bad_config_is_refused_before_any_call(run, server, config, message):
    result = run(**config)
    assert (result.status, server.requests) == (2, []) and message in result.stderr


@pytest.mark.parametrize("paths", [DATASET, {}])
def test_the_limits_of_dataset_never_cut_a_rewrite(run, server, jsonl, paths):
    jsonl([{"instruction": "2+2?", "response": "Two and two make four."}])
    server.script = lambda *_: "It is four."
    dataset = paths | {"max_length": 5}
    result = run("in.jsonl", "-o", "a.jsonl", job_type="cot_long2short", dataset=dataset)
    assert [row["response"] for row in read_jsonl(Path("a.jsonl"))] == ["It is four."]
    assert "no effect in cot_long2short: dataset.max_length" in result.stderr
