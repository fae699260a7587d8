"""Implements --dedupe near: MinHash finds candidates, and their texts confirm them.

Rows that agree in a band of their signatures share a bucket, and each row is compared with the
earliest row of each of its buckets. A row that matches none is a leader. A row goes only if it
matches a leader, so a chain of small edits swallows nothing.

Signatures and texts stay with their partition. A partition names each of its buckets once and is
sent each earliest row once, so no round grows with the number of a row's copies.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

from beam_fmt.core.batch import Batch
from beam_fmt.core.problems import Problem
from beam_fmt.core.selection import (
    TEXTS,
    Entries,
    Round,
    Selection,
    Visit,
    dropped,
    packed,
    partition_of,
    row_of,
)
from beam_fmt.core.tally import Tally
from beam_fmt.select.comparing import Comparison, Texts
from beam_fmt.select.confirming import Match, Turns, confirm
from beam_fmt.select.hashing import earliest, is_first, mixed
from beam_fmt.select.sketches import BINS, shortened, signatures, similarity

_BANDS, _WIDE_BANDS, _ANSWER_BANDS = 12, 6, 3
_BUCKETS = _BANDS + _WIDE_BANDS + _ANSWER_BANDS + 1
_SIDES = 3
"""Prompts, answers, and a pair's rejected answers."""
_PAIRS_AT_ONCE = 4096
_WEIGHTS = mixed(np.arange(_SIDES * BINS).reshape(_SIDES, BINS)) | np.uint64(1)

_FEWEST_FILLINGS = 6
"""A place in the prompts that is edited in this many ways is a blank in a template."""
_PUNCTUATION = b" \t\r\n.,;:!?'\""
_WIDE_PUNCTUATION = re.compile("[\xa0\u2018-\u201d\u3000-\u3002，；：！？]")

_FIELDS = [("buckets", "u8", (_BUCKETS,)), ("sketch", "u1", (_SIDES, BINS))]
_KEY = np.dtype(_FIELDS)
"""The last bucket is a hash of the exact texts. Buckets of 0 mean nothing to compare."""
_BUCKET = np.dtype([("id", "u8"), ("bucket", "u8")])
_REQUEST = np.dtype([("id", "u8"), ("asker", "u8")])
_ROW = np.dtype([("id", "u8"), ("row", "u8"), ("position", "i8"), *_FIELDS, ("text", "O")])
_LINK = [("id", "u8"), ("other", "u8"), ("of", "i8"), ("similarity", "f4")]
_EDIT = [("is_copy", "?"), ("blank", "u8"), ("filling", "u8")]
"""If a prompt was edited, `blank` is a hash of where, and `filling` of what was put there."""
_MATCH = np.dtype([*_LINK, *_EDIT])
_FINDING = np.dtype([("is_match", "?"), ("needs_evidence", "?"), *_EDIT])
_NOTICE = -1
"""As `of`, marks an entry that is no match but a question or an answer about a leader."""

_COPY = Match(is_copy=True, needs_evidence=False, edit=None)
_ReadTexts = Callable[[NDArray[np.intp]], Sequence[bytes]]
_decode_turns = msgspec.msgpack.Decoder(Turns).decode


class NearDuplicate(Problem):
    """The row is nearly the same as an earlier row, in both its prompts and its answers.

    The prompts differ in no number, sign or operator, and in no three tokens in a row. Media and
    labels are equal.

    Fix: nothing is wrong with the row. To keep more, raise --threshold or use --dedupe exact.
    """

    outcome = "duplicates"


