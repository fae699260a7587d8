"""Measure which planted pairs `--dedupe near` finds, against their true similarity.

    python benchmarks/near_curve.py [--pairs 2000] [--seed 0]

Texts are drawn from a Zipf-distributed vocabulary, so that common words and shingles recur as they
do in real text. A copy has tokens replaced, inserted or deleted at random until its prompt and its
answer are both at the wanted similarity, which is computed exactly from their sets of shingles.
"""

import argparse
import itertools
import json
import random
import string
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import pipelines

LEVELS = (0.5, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)
PROMPT_TOKENS, ANSWER_TOKENS = (15, 200), (30, 600)
VOCABULARY = 5000
TOLERANCE = 0.01

Tokens = list[str]
Row = dict[str, str]


class Language:
    def __init__(self, name: str, seed: int) -> None:
        self.name, self.random = name, random.Random(f"{name} {seed}")
        self._space = " " if name == "English" else ""
        self._words = [self._word(number) for number in range(VOCABULARY)]
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))

    def _word(self, number: int) -> str:
        if self._space:
            return "".join(self.random.choices(string.ascii_lowercase, k=self.random.randint(2, 9)))
        return chr(0x4E00 + number)

    def draw(self, count: int) -> Tokens:
        return self.random.choices(self._words, cum_weights=self._weights, k=count)

    def row(self, prompt: Tokens, answer: Tokens) -> Row:
        return {"instruction": self._space.join(prompt), "output": self._space.join(answer)}

    def pair(self, lengths: tuple[int, int], low: float, high: float) -> tuple[Tokens, Tokens]:
        """A text, and a copy whose similarity is from `low` to `high`."""
        while True:
            original = self.draw(self.random.randint(*lengths))
            copy, known, similarity = list(original), shingles(original), 1.0
            while similarity > high:
                # An edit costs at most ten shingles, so this many can be made before looking again.
                for _ in range(1 + int((similarity - high) * len(original) / 12)):
                    at = self.random.randrange(len(copy))
                    removed, added = self.random.choice([(1, 1), (0, 1), (1, 0)])
                    copy[at : at + removed] = self.draw(added)
                changed = shingles(copy)
                similarity = len(known & changed) / len(known | changed)
            if similarity >= low:
                return original, copy


def shingles(tokens: Tokens) -> set[tuple[str, ...]]:
    return set(zip(*(tokens[start:] for start in range(5)), strict=False))


def planted(language: Language, level: float, pairs: int) -> list[Row]:
    """Each original, then its copy. Levels that should be found are met or just exceeded."""
    low, high = (level, level + TOLERANCE) if level >= 0.8 else (level - TOLERANCE, level)
    rows = []
    for _ in range(pairs):
        texts = (language.pair(lengths, low, high) for lengths in (PROMPT_TOKENS, ANSWER_TOKENS))
        rows += itertools.starmap(language.row, zip(*texts, strict=True))
    return rows


def sharing_a_document(language: Language, count: int) -> list[Row]:
    document, draw = language.draw(1500), language.draw
    return [language.row(document + draw(12), draw(40)) for _ in range(count)]


def removed_shares(sets: Sequence[list[Row]], base: Callable[[int], int]) -> list[float]:
    """De-duplicates all the sets in one run. Gives the share of `base(rows)` that each one lost."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.jsonl") for number in range(len(sets))]
        for path, rows in zip(paths, sets, strict=True):
            path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        counts = pipelines.convert(paths, "alpaca", f"{folder}/out", dedupe="near")["by_file"]
    return [counts[str(path)]["duplicates"] / base(counts[str(path)]["read"]) for path in paths]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=2000, help="for each level and language")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    columns = []
    for name in ("English", "Chinese"):
        language = Language(name, arguments.seed)
        sets = [planted(language, level, arguments.pairs) for level in LEVELS]
        shared = sharing_a_document(language, arguments.pairs)
        columns.append(
            removed_shares(sets, lambda rows: rows // 2) + removed_shares([shared], lambda n: n)
        )
    print("| True similarity | Removed, English | Removed, Chinese |\n|---|--:|--:|")
    labels = [*(f"{level:.2f}" for level in LEVELS), "Only a 1,500-token document is shared"]
    for label, english, chinese in zip(labels, *columns, strict=True):
        print(f"| {label} | {english:.2%} | {chinese:.2%} |")


if __name__ == "__main__":
    main()
