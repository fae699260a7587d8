"""Results as Markdown."""

from benchmarks.corpora import MB
from benchmarks.lines import GROUPS, Line
from benchmarks.results import Result, Run

_COLUMNS = {
    "Line": "---",
    "MB/s": "--:",
    "Peak MB": "--:",
    "Beside": "---",
    "Its MB/s": "--:",
    "Its peak MB": "--:",
    "Ratio": "--:",
    "Copy MB/s": "--:",
    "Notes": "---",
}
_KEY = (
    "A ratio is our rate over that of the fastest peer or, where there is none, of beam-fmt on the "
    "plainer job that is named. Peak memory is the summed RSS of all processes. † ran on a slice "
    "of the corpus, and is compared by its rate."
)


def table(results: dict[str, Result]) -> str:
    rows = [_joined(*_COLUMNS), _joined(*_COLUMNS.values())]
    for group, lines in GROUPS.items():
        if shown := [row(line, results[line.name]) for line in lines if line.name in results]:
            rows += _joined(f"**{group.capitalize()}**", *[""] * (len(_COLUMNS) - 1)), *shown
    settings = {f"{r.machine}; scale {r.scale:g}, seed {r.seed}." for r in results.values()}
    return "\n".join([*rows, "", _KEY, *sorted(settings)])


def row(line: Line, result: Result) -> str:
    def speed(run: Run | None) -> str:
        if not run:
            return ""
        return f"{run.seconds:.2f} s" if line.by_time else _figure(run.rate)

    def memory(run: Run | None) -> str:
        # A process that ends at once is gone before it is sampled.
        return f"{run.memory / MB:,.0f}" if run and run.seconds > 0.1 else ""

    ours, rival = result.ours, result.rival
    return _joined(
        line.title,
        speed(ours),
        memory(ours),
        _name(rival) if rival else "",
        speed(rival),
        memory(rival),
        f"**{_figure(result.ratio)}×**" if result.ratio else "",
        speed(next(iter(result.of("limit")), None)),
        "; ".join(_notes(line, result)),
    )


def _notes(line: Line, result: Result) -> list[str]:
    others = [run for run in result.of("peer") if run is not result.rival]
    notes = [f"{_figure(result.ours.rate / run.rate)}× {_name(run)}" for run in others]
    if line.note and not result.faults:
        notes.append(line.note(result))
    return [*notes, *(f"**FAILED** {fault}" for fault in result.faults)]


def _name(run: Run) -> str:
    return run.name + "†" * run.on_slice


def _figure(value: float) -> str:
    return f"{value:,.{0 if value >= 20 else 1 if value >= 3 else 2}f}"


def _joined(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
