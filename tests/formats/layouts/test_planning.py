"""Leaving out the columns that no rule asks for changes no plan, and spares most of the work."""

import random

from beam_fmt.formats.layouts import RULES, leftovers
from beam_fmt.formats.layouts.catalogue import entries
from beam_fmt.formats.layouts.names import Names
from beam_fmt.formats.layouts.planning import layouts_for

COLUMNS = [
    *dict.fromkeys(column for entry in entries().values() for column in entry.columns),
    *("prompt", "response", "response_a", "response_b", "winner", "good_answer", "bad_answer"),
    *("url", "tools", "image_1", "train_turns", "cot", "choices", "column_1", "column_2"),
]


def test_the_same_rules_apply_as_if_they_had_seen_every_column():
    chance = random.Random(1)
    starts = [entry.columns for entry in entries().values()] + [[]] * 100
    for start in starts * 3:
        keys = list(dict.fromkeys([*start, *chance.sample(COLUMNS, chance.randint(0, 12))]))
        layouts, names = layouts_for(keys, 0, None), Names(keys)
        applying = [number for number, rule in enumerate(RULES, 1) if rule(names)]
        assert [number for number, _ in layouts.rearrangers] == applying, keys
        assert len(layouts.checks) == len(leftovers.checks_for(names)), keys


def test_columns_that_no_rule_asks_for_share_one_plan():
    plain = layouts_for(["conversations"], 0, None)
    assert layouts_for(["column_7", "conversations", "views"], 0, None) is plain
