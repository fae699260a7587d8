"""The last task: swap the staged files into place, and write the report that says it is done."""

from collections.abc import Iterable

import msgspec

from beam_fmt import jsontext
from beam_fmt.report.build import build_report, companions
from beam_fmt.work.assembly import Findings, Staged
from beam_fmt.work.destination import FAILED_REPORT, JOURNAL, REPORT, read_report
from beam_fmt.work.job import Job


def commit(job: Job, results: Iterable[Staged | Findings]) -> list[str]:
    """Gives the path of the report. Running it again changes nothing."""
    out, store = job.destination, job.store
    items = list(results)
    (findings,) = (item for item in items if isinstance(item, Findings))
    staged = sorted((item for item in items if isinstance(item, Staged)), key=lambda s: s.name)
    report_name = FAILED_REPORT if findings.failure else REPORT
    with store.lock(f"{out.hidden}/lock"):
        if (read_report(out.path(report_name)) or {}).get("run") != job.run_id:
            _swap(job, findings, staged, report_name)
    store.delete_folder(out.hidden)
    return [out.path(report_name)]


def _swap(job: Job, findings: Findings, staged: list[Staged], report_name: str) -> None:
    out, store = job.destination, job.store
    out.check(overwrite=job.output.overwrite)
    present = out.names()
    complete = out.written_by(REPORT, present)
    old = out.written_by(FAILED_REPORT, present) | out.written_by(JOURNAL, present)
    # A failed run leaves an earlier output whole, and puts its own files aside.
    aside = "failed/" if findings.failure and complete else ""
    old = old - complete if findings.failure else old | complete

    moves = {aside + item.name: item.path for item in staged}
    report = build_report(job, findings, staged)
    for name, data in companions(job, findings, report).items():
        moves[aside + name] = f"{job.staging}/files/{name}"
        store.write(moves[aside + name], data)
    report["files"] = sorted(moves)
    if not findings.failure:
        start = len(job.staged_output) + 1
        stored = {info.path[start:]: info.path for info in store.walk(job.staged_output)}
        stored = {name: path for name, path in stored.items() if "/." not in f"/{name}"}
        report["files"] += sorted({name.partition("/")[0] + "/" for name in stored})
        moves |= stored

    # Until the new report stands, the journal shows that the files of both runs are ours.
    claimed = {*report["files"], *old} - {REPORT}
    store.write(out.path(JOURNAL), jsontext.encode({"tool": "beam-fmt", "files": sorted(claimed)}))
    store.delete([out.path(name) for name in (REPORT, FAILED_REPORT) if name in old])
    store.delete([out.path(name) for name in sorted(old - moves.keys())])
    for name, path in moves.items():
        store.copy(path, out.path(name))
    for folder in {name.partition("/")[0] for name in old if "/" in name} - {".."}:
        store.prune(out.path(folder))
    store.write(out.path(report_name), msgspec.json.format(jsontext.encode(report)) + b"\n")
