"""What each filter removes and keeps, and how it is asked for."""

import json

import pytest

from beam_fmt import convert_rows
from beam_fmt.core.problems import UsageError
from beam_fmt.quality import QualityOptions
from beam_fmt.steps.feature import Context
from tests.quality.labelled_sets import labelled, removed
from tests.rows import chat, pair, turn

REFUSAL = "I'm sorry, but I can't help with that."
LOOP = "I must check the sum once more. " * 9
FRENCH = "La photosynthèse permet aux plantes de transformer la lumière du soleil en énergie."


def answered(text, prompt="Go on.", **columns):
    return chat(turn("u", prompt), turn("a", text), **columns)


def lost(rows, to="messages", **options):
    rejected = []
    list(convert_rows(rows, to, rejected=rejected, **options))
    return [(each.line, each.code) for each in rejected]


@pytest.mark.parametrize(("name", "cases"), labelled("tuning").items())
def test_the_cases_that_were_tuned_on(name, cases):
    assert removed(name, cases["true"]) == cases["true"]
    assert removed(name, cases["alike"]) == []


@pytest.mark.parametrize(("name", "cases"), labelled("held_out").items())
def test_the_held_out_cases(name, cases):
    assert len(removed(name, cases["true"])) >= 0.8 * len(cases["true"])
    assert removed(name, cases["alike"]) == []


def test_a_filtered_row_has_its_code_and_the_words_that_matched(convert):
    result = convert([answered("Four."), answered(REFUSAL)], "alpaca", "--filter", "all")
    (entry,) = result.rows("filtered")
    assert (entry["line"], entry["code"]) == (2, "refusal")
    assert "I can't" in entry["message"]
    assert len(result.rows()) == 1


def test_without_a_filter_nothing_goes_and_the_rates_are_shown(convert):
    result = convert([answered("Four."), answered(REFUSAL)])
    assert len(result.rows()) == 2
    (rate,) = result.report["filter_rates"]["filters"]
    assert (rate["rate"], rate["option"]) == (0.5, "--filter refusal")
    assert rate["examples"][0]["line"] == 2
    assert "add --filter refusal" in result.stderr
    assert "--filter refusal" in (result.out / "report.html").read_text("utf-8")


def test_answers_that_are_meant_as_bad_are_not_judged():
    unweighted = chat(turn("u"), turn("a", REFUSAL, weight=0), turn("u"), turn("a"))
    rows = [pair("Four.", REFUSAL), answered(REFUSAL, label=False), unweighted, pair(REFUSAL)]
    assert lost(rows, filter="refusal") == [(4, "refusal")]


def test_reasoning_counts_for_loops_and_not_for_refusals():
    rows = [
        chat(turn("u"), turn("a", "Four.", reasoning_content=LOOP)),
        answered(f"<think>{REFUSAL}</think>Four."),
        answered("<think>Hm.</think>It is not appropriate to ask that."),
        answered(LOOP, "Write this sentence 9 times."),
    ]
    assert lost(rows, filter="all", reasoning="markers") == [(1, "repetition"), (3, "refusal")]


def test_a_finish_reason_of_length_is_a_cut():
    rows = [
        answered("Four.", finish_reason="length"),
        answered("Four.", finish_reason="stop"),
        answered("Four.", meta={"stop_reason": "max_tokens"}),
        chat(turn("u"), turn("a", "Four.", finish_reason="length")),
    ]
    assert [line for line, _ in lost(rows, filter="cut-off")] == [1, 3, 4]


def test_scores_that_favour_the_rejected_side():
    rows = [
        pair(score_chosen=3, score_rejected=8.5),
        pair(chosen_rating=5, rejected_rating=5),
        pair(chosen_score=None, rejected_score=2),
    ]
    assert lost(rows, filter="weak-pair") == [(1, "weak-pair")]


def test_a_recipe_adds_phrases(beam_fmt, jsonl, tmp_path):
    rows = [answered("Hard PASS (again)."), answered("I am Zork 9."), answered("Four.")]
    step = {"to": "messages", "filter": ["refusal", "identity"]}
    step |= {"phrase": {"refusal": ["hard pass (", "no way"]}, "pattern": {"identity": r"Zork \d"}}
    recipe = {"input": [jsonl(rows)], "steps": [{"convert": step}]}
    (tmp_path / "recipe.yaml").write_text(json.dumps(recipe))
    result = beam_fmt("run", "recipe.yaml", "-o", "out")
    assert [each["code"] for each in result.rows("filtered")] == ["refusal", "identity"]


def test_the_special_tokens_of_a_tokenizer(tmp_path):
    added = [{"content": "@@stop@@", "special": True}, {"content": "<think>", "special": True}]
    (tmp_path / "tokenizer.json").write_text(json.dumps({"added_tokens": added}))
    context = Context(None, values={"tokenizer": tmp_path})
    *_, step = QualityOptions(filter=("control-tokens",)).steps(context)
    assert step.extras == (("control-tokens", r"\@\@stop\@\@"),)


def test_languages():
    rows = [
        answered("Plants turn the light of the sun into energy that they can use."),
        answered(FRENCH),
        answered("Four.", FRENCH),
        answered("Oui."),
        answered("可以用 pandas 的 DataFrame 读取这个 CSV 文件，然后调用 groupby。"),
        answered("光合成は、植物が光をエネルギーに変える仕組みです。"),
        answered(f"Run this:\n```\n# {FRENCH}\n```\n$$\\alpha x + \\beta y = \\gamma$$"),
        answered("Фотосинтез позволяет растениям превращать солнечный свет в энергию."),
    ]
    assert [line for line, _ in lost(rows, language="en,zh")] == [2, 3, 6, 8]
    assert [line for line, _ in lost(rows, language="fr")] == [1, 5, 6, 8]


def test_patterns_for_a_role_or_for_all():
    rows = [answered("x=1", "a"), answered("a", "x=1"), answered("a" * 5000 + "!", "b")]
    assert lost(rows, drop_matching=r"x=\d") == [(1, "matches-pattern"), (2, "matches-pattern")]
    assert lost(rows, drop_matching=r"user=x=\d") == [(2, "matches-pattern")]
    assert lost(rows[2:], drop_matching="(a+)+$") == []


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"filter": "refusals"}, "Did you mean 'refusal'"),
        ({"redact": "refusal"}, "pii, secret"),
        ({"language": "english"}, "cannot name 'english'"),
        ({"drop_matching": "(?=a)"}, "no lookaround"),
        ({"drop_matching": "user="}, "Give a pattern"),
        ({"phrase": "refusal=no"}, "Add --filter refusal"),
        ({"phrase": "cut-off=no"}, "cannot name 'cut-off'"),
    ],
)
def test_usage_errors(options, advice):
    with pytest.raises(UsageError, match=advice):
        lost([], **options)
