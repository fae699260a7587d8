"""The steps that filter and redact."""

from collections.abc import Iterable
from dataclasses import dataclass

from beam_fmt.core.batch import Batch, Drop
from beam_fmt.core.problems import PROBLEMS, excerpt
from beam_fmt.core.step import Screening, Step
from beam_fmt.core.tally import Tally
from beam_fmt.core.wording import many
from beam_fmt.model.record import Record
from beam_fmt.quality.arguments import CheckArguments, violation
from beam_fmt.quality.codes import PRIVATE, BadArguments, MatchesPattern
from beam_fmt.quality.judging import judge
from beam_fmt.quality.patterns import compiled
from beam_fmt.quality.private import Extras, finder
from beam_fmt.quality.redacting import Redaction
from beam_fmt.quality.texts import turn_texts

_REDACTED, _ROWS = "redacted", "rows"


@dataclass
class _WithFilters(Screening):
    names: tuple[str, ...]
    extras: Extras = ()

    def excerpt(self, record: Record) -> bytes:
        return judge(self.names, self.extras).excerpt(record)

    def suspects(self, excerpts: memoryview) -> Iterable[int]:
        from beam_fmt.quality.compiled_loops import mark_suspects

        return judge(self.names, self.extras).screen.suspects(excerpts, mark_suspects)

    def conceal(self, drop: Drop) -> None:
        private = tuple(name for name in PRIVATE if name in self.names)
        if not private or drop.code in PRIVATE:
            return
        find = finder(private, self.extras)
        raw = drop.raw.decode(errors="backslashreplace")
        if (concealed := find.concealed_row(raw)) != raw:
            # The message may quote any part of a value, which then has no shape to know it by.
            drop.raw, drop.message = concealed.encode(), PROBLEMS[drop.code].paragraphs()[0]
        else:
            drop.message = find.concealed_excerpt(drop.message)


class ApplyFilters(_WithFilters):
    """Leaves out each row in which one of the named filters finds something."""

    fast_path = keeps_records = True

    def trace(self, batch: Batch) -> Batch:
        """Every pair is a suspect of `weak-pair`, so screening pairs would be wasted."""
        is_suspect = "weak-pair" in self.names and any(each.chosen for each in batch.items)
        return batch.take([]) if is_suspect else batch

    def __call__(self, batch: Batch) -> Batch:
        filters = judge(self.names, self.extras)
        suspects = filters.suspects(batch.items).items()
        firsts = {
            at: next(filters.findings(batch.items[at], names), None) for at, names in suspects
        }
        return batch.drop({at: problem for at, problem in firsts.items() if problem})


class DropBadArguments(CheckArguments):
    """Leaves out each row with a call that breaks its tool's schema, where its parent warns."""

    fast_path = True

    def __call__(self, batch: Batch) -> Batch:
        messages = {at: violation(each) for at, each in enumerate(batch.items) if each.tools}
        return batch.drop({at: BadArguments(text) for at, text in messages.items() if text})


class Redact(_WithFilters):
    """Replaces each private value by a placeholder of its type."""

    fast_path = True

    def __call__(self, batch: Batch) -> Batch:
        find = finder(self.names, self.extras)
        suspects = judge(self.names, self.extras).suspects(batch.items)

        def redacted(record: Record) -> Record:
            if batch.index not in suspects:
                return record
            redaction = Redaction(find, record)
            if redaction.types:
                batch.tally.count_each(_REDACTED, {**redaction.types, _ROWS: 1})
            return redaction.redacted()

        return batch.map(redacted)

    def notes(self, tally: Tally) -> Iterable[str]:
        counts = dict(tally.counts.get(_REDACTED, {}))
        if rows := counts.pop(_ROWS, 0):
            types = ", ".join(f"{kind} ({values:,})" for kind, values in sorted(counts.items()))
            yield f"--redact replaced values in {many(rows)}: {types}."


@dataclass
class DropMatching(Step):
    """Leaves out each row in which a turn of this role, or of any, matches a pattern."""

    role: str | None
    pattern: str
    keeps_records = True

    def __call__(self, batch: Batch) -> Batch:
        search = compiled(self.pattern).search

        def kept(record: Record) -> Record:
            for number, turn in enumerate(record.all_turns, 1):
                for text in turn_texts(turn) if self.role in (None, turn.role) else ():
                    if found := search(text):
                        raise MatchesPattern(f"turn {number} has {excerpt(found.group())}")
            return record

        return batch.map(kept)
