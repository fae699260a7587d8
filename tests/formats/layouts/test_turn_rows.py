"""Rows of one turn each are joined into conversations."""

import random
from types import SimpleNamespace

import numpy as np
import pytest

from beam_fmt import Problem, convert_row
from beam_fmt.api import batch_of
from beam_fmt.core.selection import decide, scatter
from beam_fmt.core.tally import Tally
from beam_fmt.formats.layouts.turn_rows import turn_columns
from beam_fmt.steps.joining import GatherTurns
from pipelines import convert as convert_job
from tests.conftest import read_jsonl


def texts(rows):
    return [[turn["content"] for turn in row["messages"]] for row in rows]


def said(number, turn, /, **more):
    return {"role": ("user", "assistant")[turn % 2], "text": f"{number}.{turn}", **more}


def test_scattered_turns_are_joined_alike_whatever_the_blocks(jsonl, tmp_path, monkeypatch):
    monkeypatch.setattr("beam_fmt.engine.passes._BATCH_SIZE", 500)
    monkeypatch.setattr("beam_fmt.engine.views._INPUT_FOR_A_PARTITION", 5000)
    rows = [said(n, t, conversation_id=n, turn=t) for n in range(60) for t in range(4)]
    random.Random(1).shuffle(rows)
    order = dict.fromkeys(row["conversation_id"] for row in rows)
    for size in (2000, None):
        out = tmp_path / f"out-{size}"
        report = convert_job(tmp_path / jsonl(rows), "messages", out, block_size=size, workers=1)
        written = read_jsonl(*sorted(out.glob("data/*")))
        assert texts(written) == [[f"{n}.{t}" for t in range(4)] for n in order]
        assert report["by_code"] == {"joined-turn": 180}


def test_a_tree_gives_its_best_path_and_accounts_for_every_row(convert):
    def node(name, parent, turn, rank=None):
        return said(name, turn, message_id=name, parent_id=parent, rank=rank)

    rows = [node("worse", "root", 1, 1), node("best", "root", 1, 0), node("root", None, 0)]
    rows += [node("open", "best", 2), node("orphan", "gone", 1), node("loop", "loop", 1)]
    result = convert(rows)
    assert texts(result.rows()) == [["root.0", "best.1"]]
    assert result.report["by_code"] == {"joined-turn": 1, "other-branch": 2, "lone-turn": 2}


def test_the_first_row_need_not_show_that_the_rest_are_a_tree(convert):
    root = said("root", 0, message_id="root", message_tree_id=1)
    replies = [
        said(name, 1, message_id=name, message_tree_id=1, parent_id="root", rank=rank)
        for rank, name in ((1, "worse"), (0, "best"))
    ]
    result = convert([{"prompt": "Hi", "response": "Yes?"}, root, *replies])
    assert texts(result.rows()) == [["Hi", "Yes?"], ["root.0", "best.1"]]


def test_no_group_of_links_holds_more_than_its_share_of_the_conversations():
    rows = [said(n, t, chat_id=n) for n in range(400) for t in range(2)]
    gather, ids = GatherTurns(turn_columns(rows[0], None, {})), np.arange(800, dtype=np.uint64)
    entries = gather.entries(gather.keys(batch_of(rows, range(800))), ids, ids)
    ((_, counts),) = scatter(gather, entries, 8)
    ((_, span),) = decide(gather, 0, [counts], None, 8, Tally())
    groups = decide(gather, 1, [span], SimpleNamespace(entries=lambda: entries), 8, Tally())
    assert len(counts) == 1
    assert max(len(links) for _, links in groups) < 160


def test_a_private_grouping_column_is_asked_for(convert):
    rows = [said(0, turn, c_id="x") for turn in range(2)]
    assert "--group-by c_id" in convert(rows).errors[0]["message"]
    (row,) = convert(rows, "messages", "--group-by", "c_id").rows()
    assert (texts([row]), row["c_id"]) == ([["0.0", "0.1"]], "x")
    with pytest.raises(Problem, match="one turn"):
        convert_row(rows[0], "messages")


def test_inspect_shows_whole_conversations(beam_fmt, jsonl):
    shown = beam_fmt("inspect", jsonl([said(0, turn, chat_id=1) for turn in range(2)])).stdout
    assert "turn-rows" in shown
    assert "assistant 0.1" in " ".join(shown.split())
