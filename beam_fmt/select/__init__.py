"""Declares the options for merging data sets. Their steps are imported only when asked for."""

import math
import re
from typing import Literal

from beam_fmt.core.options import Options, option, parse_amount, parse_pairs, split_commas
from beam_fmt.core.problems import UsageError
from beam_fmt.core.step import Step
from beam_fmt.steps.feature import Context, Feature

_SPLIT_NAME = re.compile(r"\w{1,64}", re.ASCII)
_LOWEST_THRESHOLD = 0.5


class DedupeOptions(Options):
    """De-duplicating."""

    dedupe: Literal["exact", "normalized", "near"] | None = option(
        default=None,
        help="Remove duplicates. exact: the same conversation. normalized: also ignore case and"
        " white space. near: also remove lightly edited copies.",
    )
    dedupe_on: str | None = option(
        default=None, metavar="prompt|COLUMN", help="Compare only the prompt, or only a column."
    )
    threshold: float | None = option(
        default=None, metavar="0.5-1", help="The similarity that --dedupe near needs. Default: 0.8."
    )

    def __post_init__(self) -> None:
        if self.dedupe_on == "":
            raise UsageError("--dedupe-on cannot be empty. Give `prompt` or a column.")
        if self.threshold is None:
            return
        if self.dedupe != "near":
            raise UsageError("--threshold is for near duplicates. Add --dedupe near.")
        if not _LOWEST_THRESHOLD <= self.threshold <= 1:
            raise UsageError(f"--threshold cannot be {self.threshold:g}. Give 0.5 to 1.")


class MergeOptions(DedupeOptions, Feature):
    """Merging."""

    exclude: tuple[str, ...] = option(
        default=(), metavar="PATH", help="Leave out rows that are in this data set or output."
    )
    decontaminate: tuple[str, ...] = option(
        default=(), metavar="PATH", help="Leave out rows that overlap with this evaluation set."
    )
    ngram: int | None = option(
        default=None,
        metavar="N",
        help="How many consecutive words --decontaminate takes for an overlap. Default: 13.",
    )
    sample: int | str | None = option(
        default=None, metavar="N|P%", help="Keep this many rows of each input, drawn at random."
    )
    shuffle: int | None = option(
        default=None, metavar="SEED", help="Write the rows in a random order that the seed fixes."
    )
    split: tuple[str, ...] = option(
        default=(),
        metavar="NAME=SHARE,...",
        help="Write splits that share no prompt, such as train=0.98,validation=0.02.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dedupe_on and not (self.dedupe or self.exclude):
            raise UsageError("--dedupe-on only says what to compare. Add --dedupe exact.")
        if self.ngram is not None and not self.decontaminate:
            raise UsageError("--ngram is for evaluation sets. Add --decontaminate PATH.")
        if self.ngram is not None and not 1 <= self.ngram <= 1000:
            raise UsageError(f"--ngram cannot be {self.ngram}. Give 1 to 1000.")
        if self.sample is not None and not parse_amount("sample", self.sample):
            raise UsageError("--sample 0 would keep nothing. Give a count (100) or a share (5%).")
        if self.split and not math.isclose(total := sum(self.shares.values()), 1, abs_tol=1e-6):
            raise UsageError(f"The shares of --split add up to {total:g}. Make them add up to 1.")

    @property
    def shares(self) -> dict[str, float]:
        """Gives the share of each split that --split names, from 0 to 1."""
        items = split_commas(self.split)
        pairs = {name.strip(): share for name, share in parse_pairs("split", items).items()}
        if len({name.lower() for name in pairs}) < len(items):
            raise UsageError("--split names a split twice. Give each one once.")
        for name in pairs:
            if not _SPLIT_NAME.fullmatch(name) or name.lower() == "all":
                raise UsageError(
                    f"Loaders refuse a split named {name!r}. Use a name such as train or test_2."
                )
        return {name: _share(name, text.strip()) for name, text in pairs.items()}

    def steps(self, context: Context) -> list[Step]:
        if self == MergeOptions():
            return []
        from beam_fmt.select.building import merging_steps

        return list(merging_steps(self, context))


def _share(name: str, text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = 0
    if not 0 < share <= 1:
        raise UsageError(
            f"--split cannot give {text!r} to {name}. Give a share such as 0.02 or 2%."
        )
    return share
