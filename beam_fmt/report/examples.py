"""The rows that the reports show: examples of problems, and samples of the output."""

from collections import defaultdict
from operator import attrgetter
from typing import Any, NamedTuple

from beam_fmt.core.batch import SHOWN_OF_A_ROW
from beam_fmt.model.record import Media, Record
from beam_fmt.quality.private import concealed
from beam_fmt.quality.redacting import for_display
from beam_fmt.report.differences import compared, passages
from beam_fmt.report.excerpts import around, around_fault
from beam_fmt.report.quoting import Quoter
from beam_fmt.report.run import RunSummary
from beam_fmt.report.sample import Content, SampledRow, read_back
from beam_fmt.report.thumbnails import thumbnail
from beam_fmt.report.transcript import Transcript, fields, in_turns, kind_of, transcript
from beam_fmt.select.contamination import Contaminated, Decontaminate

_SAMPLES, _THUMBNAILS_TO_A_ROW = 8, 3


class _Noted(NamedTuple):
    """An example of a problem, as the tally has it."""

    position: int
    message: str
    raw: str = ""
    of: int = -1
    similarity: float = 1.0
    staged: tuple[str, int] | None = None
    """Where the whole of a rejected row is, if `raw` is only its start."""


class Examples:
    """Picks the rows that the reports of a run show."""

    def __init__(self, run: RunSummary) -> None:
        self._run, self._quoter = run, Quoter(run)

    def place(self, position: int) -> dict[str, Any]:
        """Returns the file and the line of a position."""
        file, line = self._run.locator.locate(position)
        return {"file": file, "line": line}

    def of_problem(self, outcome: str, code: str) -> list[dict[str, Any]]:
        """Returns the examples of one code, as report.json lists them."""
        examples = []
        for each in self._noted(outcome, code):
            example = self.place(each.position) | self._quoter.example(code, each.message, each.raw)
            if each.of >= 0:
                example |= {"of": self.place(each.of), "similarity": round(each.similarity, 3)}
            examples.append(example)
        return examples

    def evidence(self, problems: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
        """Returns what the page shows under each example of each of the report's problems."""
        noted = [self._noted(problem["outcome"], problem["code"]) for problem in problems]
        selected = [each for examples in noted for each in examples if not each.raw]
        texts = self._quoter.stored_rows({at for e in selected for at in (e.position, e.of)} - {-1})
        contents = read_back([*texts.values()], as_conversations=self._run.command != "distill")
        stored, overlaps = dict(zip(texts, contents, strict=True)), self._overlaps()

        return [
            [
                (problem["code"] == Contaminated.code and overlaps.get(each.position))
                or self._evidence(each, stored, may_quote="raw" in listed)
                for each, listed in zip(examples, problem["examples"], strict=True)
            ]
            for problem, examples in zip(problems, noted, strict=True)
        ]

    def samples(self) -> list[Transcript]:
        """Returns rows of the output: one of each input, and then of each kind and file."""
        sample, locator = self._run.sample, self._run.locator
        rows = {row.position: row for row in (*sample.of_each_source, *sample.even) if row.content}
        by_input: dict[int, SampledRow] = {}
        by_kind: dict[str, dict[str, list[SampledRow]]] = defaultdict(lambda: defaultdict(list))
        for row in rows.values():
            span = locator.span_at(row.position)
            by_input.setdefault(span.input, row)
            kind = kind_of(row.content.outline) if isinstance(row.content, Record) else ""
            by_kind[kind][span.file].append(row)
        spread = in_turns(in_turns(map(_spread, files.values())) for files in by_kind.values())
        chosen = {row.position: row for row in (*by_input.values(), *spread)}
        most = min(max(_SAMPLES, len(by_input)), 3 * _SAMPLES)
        return list(map(self.placed, sorted([*chosen.values()][:most], key=attrgetter("position"))))

    def placed(self, row: SampledRow) -> Transcript:
        """Returns a row of the output for display, with its file and line."""
        return (self._shown(row.content) or {}) | self.place(row.position)

    def _noted(self, outcome: str, code: str) -> list[_Noted]:
        samples = self._run.tally.samples
        rows = dict(samples.get(f"row:{code}", ()))
        noted = (
            _Noted(rank, facts) if outcome == "warning" else _Noted(*facts)
            for rank, facts in samples.get(f"{outcome}:{code}", ())
        )
        return [each._replace(raw=each.raw or rows.get(each.position, "")) for each in noted]

    def _evidence(
        self, example: _Noted, stored: dict[int, Content], *, may_quote: bool
    ) -> dict[str, Any]:
        """Returns a row beside its match, or else its text as it was read, or as it was stored."""
        row, match = stored.get(example.position), stored.get(example.of)
        if row and match:
            is_same = list(passages(row)) == list(passages(match))
            return {"panes": compared(for_display(row), for_display(match)), "is_same": is_same}
        if not may_quote:
            return {"row": self._shown(row)}
        if example.staged:
            raw = self._run.rejected_row(example.position, *example.staged)
        else:
            raw = example.raw + "…" * (len(example.raw.encode()) >= SHOWN_OF_A_ROW)
        return {"excerpt": around_fault(raw, example.message)}

    def _overlaps(self) -> dict[int, dict[str, Any]]:
        steps = (step for step in self._run.steps if isinstance(step, Decontaminate))
        return {
            position: {"overlap": [around(*own), around(*other)], "evaluation": name}
            for step in (() if self._quoter.withholds_stored else steps)
            for position, own, name, other in step.overlaps(self._run.tally)
        }

    def _shown(self, content: Content) -> Transcript | None:
        allowance = iter(range(_THUMBNAILS_TO_A_ROW))

        def shrink(item: Media) -> str | None:
            return None if next(allowance, None) is None else thumbnail(item, self._run)

        if content is None:
            return None
        content = for_display(content)
        shown: Transcript = concealed(
            transcript(content, shrink)
            if isinstance(content, Record)
            else {"fields": fields(content)}
        )
        return shown


def _spread(rows: list[SampledRow]) -> list[SampledRow]:
    return rows[:: max(1, len(rows) // _SAMPLES)][:_SAMPLES]
