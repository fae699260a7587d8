"""Runs the named filters on a record."""

import functools
from collections.abc import Iterator, Sequence, Set

from beam_fmt.core.problems import excerpt
from beam_fmt.model.record import USER, Record, Turn
from beam_fmt.quality import codes, wording
from beam_fmt.quality.arguments import violation
from beam_fmt.quality.codes import FILTERS, PRIVATE, Unwanted
from beam_fmt.quality.endings import early_end, stated_limit
from beam_fmt.quality.loops import loop_in
from beam_fmt.quality.pairs import weakness
from beam_fmt.quality.patterns import any_of, compiled, data_file, exception, phrases
from beam_fmt.quality.private import Extras, finder
from beam_fmt.quality.screening import Screen, excerpt_of
from beam_fmt.quality.texts import Answer, answers, placed_texts, turn_texts, with_key

_WORDING = (
    (codes.Refusal, wording.refusal),
    (codes.Boilerplate, wording.own_words),
    (codes.Identity, wording.own_words),
)


class Judge:
    """Holds the compiled patterns of some filters, and says what they find in records."""

    def __init__(self, names: tuple[str, ...], extras: Extras) -> None:
        self._finder = finder(tuple(name for name in PRIVATE if name in names), extras)
        worded = [(name, each) for name in names for each in phrases("filters", name)]
        self._patterns = {
            name: any_of(each for of, each in (*worded, *extras) if of == name)
            for name, _ in worded
        }
        private = [
            (name, kind["pattern"]) for name in PRIVATE for kind in data_file("private")[name]
        ]
        self.screen = Screen(names, [*private, *worded], extras)

    def excerpt(self, record: Record) -> bytes:
        """Gives what the screen reads of a record."""
        learnt, doubts = answers(record), []
        if any(thought for _, thought, _ in learnt):
            doubts.append(codes.Repetition.code)
        if _stated_limit(record, learnt):
            doubts.append(codes.CutOff.code)
        if record.chosen:
            doubts.append(codes.WeakPair.code)
        if record.tools:
            doubts.append(codes.BadArguments.code)
        return excerpt_of(record, learnt, doubts)

    def suspects(self, records: Sequence[Record]) -> dict[int, set[str]]:
        """Gives the index of each record that needs a closer look, with the filters that ask."""
        return self.screen.suspects(b"".join(map(self.excerpt, records)))

    def findings(self, record: Record, names: Set[str]) -> Iterator[Unwanted]:
        """Yields all that the named filters find, private values first."""
        if not names.isdisjoint(PRIVATE):
            yield from self._private_values(record)
        if "control-tokens" in names:
            yield from self._control_tokens(record)
        learnt = answers(record)
        for turn, thought, text in learnt:
            yield from self._in_wording(names, turn, text)
            if "repetition" in names and (unit := loop_in(text) or (thought and loop_in(thought))):
                yield from _unless_asked_for(record, unit)
            if "cut-off" in names and not turn.calls and (how := early_end(text)):
                yield codes.CutOff(how)
        if "cut-off" in names and (how := _stated_limit(record, learnt)):
            yield codes.CutOff(how)
        if "weak-pair" in names and (why := weakness(record)):
            yield codes.WeakPair(why)
        if "bad-arguments" in names and (what := violation(record)):
            yield codes.BadArguments(what)

    def _private_values(self, record: Record) -> Iterator[Unwanted]:
        for place, key, text in placed_texts(record):
            keyed = with_key(key, text)
            for found in self._finder.find(keyed):
                start = max(0, found.start - len(keyed) + len(text))
                yield FILTERS[found.filter](f"{found.type} in {place}, at character {start + 1}")

    def _control_tokens(self, record: Record) -> Iterator[Unwanted]:
        pattern = compiled(self._patterns["control-tokens"])
        for number, turn in enumerate(record.all_turns, 1):
            for text in turn_texts(turn):
                if token := wording.control_token(pattern, text):
                    yield codes.ControlTokens(f"turn {number} has {excerpt(token)}")

    def _in_wording(self, names: Set[str], turn: Turn, text: str) -> Iterator[Unwanted]:
        for problem, find in _WORDING:
            applies = problem.code in names and not (turn.calls and problem is codes.Refusal)
            if applies and (words := find(compiled(self._patterns[problem.code]), text)):
                yield problem(f"the answer says {excerpt(words)}")


@functools.lru_cache(16)
def judge(names: tuple[str, ...] = tuple(FILTERS), extras: Extras = ()) -> Judge:
    """Gives the process's one judge for these filters."""
    return Judge(names, extras)


def _unless_asked_for(record: Record, unit: str) -> Iterator[Unwanted]:
    prompts = (turn.text for turn in record.turns if turn.role == USER)
    if not any(map(exception("asks_to_repeat").search, prompts)):
        yield codes.Repetition(f"the answer keeps repeating {excerpt(unit.strip())}")


def _stated_limit(record: Record, learnt: list[Answer]) -> str | None:
    for turn, _, _ in learnt:
        if turn.extra and (how := stated_limit(turn.extra)):
            return how
    return stated_limit(record.columns) if learnt and record.columns else None
