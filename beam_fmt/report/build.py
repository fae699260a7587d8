"""report.json, and the other files that stand beside the data."""

from collections.abc import Iterator
from typing import Any

from beam_fmt.formats import find_target
from beam_fmt.report.card import card_files, loader_notes
from beam_fmt.version import VERSION
from beam_fmt.work.assembly import Findings, Staged
from beam_fmt.work.drops import FOLDERS, printable
from beam_fmt.work.job import Job
from beam_fmt.work.positions import Locator

Report = dict[str, Any]

REPORT_VERSION = 1


def build_report(job: Job, findings: Findings, staged: list[Staged]) -> Report:
    counts = findings.ledger.tally.counts
    problems = sorted(_problems(findings), key=lambda problem: (-problem["rows"], problem["code"]))
    shards = [item for item in staged if item.checksum]
    return {
        "version": REPORT_VERSION,
        "tool": "beam-fmt",
        "tool_version": VERSION,
        "run": job.run_id,
        "command": job.command,
        "failure": findings.failure,
        "counts": findings.counts,
        "by_format": dict(sorted(counts.get("formats", {}).items())),
        "by_code": {problem["code"]: problem["rows"] for problem in problems},
        "by_file": findings.by_file,
        "problems": problems,
        "damaged": [{"file": printable(f), "message": text} for f, text in findings.ledger.damaged],
        "notes": list(dict.fromkeys(_notes(job, findings, shards))),
        "statistics": {
            topic: dict(sorted(names.items()))
            for topic, names in sorted(counts.items())
            if topic not in ("formats", "warnings", *FOLDERS)
        },
        "settings": job.settings,
        "shards": [
            {
                "path": shard.name,
                **({"split": shard.split} if shard.split else {}),
                "rows": shard.rows,
                "size": shard.size,
                "checksum": f"xxh128:{shard.checksum}",
            }
            for shard in shards
        ],
    }


def companions(job: Job, findings: Findings, report: Report) -> dict[str, bytes]:
    """By name, the files that describe the output."""
    return card_files(job, findings, report) if report["shards"] else {}


def _problems(findings: Findings) -> Iterator[dict[str, Any]]:
    tally, locator = findings.ledger.tally, Locator(findings.ledger.spans)

    def at(position: int) -> dict[str, Any]:
        file, line = locator.locate(position)
        return {"file": printable(file), "line": line}

    for outcome in (*FOLDERS, "warning"):
        for code, rows in tally.counts.get(
            "warnings" if outcome == "warning" else outcome, {}
        ).items():
            examples = []
            for position, facts in tally.samples.get(f"{outcome}:{code}", ()):
                message, raw, of, _ = (facts, "", -1, 1) if outcome == "warning" else facts
                example = {**at(position), "message": message}
                example |= {"raw": raw} if raw else {}
                examples.append(example | {"of": at(of)} if of >= 0 else example)
            yield {"code": code, "outcome": outcome, "rows": rows, "examples": examples}


def _notes(job: Job, findings: Findings, shards: list[Staged]) -> Iterator[str]:
    for step in job.steps:
        yield from step.notes(findings.ledger.tally)
    if shards:
        yield from loader_notes(job, findings)
    if job.target is None or findings.failure:
        return
    target, rows = find_target(job.target), findings.counts["written"]
    fewest, most = target.row_limits
    if rows < fewest:
        yield f"{target.name} takes no fewer than {fewest} rows. Add more before you upload."
    if most and rows > most:
        yield f"{target.name} takes at most {most:,} rows in a job. Use one shard of that size."
    if shards and target.advice:
        yield from target.advice(rows, [shard.size for shard in shards])
