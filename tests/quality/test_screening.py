"""The screen lets no row pass in which a filter would find something."""

import random

import pytest

from beam_fmt.core.batch import Batch, Origin
from beam_fmt.core.step import run_steps
from beam_fmt.inspection.checks import steps_for
from beam_fmt.quality.codes import FILTERS
from beam_fmt.quality.judging import judge
from tests.quality.labelled_sets import expanded, labelled
from tests.rows import call, calling, chat, pair, turn

CASES = [
    expanded(case)
    for part in ("tuning", "held_out")
    for cases in labelled(part).values()
    for case in (*cases["true"], *cases["alike"])
    if isinstance(case, str)
]
EDGES = [*[""] * 20, *' \n\t\r"\\\x07\x1d\x1e\x1f\u3000é中', "\\n", "\\\\\n", "\n\n", "<think>"]
OWN = (("pii", r"^EMP\d+$"), ("secret", r'a\\"b'), ("identity", r"Zork\z"), ("refusal", "a\tb"))
OWN_CASES = ["EMP12", 'a\\"b', "I am Zork", "a\tb"]


def drawn_rows(seed, count):
    draw = random.Random(seed)

    def text():
        if draw.random() < 0.5:
            return "Fine."
        return draw.choice(EDGES) + draw.choice(CASES + OWN_CASES * 5) + draw.choice(EDGES)

    kinds = [
        lambda: chat(turn("u", text()), turn("a", text())),
        lambda: chat(turn("u"), turn("a", text()), turn("u"), turn("a", text()), note=text()),
        lambda: chat(turn("u"), turn("a", f"<think>{text()}</think>{text()}")),
        lambda: chat(turn("u"), turn("a", text(), reasoning_content=text())),
        lambda: chat(turn("u"), calling(call()), turn("t", text()), turn("a", text())),
        lambda: pair(text(), text()),
        lambda: {"instruction": text(), "input": text(), "output": text()},
    ]
    return [draw.choice(kinds)() for _ in range(count)]


@pytest.mark.parametrize("own", [(), OWN])
def test_every_filter_that_finds_something_is_among_the_suspected(own):
    rows = drawn_rows(1, 1200)
    batch = Batch(rows, range(len(rows)), [Origin("rows")] * len(rows), [b""] * len(rows))
    records = run_steps(steps_for("messages", {}, "parse"), batch).items
    filters = judge(tuple(FILTERS), own)
    suspects, met = filters.suspects(records), set()
    for index, record in enumerate(records):
        found = {each.code for each in filters.findings(record, set(FILTERS))}
        assert found <= suspects.get(index, set()), record
        met |= found
    assert met == set(FILTERS) - {"bad-arguments"}
    assert own or len(suspects) < 0.9 * len(records)
