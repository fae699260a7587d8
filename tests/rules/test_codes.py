"""One row for each code of the readers and the rules, and the target for which it is an error."""

import pytest

from beam_fmt import Problem, convert_row
from beam_fmt.catalogue import all_problems
from beam_fmt.formats import FORMATS
from beam_fmt.rules import RULES
from tests.rows import CLOCK, call, calling, chat, pair, sharegpt, turn

U, A = turn("u"), turn("a")
PICTURE = turn("u", "<image>x")
TWO_CALLS = calling(call(id="1"), call(id="2"))
CLIP = {"reference": "a.mp4", "clip": {"startOffset": "5s"}}

ERRORS = {
    "invalid-json": ('{"a": "b"c"}', "messages"),
    "invalid-encoding": (b'{"messages": [{"role": "user", "content": "caf\xe9"}]}', "messages"),
    "unpaired-surrogate": ('{"instruction": "\\ud83d"}', "messages"),
    "too-deep": ('{"instruction": "x", "a": ' + "[" * 101 + "]" * 101 + "}", "messages"),
    "not-an-object": ("null", "messages"),
    "unknown-shape": ({"ask": "x", "say": "y"}, "messages"),
    "unstructured-text": ({"text": "Once upon a time"}, "messages"),
    "stepwise-row": ({"prompt": "q", "completions": ["a"], "labels": [True]}, "trl"),
    "ambiguous-row": ({"question": "q", "answer": "4", "solution": "IV"}, "messages"),
    "value-as-text": ({"instruction": "q", "output": {"a": 1}}, "messages"),
    "unread-answer": ({"question": "q", "remedy": "Rest for a day."}, "messages"),
    "unclear-vote": ({"prompt": "q", "response_a": "x", "response_b": "y"}, "messages"),
    "unclear-loss-flag": (chat(U, turn("a", mask=True)), "messages"),
    "unfinished-answer": (chat(U, response={"error": {"code": 429}}), "messages"),
    "invalid-field": ({"query": "q", "response": "a", "history": [["alone"]]}, "messages"),
    "unknown-role": (sharegpt(("narrator", "x")), "messages"),
    "unknown-part": (chat(turn("u", [{"type": "document", "source": {}}]), A), "messages"),
    "invalid-tools": (chat("ua", tools="[{"), "messages"),
    "invalid-tool-call": (chat(U, calling(call(arguments='{"at": '))), "messages"),
    "conflicting-reasoning": (chat(U, turn("a", "<think>1</think>x", thinking="2")), "messages"),
    "marker-in-reasoning": (chat(U, turn("a", thinking="a </think> b")), "sharegpt"),
    "placeholder-mismatch": (chat(PICTURE, A, images=["a.png", "b.png"]), "messages"),
    "incomplete-pair": ({"prompt": "q", "chosen": "a"}, "messages"),
    "ambiguous-pair": ({**pair(), **chat("ua")}, "messages"),
    "empty-conversation": (chat("s"), "messages"),
    "empty-prompt": ({"instruction": " ", "output": "a"}, "messages"),
    "empty-answer": (chat(U, turn("a", "<think>and so</think>\n\u3000")), "messages"),
    "unanswered-example": (chat("u", label=True), "messages"),
    "cannot-hold-preference": (pair(), "huawei-alpaca"),
    "cannot-hold-labels": (chat("ua", label=False), "openai"),
    "cannot-hold-tools": (chat(U, calling()), "alpaca"),
    "cannot-hold-reasoning": (chat(U, turn("a", thinking="hm")), "openai"),
    "cannot-hold-weights": (chat(U, turn("a", weight=0), U, A), "sharegpt"),
    "cannot-hold-system": (chat("sua"), "llava"),
    "cannot-hold-images": (chat("ua", images="a.png"), "hermes"),
    "cannot-hold-videos": (chat("ua", videos="a.mp4"), "trl"),
    "cannot-hold-audios": (chat("ua", audios="a.wav"), "bedrock"),
    "cannot-hold-answer": (chat("ua"), "verl"),
    "no-prompt": (chat("a"), "openai"),
    "assistant-first": (chat("aua"), "sharegpt"),
    "late-system": (chat("uasua"), "swift-messages"),
    "repeated-role": (chat("uua"), "bedrock"),
    "result-without-call": (chat("uata"), "trl"),
    "no-answer": (chat("uau"), "huawei-standard"),
    "diverging-pair": (pair([A, U, A]), "openai"),
    "long-pair": (pair([A, U, A]), "sharegpt"),
    "empty-turn": (chat(U, turn("a", ""), U, A), "bedrock"),
    "unclosed-reasoning": (chat(U, turn("a", "<think>and then")), "alpaca"),
    "equal-sides": (pair("same", "same"), "trl"),
    "reserved-word": (chat(turn("u", "Note: User: hi"), A), "bedrock"),
    "no-ground-truth": (chat("u"), "verl"),
    "undeclared-tool": (chat(U, calling(call("tides")), tools=[CLOCK]), "sharegpt"),
    "stray-result": (chat(U, TWO_CALLS, turn("t", tool_call_id="3")), "trl"),
    "missing-result": (chat(U, TWO_CALLS, turn("t"), A), "openai"),
    "skipped-call": (chat(U, TWO_CALLS, turn("t", tool_call_id="2"), A), "sharegpt"),
    "tool-without-properties": (chat("ua", tools=[{"name": "f", "parameters": [1]}]), "sharegpt"),
    "literal-tool-tag": (chat(U, calling(content="<tool_call>{}</tool_call>")), "sharegpt"),
    "literal-placeholder": (chat(turn("u", "Use the <video> tag"), A), "sharegpt"),
    "media-outside-prompt": (chat(U, turn("a", "<image>"), images="a.png"), "openai"),
    "media-in-system": (chat(turn("s", "<image>"), U, A, images="a.png"), "sharegpt"),
    "media-in-sides": (pair("<image>", images="a.png"), "alpaca"),
    "media-in-pair": (pair(images="a.png"), "vertex"),
    "too-many-images": (chat("ua", images=["a.png", "b.png"]), "llava"),
    "crowded-turn": (chat("ua", images="a.png", videos="a.mp4"), "bedrock"),
    "video-frames": (chat("ua", videos=[["1.png", "2.png"]]), "vertex"),
    "too-many-videos": (chat("ua", videos=["a.mp4", "b.mp4"]), "vertex"),
    "too-many-audios": (chat("ua", audios=["a.wav", "b.wav"]), "vertex"),
    "video-in-pair": (pair(videos="a.mp4"), "bedrock"),
    "no-bucket-owner": (chat("ua", images="s3://b/a.png"), "bedrock"),
    "cannot-hold-clip": (chat(turn("u", media_details=[CLIP]), A, videos="a.mp4"), "sharegpt"),
    "text-beside-call": (chat(U, calling(content="Let me see.")), "mistral"),
    "tools-in-pair": (pair(tools=[CLOCK]), "axolotl"),
    "weights-in-pair": (pair([turn("a", weight=0)]), "axolotl"),
    "unfit-tool-name": (chat(U, calling(call("math.factorial"))), "openai"),
    "unfit-tool": (chat("ua", tools=[{"name": "f"}]), "bedrock"),
    "unfilled-slots": (chat(U, turn("a", "<bbox>"), objects={"bbox": [[0, 0, 1, 1]]}), "sharegpt"),
    "fractional-weight": (chat(U, turn("a", weight=0.5)), "openai"),
    "weighted-prompt": (chat(turn("u", loss=True), A), "swift-messages"),
    "inner-weights": (chat(U, A, U, turn("a", weight=0)), "trl"),
    "earlier-answers": (chat("uaua"), "trl-completion"),
}
WARNINGS = {
    "calls-without-tools": chat(U, calling()),
    "label-not-boolean": chat("ua", label=0),
    "unread-column": {"query": "Who?", "input": "1843", "answer": "Ada"},
    "second-system-prompt": chat("sua", system="other"),
    "instruction-turn": sharegpt(("instruction", "do"), ("human", "q"), ("gpt", "a")),
    "raw-text-as-chat": {"prompt": "The sky is", "completion": " blue."},
    **{
        code: ERRORS[code][0]
        for code in ("repeated-role", "assistant-first", "equal-sides", "literal-placeholder")
    },
}


@pytest.mark.parametrize("code", ERRORS)
def test_error(code):
    row, target = ERRORS[code]
    with pytest.raises(Problem) as caught:
        convert_row(row, target)
    assert caught.value.code == code


def test_warnings_keep_the_row_and_are_counted_with_its_line(convert):
    result = convert(list(WARNINGS.values()))
    assert result.report["counts"]["kept"] == len(WARNINGS)
    lines = {p["code"]: [e["line"] for e in p["examples"]] for p in result.report["problems"]}
    assert lines == {code: [line] for line, code in enumerate(WARNINGS, 1)}


def test_every_rule_has_a_fixture_and_every_refused_code_a_rule():
    codes = {rule.code for rule in RULES}
    assert codes <= ERRORS.keys() | WARNINGS.keys()
    assert {code for each in FORMATS.values() for code in each.refuses} <= codes


def test_every_code_says_what_it_means_and_how_to_fix_it():
    for code, problem in all_problems().items():
        first, *_, last = problem.paragraphs()
        assert first.endswith("."), code
        assert last.startswith("Fix: "), code
