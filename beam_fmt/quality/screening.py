"""Screening reads many rows' texts at once, and names the filters that may find something in each.

Most rows are clean, and this is all that they cost. It reads each row's *excerpt*: its texts as
JSON spells them, so that the fast path can fill one in without decoding the row. The control
characters that part an excerpt cannot come from a row, because JSON escapes them.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from beam_fmt.core.jsontext import encode
from beam_fmt.model.record import PlainTurn, Record
from beam_fmt.quality import loops
from beam_fmt.quality.codes import CutOff, Refusal, Repetition
from beam_fmt.quality.endings import MAY_END_EARLY
from beam_fmt.quality.patterns import matcher
from beam_fmt.quality.texts import Answer

_END, _CUT, _DOUBT, _GONE = b"\x1d", b"\x1e", b"\x1f", b"\xff"
"""An excerpt ends with the first, and has the second around each answer. The third is followed by
the name of a filter that must look for itself. No UTF-8 has the last."""
_BETWEEN = b"\n%b\n" % _CUT
_UNESCAPED = np.frombuffer(bytes.maketrans(b"nrtbfu", b"\n\r\t\b\f" + _DOUBT), np.uint8)
"""`\\u0007` becomes a doubt that starts with 00, which is for every filter."""
_ANCHOR = re.compile(r"\\[^Az]|\[\^|([\^$]|\\[Az])")
_SIGNS = (
    (CutOff.code, MAY_END_EARLY.replace("$", r"\n\x1e")),
    (Refusal.code, r"\x1e\n[\s\v\x85\pZ]"),  # A pattern's `^` is after the white space.
)


def excerpt_of(record: Record, answers: list[Answer], doubts: Iterable[str]) -> bytes:
    """Gives what a screen reads. `doubts` are filters that need more than the texts to decide."""
    listed = {id(turn) for turn, _, text in answers if text is turn.text}
    texts: list[str | None] = []
    values: list[Any] = [record.columns, record.tools]
    for turn in record.all_turns if record.chosen else record.turns:
        if id(turn) not in listed:
            texts.append(turn.text)
        if type(turn) is not PlainTurn:
            texts.append(turn.reasoning)
            values += turn.extra, *(call.arguments for call in turn.calls)
    # A bracket would part a key, such as `phone`, from its value.
    others = [_DOUBT + name.encode() for name in doubts]
    others += encode(values).replace(b'":[', b'":'), encode(texts)
    return _BETWEEN.join([b"".join(others), *[encode(text)[1:-1] for _, _, text in answers], _END])


class Screen:
    """One automaton for some filters' patterns. It errs only by suspecting a clean row."""

    def __init__(
        self,
        names: Sequence[str],
        built_in: Iterable[tuple[str, str]],
        own: Iterable[tuple[str, str]],
    ) -> None:
        """The built-in patterns and the user's own each come after the name of their filter."""
        # An excerpt has no edges where its texts have them, so the user's anchors cannot be tried.
        unanchored = ((name, "" if any(_ANCHOR.findall(each)) else each) for name, each in own)
        doubts = ((name, rf"\x1f(?:{name}|00)") for name in names)
        pairs = [each for each in (*built_in, *unanchored, *doubts, *_SIGNS) if each[0] in names]
        self._owners = [name for name, _ in pairs]
        self._occurring = matcher([f"(?m){pattern}" for _, pattern in pairs])
        self._finds_loops = Repetition.code in names

    def suspects(
        self, excerpts: bytes | memoryview, mark_loops: Callable[..., None] = loops.mark_suspects
    ) -> dict[int, set[str]]:
        """Gives the number of each suspect among these joined excerpts, with the filters to run."""
        text = _unescaped(excerpts)
        data = np.frombuffer(text, np.uint8)
        cuts = np.flatnonzero(data - ord(_END) <= 1)
        is_end = data[cuts] == ord(_END)
        ends = cuts[is_end].tolist()
        rows = map(data.data.__getitem__, map(slice, [0, *ends], ends))
        suspects = {
            row: {self._owners[number] for number in numbers}
            for row, numbers in enumerate(map(self._occurring, rows))
            if numbers
        }
        if self._finds_loops:
            at = np.flatnonzero(~is_end[:-1] & ~is_end[1:])
            answers, marks = np.c_[cuts[at] + 2, cuts[at + 1] - 1], np.zeros(len(at), bool)
            mark_loops(text, answers, marks)
            for row, (start, end) in zip(is_end.cumsum()[at[marks]], answers[marks], strict=True):
                if loops.loop_in(text[start:end].decode()):
                    suspects.setdefault(int(row), set()).add(Repetition.code)
        return suspects


def _unescaped(spelled: bytes | memoryview) -> bytes:
    """Undoes JSON's escapes. In a run of backslashes, every other one starts an escape."""
    text = bytearray(spelled)
    data = np.frombuffer(text, np.uint8)
    at = np.flatnonzero(data == ord("\\"))
    run_starts = np.maximum.accumulate(np.where(np.diff(at, prepend=-2) > 1, at, 0))
    escapes = at[(at - run_starts) % 2 == 0]
    data[escapes], data[escapes + 1] = ord(_GONE), _UNESCAPED[data[escapes + 1]]
    return bytes(text.replace(_GONE, b""))
