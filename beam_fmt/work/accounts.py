"""Where every row went, and whether that is good enough for the run to succeed."""

from collections.abc import Iterator

import numpy as np

from beam_fmt.formats import find_target
from beam_fmt.options import parse_amount
from beam_fmt.work.drops import FOLDERS, dropped_positions, printable
from beam_fmt.work.job import Job
from beam_fmt.work.pieces import Ledger, Piece, load_index
from beam_fmt.work.positions import Locator
from beam_fmt.work.references import count_references

Counts = dict[str, int]

_NAMES = ("read", "kept", *FOLDERS)


def count_rows(job: Job, pieces: list[Piece], ledger: Ledger) -> tuple[Counts, dict[str, Counts]]:
    """The counts of the whole run, and of each input file."""
    locator = Locator(span for span in ledger.spans if span.input not in job.references)
    by_span = {name: np.zeros(len(locator.spans), np.int64) for name in _NAMES}
    by_span["read"] += np.array([span.rows for span in locator.spans], np.int64)
    starts = np.array(locator.starts, np.int64)
    for outcome, positions in _lost_rows(job, pieces, ledger):
        by_span[outcome] += np.bincount(np.searchsorted(starts, positions) - 1, None, len(starts))
    by_span["kept"] = by_span["read"] - sum(by_span[outcome] for outcome in FOLDERS)
    by_file: dict[str, Counts] = {}
    for span, *numbers in zip(locator.spans, *(by_span[n].tolist() for n in _NAMES), strict=True):
        counts = by_file.setdefault(printable(span.file), dict.fromkeys(_NAMES, 0))
        for name, number in zip(_NAMES, numbers, strict=True):
            counts[name] += number
    total = {name: int(by_span[name].sum()) for name in _NAMES}
    total["written"] = sum(piece.rows for piece in pieces)
    settled = ledger.tally.counts.get("settled", {}).get("rows", 0)
    total["written"] += settled
    if not job.multiplies and total["written"] != total["kept"]:
        raise AssertionError(f"rows are unaccounted for: {total}")
    return total, by_file


def _lost_rows(job: Job, pieces: list[Piece], ledger: Ledger) -> Iterator[tuple[str, np.ndarray]]:
    """A row that became several counts once: as kept if any of them was."""
    files = sorted(ledger.drop_files, key=lambda file: list(FOLDERS).index(file.outcome))
    lost = ((file.outcome, dropped_positions(job, file)) for file in files)
    if not (job.multiplies and files):
        yield from lost
        return
    kept = [load_index(job, piece, "rows")["rows"]["position"] for piece in pieces if piece.rows]
    outcomes, arrays = zip(*lost, strict=True)
    firsts = np.zeros(sum(map(len, (*kept, *arrays))), bool)
    firsts[np.unique(np.concatenate([*kept, *arrays]), return_index=True)[1]] = True
    start = sum(map(len, kept))
    for outcome, positions in zip(outcomes, arrays, strict=True):
        yield outcome, positions[firsts[start : start + len(positions)]]
        start += len(positions)


def find_failure(job: Job, counts: Counts, ledger: Ledger) -> str | None:
    """Why the data fails, ending in what to do about it."""
    read, rejected = counts["read"], counts["rejected"]
    if ledger.damaged and not job.allows_damage:
        files = len({file for file, _ in ledger.damaged})
        subject = "A file" if files == 1 else f"{files} files"
        return (
            f"{subject} could not be read to the end. Replace what is damaged, or keep the rows"
            " before the damage with --allow-loss damaged-input."
        )
    if not read:
        return "The input has no rows. Check that it is the right file."
    consulted, unreadable = count_references(ledger)
    if job.references and consulted == unreadable:
        return "No row of --exclude could be read. Check that it is the right data set."
    if unreadable > _most_errors(job, consulted):
        return (
            f"{unreadable:,} of the {consulted:,} rows of --exclude could not be read. Repair them,"
            f" or go on without them with --max-errors {max(unreadable, rejected)}."
        )
    if not counts["kept"] and (job.writes_data or rejected):
        return "No row was kept. See the problems above; `beam-fmt rules CODE` explains each."
    if rejected > _most_errors(job, read):
        return (
            f"{rejected:,} of {read:,} rows ({rejected / read:.1%}) were rejected. Repair them, or"
            f" accept the loss with --max-errors {rejected}."
        )
    tasks = sorted(ledger.tally.counts.get("tasks", {}).keys() & {"sft", "preference", "kto"})
    if len(tasks) > 1 and job.target and not find_target(job.target).mixes_tasks:
        return (
            f"The input mixes {', '.join(tasks[:-1])} and {tasks[-1]} rows, and a trainer would"
            f" take them all for one task. Pick one with --task {'|'.join(tasks)}."
        )
    return None


def _most_errors(job: Job, read: int) -> float:
    if job.output.max_errors is None:
        return max(100, read * 0.05) if job.writes_data else 0
    limit = parse_amount("max_errors", job.output.max_errors)
    return limit if isinstance(limit, int) else round(limit * read, 6)
