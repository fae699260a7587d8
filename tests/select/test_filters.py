"""Comparisons in --where, and limits on length."""

from pathlib import Path

import openpyxl
import pytest

from beam_fmt import convert_rows
from tests.rows import chat, pair, turn
from tests.select.rows import prompts, qa

SCORES = [2, 3, 3.5, "4", " 1e1", None, "high", True, [5], "nan", 10**30]


def kept(rows, **options):
    return [row["n"] for row in convert_rows(rows, "messages", rejected=[], **options)]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (["score>=3"], [1, 2, 3, 4, 10]),
        (["score > 3", "score<=10"], [2, 3, 4]),
        (["score<3"], [0]),
        ([f"score>{10**30 - 1}"], [10]),
        (["score!=3", "score!=high", "score!=5"], [0, 2, 3, 4, 5, 7, 9, 10, 11]),
        (["score=2", "score=3", "n>0"], [1]),
    ],
)
def test_an_ordering_holds_only_for_numbers(where, expected):
    rows = [*(qa("Q", score=score, n=n) for n, score in enumerate(SCORES)), qa("Q", n=11)]
    assert kept(rows, where=where) == expected


def test_a_csv_cell_is_a_number_and_a_json_text_is_not(merge):
    Path("a.csv").write_text("instruction,output,v\nA,a,3.10\nB,b,3.1\nC,c,03.1\nD,d,\nE,e,12\n")
    assert prompts(merge("a.csv", where="v=3.1")) == ["A", "B"]
    assert prompts(merge("a.csv", where=["v!=3.1", "v>3"])) == ["C", "E"]
    assert prompts(merge([qa("A", v="3.10"), qa("B", v="3.1")], where="v=3.1")) == ["B"]


def test_turns_are_counted_without_the_system_prompt():
    rows = [chat(order, n=n) for n, order in enumerate(["ua", "sua", "uaua", "suauaua"])]
    assert kept(rows, max_turns=2) == [0, 1]
    assert kept(rows, min_turns=3, max_turns=4) == [2]


def test_characters_are_those_of_the_longer_side_with_its_reasoning():
    thinking = chat(turn("u", "ab"), turn("a", "c", reasoning_content="学" * 7), n=0)
    rows = [thinking, pair("x" * 8, "y" * 3, n=1), qa("abcd", "efghi", n=2)]
    assert kept(rows, min_chars=10, max_chars=10) == [0, 1]
    assert kept(rows, max_chars=9) == [2]


def test_a_cell_of_a_workbook_is_a_number_too(merge):
    book = openpyxl.Workbook()
    for cells in (["instruction", "output", "v"], ["A", "a", 5.0], ["B", "b", 4.5]):
        book.active.append(cells)
    book.save("a.xlsx")
    assert prompts(merge("a.xlsx", where="v=5.0")) == ["A"]
    assert prompts(merge("a.xlsx", where="v!=4.50")) == ["A"]
