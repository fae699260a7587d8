"""Implements --decontaminate. Each worker holds the evaluation sets, so nothing is shuffled."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from beam_fmt.containers import ReadOptions
from beam_fmt.core.batch import Batch
from beam_fmt.core.problems import Problem
from beam_fmt.core.step import Step
from beam_fmt.core.tally import Tally
from beam_fmt.model.equality import plain_parts
from beam_fmt.model.record import USER
from beam_fmt.select.comparing import without_placeholders
from beam_fmt.select.evaluation import Evaluation, load_evaluation, texts_at
from beam_fmt.select.overlaps import Overlap, counterpart, overlap
from beam_fmt.select.words import shingles, whole_hash
from beam_fmt.steps import ParseOptions
from beam_fmt.storage import FileInfo


class Contaminated(Problem):
    """The row shares a passage, or a whole short prompt, with an evaluation set.

    Fix: nothing is wrong with the row. If only stock phrases match, raise --ngram.
    """

    outcome = "filtered"


class Decontaminate(Step):
    """Leaves out the rows that overlap with an evaluation set."""

    weight = 2

    def __init__(
        self, files: tuple[FileInfo, ...], size: int, read: ReadOptions, parse: ParseOptions
    ) -> None:
        self.files, self.size, self.read, self.parse = files, size, read, parse
        self._topic = f"overlap:{self.input_files()[:1]}"

    def input_files(self) -> list[str]:
        return [file.path for file in self.files]

    def depends_on(self) -> Any:
        return self.files

    def evaluation(self) -> Evaluation:
        """Gives the index of the evaluation sets, which each process reads once."""
        return load_evaluation(self.files, self.size, self.read, self.parse)

    def __call__(self, batch: Batch) -> Batch:
        evaluation = self.evaluation()
        turns = [
            (row, turn)
            for row, record in enumerate(batch.items)
            for part in plain_parts(record)
            for turn in part
        ]
        texts = [without_placeholders(turn) for _, turn in turns]
        hashes, counts = shingles(texts, self.size)
        hits, positions = evaluation.find(hashes)
        ends = np.cumsum(counts)
        hit_turns, firsts = np.unique(np.searchsorted(ends, hits, "right"), True)
        # For each contaminated row, the turn and the evaluation row that show it.
        found: dict[int, tuple[int, int]] = {}
        for at, position in zip(hit_turns.tolist(), positions[firsts].tolist(), strict=True):
            found.setdefault(turns[at][0], (at, position))
        for at in np.flatnonzero(counts == 0).tolist() if evaluation.short_prompts else ():
            row, turn = turns[at]
            if turn.role == USER and (known := evaluation.short_prompts.get(whole_hash(texts[at]))):
                found.setdefault(row, (at, known))
        problems: dict[int, Problem] = {}
        for row, (at, position) in sorted(found.items()):
            name = evaluation.name(position)
            shares = (
                f"shares a run of {self.size} tokens with" if counts[at] else "has the prompt of"
            )
            problems[row] = Contaminated(f"{shares} {name}")
            if batch.tally.wants(self._topic, batch.positions[row]):
                own = hits[positions == position] - (ends[at] - counts[at])
                own, text = own[(own >= 0) & (own < counts[at])], texts[at]
                shared = overlap(text, own, self.size) if len(own) else (text, 0, len(text))
                batch.tally.sample(self._topic, batch.positions[row], [*shared, position, name])
        return batch.drop(problems)

    def overlaps(self, tally: Tally) -> Iterator[tuple[int, Overlap, str, Overlap]]:
        """Yields the first few rows' positions and overlaps, with the evaluation rows' own."""
        noted = tally.samples.get(self._topic, ())
        texts = texts_at({facts[3] for _, facts in noted}, self.files, self.read, self.parse)
        for position, (text, start, end, other, name) in noted:
            if theirs := counterpart((text, start, end), texts[other], self.size):
                yield position, (text, start, end), name, theirs
