"""--where, --source-column, --sample, --shuffle and --split."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_fmt.select.numbering import Sample
from tests.select.rows import chat, prompts, qa

HUNDREDS = [qa(f"Q{n}") for n in range(300)]


def test_where_takes_any_value_of_a_column_and_all_columns(convert):
    rows = [
        qa("A", lang="en", meta={"score": 5}, label=True),
        qa("B", lang=["de", "zh"], meta={"score": 5.0}, label=True),
        qa("C", lang="fr", meta={"score": 5}, label=True),
        qa("D", lang="en", label=True),
        qa("E", lang="en", meta={"score": 5}, label=False),
    ]
    conditions = ("lang=en", "lang=zh", "meta.score=5", "label=true")
    result = convert(rows, "messages", *(f"--where={each}" for each in conditions))
    assert prompts(result) == ["A", "B"]
    assert [row["message"] for row in result.rows("filtered")] == [
        "`lang` is 'fr'",
        "`meta.score` is missing",
        "`label` is 'false'",
    ]


def test_a_misspelt_column_is_named(convert):
    result = convert([qa("A", lang="en")], "messages", "--where", "lnag=en")
    assert result.status == 1
    assert "No row has a column named lnag" in result.stderr


def test_the_source_column_overwrites_nothing(merge):
    result = merge([qa("A")], [qa("B"), qa("C", source="wiki")], source_column="source")
    assert [row["source"] for row in result.rows()] == ["a.jsonl", "b.jsonl", "wiki"]


def test_a_sample_is_exact_for_each_input_and_grows_by_adding(merge):
    copies = [qa("Same")] * 50
    few, more = (merge(HUNDREDS, copies, [qa("Z")], sample=size) for size in (20, "10%"))
    assert [each["kept"] for each in few.report["by_file"].values()] == [20, 20, 1]
    assert [each["kept"] for each in more.report["by_file"].values()] == [30, 5, 1]
    assert set(prompts(few)) < set(prompts(more))
    numbers = [int(text[1:]) for text in prompts(few)[:20]]
    assert numbers == sorted(numbers)
    assert {number // 100 for number in numbers} == {0, 1, 2}


@given(st.integers(1, 3000), st.integers(1, 3000))
def test_a_sample_has_the_size_asked_for(total, wanted):
    numbers = np.arange(total)
    rows = numbers.astype([("id", "u8")])
    assert total - len(Sample(wanted).decide(rows, numbers, total)) == min(wanted, total)


def test_a_shuffle_follows_its_seed_and_parts_copies(merge):
    rows = [qa("Same")] * 100 + HUNDREDS
    first, second = (prompts(merge(rows, shuffle=seed)) for seed in (0, 1))
    assert first != second
    assert sorted(first) == sorted(second) == sorted(row["instruction"] for row in rows)
    assert 30 < first[:200].count("Same") < 70


def test_everything_together_gives_the_same_bytes_from_any_blocks(merge):
    options = {"dedupe": "exact", "sample": "80%", "shuffle": 7, "split": "a=0.7,b=0.3"}
    one = merge(HUNDREDS, [*HUNDREDS[::2], qa("Z")], **options)
    many = merge(HUNDREDS, [*HUNDREDS[::2], qa("Z")], **options, block_size=900, workers=2)
    assert one.report["shards"] == many.report["shards"]
    assert one.report["counts"]["written"] == 241


def test_a_prompt_keeps_its_side_whatever_else_there_is(merge):
    split = {"train": 0.8, "validation": 0.2}
    before = merge(HUNDREDS, split=split)
    variants = [chat(f" q{n}\n", "Other", "More", "Yes") for n in range(300)]
    after = merge(variants, HUNDREDS, split=split)
    held_out = prompts(before, "data/validation")
    assert 40 < len(held_out) < 80
    assert [text.strip().upper() for text in prompts(after, "data/validation")] == held_out * 2
    assert "data/validation" in (before.out / "README.md").read_text()
    assert len(json.loads((before.out / "dataset_info.json").read_text())) == 2


def test_one_question_about_many_images_is_many_prompts(merge):
    rows = [chat("<image>Describe.", "A cat.", images=[f"{n}.png"]) for n in range(40)]
    result = merge(rows, split="train=50%,test=49.9999%,rare=0.0001%")
    assert 10 < len(result.rows("data/test")) < 30
    assert any("No prompt fell to rare" in note for note in result.report["notes"])


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--threshold 0.9", "Add --dedupe near"),
        ("--dedupe near --threshold 80", "Give 0.5 to 1"),
        ("--dedupe near --threshold nan", "Give 0.5 to 1"),
        ("--dedupe-on prompt", "Add --dedupe exact"),
        ("--ngram 8", "Add --decontaminate"),
        ("--exclude nowhere", "Check the path"),
        ("--sample 0.1", "or a share (5%)"),
        ("--split train=0.9,test=0.2", "add up to 1.1"),
        ("--split ../up=1", "Use a name such as"),
        ("--split a=0.5,A=0.5", "twice"),
        ("--split a=x", "Give a share"),
        ("--where score==3", "COLUMN=VALUE"),
        ("--where score=>3", "COLUMN=VALUE"),
        ("--where score>high", "Give > a number"),
        ("--min-tokens 5", "Add --tokenizer"),
        ("--min-turns 4 --max-turns 2", "Give 4 or more"),
        ("--source-column messages", "Try `source`"),
    ],
)
def test_mistakes_end_in_advice(convert, options, advice):
    result = convert([qa("Q")], "messages", *options.split())
    assert result.status == 2
    assert advice in result.stderr