class NearDuplicates(Selection):
    """Keeps the first of the rows that ask and answer the same in nearly the same words."""

    key = "sketch"
    weight = 4

    def __init__(self, comparison: Comparison, threshold: float) -> None:
        self.comparison, self.threshold = comparison, threshold
        # So wide that a band catches about a quarter of the pairs that are just at the threshold.
        width = math.log(0.25) / (2 * math.log(min(threshold, 0.99)))
        self.band_width = min(max(round(width), 1), BINS // _BANDS)

    def __call__(self, batch: Batch) -> Batch:
        rows = self.comparison.texts(batch)
        texts = [msgspec.msgpack.encode(row.turns) if row else b"" for row in rows]
        batch = batch.with_key(self.key, self._keys(rows, texts))
        return batch.with_key(TEXTS, np.array(texts, object))

    def _keys(self, rows: list[Texts | None], texts: list[bytes]) -> Entries:
        sides = [row.sides if row else [] for row in rows]
        is_present = np.arange(_SIDES) < np.fromiter(map(len, sides), np.intp)[:, None]
        full = np.zeros((len(rows), _SIDES, BINS), np.uint32)
        full[is_present] = signatures([text for row in sides for text in row])
        hashes = np.array(list(map(_hashes, rows, texts)), np.uint64).reshape(-1, 4, 1)
        exact, system, prompts, whole = hashes.transpose(1, 0, 2)

        of_prompts = full[:, 0] * _WEIGHTS[0]
        of_answers = np.einsum("rsb,sb->rb", full[:, 1:], _WEIGHTS[1:])
        # Under a long shared instruction, all rows agree in the narrow bands. The other buckets
        # tell them apart, so that a copy still meets its original.
        buckets = np.column_stack(
            [
                _bands(of_prompts + of_answers, _BANDS, self.band_width),
                _bands(of_prompts, _WIDE_BANDS, BINS // _WIDE_BANDS)
                + of_answers[:, -_WIDE_BANDS:]
                + system,
                _bands(of_answers, _ANSWER_BANDS, 2) + prompts + system,
                whole,
            ]
        )
        return packed(_KEY, mixed(buckets + exact) * is_present[:, :1], shortened(full))

    def opening(self, entries: Entries) -> Entries:
        buckets = entries["buckets"].ravel()
        named = np.flatnonzero(is_first(buckets) & (buckets != 0))
        return packed(_BUCKET, entries["id"][named // _BUCKETS], buckets[named])

    def rounds(self) -> Sequence[Round | Visit]:
        return [
            Round(_by_bucket, _request_earliest),
            Visit(_REQUEST, _send_rows, reads_texts=True),
            Visit(_ROW, self._verify, reads_texts=True),
            Round(_by_blank, _without_templates),
            Visit(_MATCH, _name_followers),
            Visit(_MATCH, _drop_matches_of_leaders),
        ]

    def problem(self, reason: int) -> Problem:
        return NearDuplicate("is nearly the same as")

    def notes(self, tally: Tally) -> Iterable[str]:
        return self.comparison.notes(tally)

    def _verify(self, own: Entries, others: Entries, read_texts: _ReadTexts) -> Entries:
        """Gives the matches of this partition's rows, and asks if each matched row is a leader."""
        ids = np.concatenate([others["row"], own["id"]])
        order = np.argsort(ids, kind="stable")
        positions, buckets, sketches = (
            np.concatenate([others[name], own[name]]) for name in ("position", "buckets", "sketch")
        )
        rows, firsts = _candidates(buckets.take(order, axis=0), len(others))
        scores = np.empty(len(rows))
        for start in range(0, len(rows), _PAIRS_AT_ONCE):
            some = slice(start, start + _PAIRS_AT_ONCE)
            pair = (sketches.take(order[each[some]], axis=0) for each in (rows, firsts))
            scores[some] = similarity(*pair).min(axis=1)
        passed = scores >= self.threshold
        rows, firsts, scores = order[rows[passed]], order[firsts[passed]], scores[passed]

        needed = np.union1d(rows, firsts)
        needed = needed[needed >= len(others)]
        texts = np.concatenate([others["text"], np.empty(len(own), object)])
        texts[needed] = np.array(read_texts(needed - len(others)), object)
        # Each pair of texts is aligned once, however many copies of them there are.
        same = earliest(buckets[rows, -1], buckets[firsts, -1])
        distinct, repeats = np.unique(same, return_inverse=True)
        pairs = texts[firsts[distinct]], texts[rows[distinct]]
        found = np.array(list(map(_finding, *pairs)), _FINDING)[repeats]
        # The sketches of two long texts can miss a small edit. Only a copy scores 1.
        scores = np.minimum(scores, np.where(found["is_copy"], 1, 0.999))
        columns = (found[name] for name in ("is_copy", "blank", "filling"))
        matches = packed(_MATCH, ids[rows], ids[firsts], positions[firsts], scores, *columns)
        # An answer that also serves a different row is a template, and so no evidence.
        is_unproven = found["needs_evidence"] & np.isin(rows, rows[~found["is_match"]])
        matches = matches.compress(found["is_match"] & ~is_unproven)
        return np.concatenate([matches, _notices(np.unique(matches["other"]), own["id"][0])])


def _hashes(row: Texts | None, text: bytes) -> tuple[int, ...]:
    """Hashes a row's media and label, its system prompt, its prompts, and all its text."""
    if row is None:
        return 0, 0, 0, 0
    digest = xxhash.xxh3_64_intdigest
    system, prompts = _unpunctuated(row.turns[0][1]), _unpunctuated(row.sides[0])
    return digest(row.exact), digest(system, 1), digest(prompts, 2), digest(text, 3)


def _unpunctuated(text: str) -> bytes:
    """Gives the text without what retyping is likely to change."""
    if not text.isascii():
        text = _WIDE_PUNCTUATION.sub("", text)
    return text.encode().lower().translate(None, _PUNCTUATION)


def _bands(bins: NDArray[np.uint64], count: int, width: int) -> NDArray[np.uint64]:
    return np.asarray(bins[:, : count * width].reshape(-1, count, width).sum(axis=2))


def _finding(earlier: bytes, later: bytes) -> tuple[bool, bool, bool, int, int]:
    """Compares the texts of two rows, and gives the fields of a `_FINDING`."""
    match = _COPY if earlier == later else confirm(_decode_turns(earlier), _decode_turns(later))
    if match is None:
        return False, False, False, 0, 0
    blank = filling = 0
    if match.edit:
        blank = xxhash.xxh3_64_intdigest(" ".join(match.edit.context).encode())
        filling = xxhash.xxh3_64_intdigest(" ".join(match.edit.added).encode())
    return True, match.needs_evidence, match.is_copy, blank, filling


def _notices(ids: NDArray[Any], others: Any) -> Entries:
    return packed(_MATCH, ids, others, _NOTICE, 0, False, 0, 0)


def _by_bucket(entries: Entries, groups: int) -> NDArray[Any]:
    return np.asarray(entries["bucket"] % np.uint64(groups), np.uint16)


def _request_earliest(entries: Entries, tally: Tally) -> Entries:
    """Asks for each bucket's earliest row to be sent to the other partitions with that bucket."""
    ids = entries["id"]
    firsts = ids[earliest(entries["bucket"])]
    later = firsts != ids
    return _once_a_partition(packed(_REQUEST, firsts[later], ids[later]))


def _once_a_partition(requests: Entries) -> Entries:
    return requests.compress(is_first(mixed(requests["id"]) + partition_of(requests["asker"])))


def _send_rows(own: Entries, requests: Entries, read_texts: _ReadTexts) -> Entries:
    requests = _once_a_partition(requests)
    rows, repeats = np.unique(row_of(requests["id"]), return_inverse=True)
    wanted = own.take(rows[repeats])
    columns = (wanted[name] for name in ("id", "position", "buckets", "sketch"))
    return packed(_ROW, requests["asker"], *columns, np.array(read_texts(rows), object)[repeats])


def _candidates(buckets: NDArray[Any], skipped: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Pairs each row after the first `skipped` with the earliest row of each of its buckets."""
    firsts = np.sort(np.column_stack([earliest(band)[skipped:] for band in buckets.T]), axis=1)
    is_wanted = np.diff(firsts, axis=1, prepend=-1) != 0
    is_wanted &= (firsts != np.arange(skipped, len(buckets))[:, None]) & (buckets[skipped:] != 0)
    return np.nonzero(is_wanted)[0] + skipped, firsts[is_wanted]


def _by_blank(matches: Entries, groups: int) -> NDArray[Any]:
    keys = np.where(matches["blank"], matches["blank"], mixed(partition_of(matches["id"])))
    return np.asarray(keys % np.uint64(groups), np.uint16)


def _without_templates(matches: Entries, tally: Tally) -> Entries:
    """Drops the matches that fill a blank: many edits in one place are different questions."""
    edited = matches.compress(matches["blank"] != 0)
    distinct = edited["blank"][is_first(edited["filling"], edited["blank"])]
    blanks, fillings = np.unique(distinct, return_counts=True)
    return matches.compress(~np.isin(matches["blank"], blanks[fillings >= _FEWEST_FILLINGS]))


def _name_followers(own: Entries, received: Entries) -> Entries:
    """Tells those who asked about a row if it has a match itself. Matches wait one more round."""
    matches, questions = _parted(received)
    followers = questions.compress(np.isin(questions["id"], matches["id"]))
    answers = _notices(followers["other"], followers["id"])
    return np.concatenate([matches, answers])


def _drop_matches_of_leaders(own: Entries, received: Entries) -> Entries:
    matches, answers = _parted(received)
    is_of_follower = np.isin(matches["other"], answers["other"])
    # A true copy of a follower has that row's matches too. If none leads, the follower stays, and
    # the copy gives way to it.
    counting = ~is_of_follower | matches["is_copy"]
    matches, is_of_follower = matches.compress(counting), is_of_follower[counting]
    best = matches.take(np.lexsort((matches["other"], -matches["similarity"], is_of_follower)))
    best = best.compress(is_first(best["id"]))
    return dropped(best["id"], of=best["of"], similarity=best["similarity"])


def _parted(received: Entries) -> tuple[Entries, Entries]:
    is_notice = received["of"] == _NOTICE
    return received.compress(~is_notice), received.compress(is_notice)
