"""The compiled search for loops marks all that the plain one does."""

import random

import numpy as np

from beam_fmt.quality import compiled_loops, loops


def test_it_marks_every_stretch_that_the_plain_function_marks():
    draw = random.Random(1)
    units = ["".join(draw.choices("ab 中文", k=draw.randint(1, 60))) for _ in range(12)]
    text = "".join(draw.choices(units, k=3000)).encode()
    starts = np.array([draw.randrange(len(text) - 6000) for _ in range(1000)])
    spans = np.c_[starts, starts + [int(6000 ** draw.random()) - 1 for _ in starts]]
    plain, fast = np.zeros((2, len(spans)), bool)
    loops.mark_suspects(text, spans, plain)
    compiled_loops.mark_suspects(text, spans, fast)
    assert 100 < plain.sum() <= fast.sum() < 600
    assert fast[plain].all()
