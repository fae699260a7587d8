"""Where every row went, and whether that is good enough for the run to succeed."""

from collections.abc import Iterator

import numpy as np

from beam_fmt.core.options import parse_amount
from beam_fmt.core.positions import Locator
from beam_fmt.engine.drops import dropped_positions
from beam_fmt.engine.job import Job
from beam_fmt.engine.partitions import Ledger, Partition, load_index
from beam_fmt.engine.references import count_references
from beam_fmt.formats import find_target
from beam_fmt.storage.destination import FOLDERS

Counts = dict[str, int]

_NAMES = ("read", "kept", *FOLDERS)


def count_rows(
    job: Job, partitions: list[Partition], ledger: Ledger
) -> tuple[Counts, dict[str, Counts], dict[int, Counts]]:
    """Gives the counts of the whole run, of each file and of each input."""
    locator = Locator(span for span in ledger.spans if span.input not in job.references)
    starts = np.array(locator.starts, np.int64)
    by_span = {outcome: np.zeros(len(starts), np.int64) for outcome in FOLDERS}
    for outcome, positions in _lost_rows(job, partitions, ledger):
        spans = np.searchsorted(starts, positions) - 1
        by_span[outcome] += np.bincount(spans, minlength=len(starts))

    total = dict.fromkeys(_NAMES, 0)
    by_file: dict[str, Counts] = {}
    by_input: dict[int, Counts] = {}
    for at, span in enumerate(locator.spans):
        lost = {outcome: int(by_span[outcome][at]) for outcome in FOLDERS}
        of_file = by_file.setdefault(span.file, dict.fromkeys(_NAMES, 0))
        of_input = by_input.setdefault(span.input, dict.fromkeys(_NAMES, 0))
        of_span = {"read": span.rows, "kept": span.rows - sum(lost.values()), **lost}
        for name, rows in of_span.items():
            of_file[name] += rows
            of_input[name] += rows
            total[name] += rows
    settled = ledger.tally.counts.get("settled", {}).get("rows", 0)
    total["written"] = sum(partition.rows for partition in partitions) + settled
    repeats = job.multiplies or any(selection.repeats for selection in job.selections)
    if not repeats and total["written"] != total["kept"]:
        raise AssertionError(f"rows are unaccounted for: {total}")
    return total, by_file, by_input


def _lost_rows(
    job: Job, partitions: list[Partition], ledger: Ledger
) -> Iterator[tuple[str, np.ndarray]]:
    """Yields the positions of each outcome. A row that became several is kept if any was."""
    if not (job.multiplies and ledger.drop_files):
        yield from ((file.outcome, dropped_positions(job, file)) for file in ledger.drop_files)
        return
    locator = Locator(ledger.spans)
    firsts = np.cumsum([0, *(span.lines for span in locator.spans)])
    # A flag for each line of the input, so that only one file's positions are held at a time.
    is_counted = np.zeros(firsts[-1] + 1, bool)

    def newly_counted(positions: np.ndarray) -> np.ndarray:
        positions = np.unique(positions)
        spans = np.searchsorted(locator.starts, positions) - 1
        lines = firsts[spans] + positions - np.take(locator.starts, spans)
        new = positions[~is_counted[lines]]
        is_counted[lines] = True
        return np.asarray(new)

    for partition in partitions:
        if partition.rows:
            newly_counted(load_index(job, partition, "rows")["rows"]["position"])
    for file in sorted(ledger.drop_files, key=lambda file: [*FOLDERS].index(file.outcome)):
        yield file.outcome, newly_counted(dropped_positions(job, file))


def find_failure(job: Job, counts: Counts, ledger: Ledger) -> str | None:
    """Gives the reason why the data fails, if it does, ending in what to do about it."""
    read, rejected = counts["read"], counts["rejected"]
    if ledger.damaged and not job.allows_damage:
        files = len({each.file for each in ledger.damaged})
        subject = "A file" if files == 1 else f"{files} files"
        if all(each.is_intact for each in ledger.damaged):
            return f"{subject} cannot be read in this form. Do as is said above, or leave it out."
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
    if not counts["written"] and (job.writes_data or rejected):
        return "No row was kept. See the problems above; `beam-fmt rules CODE` explains each."
    if failure := next(filter(None, (step.failure(ledger.tally) for step in job.steps)), None):
        return failure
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
