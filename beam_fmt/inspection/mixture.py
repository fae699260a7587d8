"""Estimates a mixture's table of sources from a sample of each, for --dry-run."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_fmt.core import selection as rounds
from beam_fmt.core.batch import Batch
from beam_fmt.core.selection import TEXTS, VERDICT, Entries, Selection, Visit, ids_of, row_of
from beam_fmt.core.step import run_steps, steps_for
from beam_fmt.core.tally import Tally
from beam_fmt.engine.job import Job
from beam_fmt.inputs.blocks import Block
from beam_fmt.inspection.sampling import take_sample
from beam_fmt.report.sources import SourceCounts, by_source
from beam_fmt.select.drawing import SPLIT, Draw, Limit, Pool, Shares
from beam_fmt.select.numbering import Sample
from beam_fmt.tokens.counting import TOKENS

_MOST_HEAVY_ROWS = 500
"""How many rows of a source are tried, if a step counts their tokens or opens their images."""


class _Rows(NamedTuple):
    """Holds the sampled rows that pass their sources' steps."""

    source: NDArray[Any]
    weight: NDArray[np.float64]
    """How many rows of the input each still stands for."""
    keys: dict[str, NDArray[Any]]


def estimate(job: Job, blocks: list[Block]) -> dict[str, Any]:
    """Returns `by_source` as the first step would leave it, and any `shortfall`.

    Only duplicates whose two rows are both in the sample are found, and --exclude is not read.
    """
    names, steps = list(job.sources), job.passes[0]
    if all(step.only_input is None for step in steps):
        return {}
    fates: list[Any] = [defaultdict(float) for _ in names]
    repeated: list[Any] = [defaultdict(float) for _ in names]
    with tempfile.TemporaryDirectory() as scratch:
        tried = [
            (number, batch, weight)
            for number in range(len(names))
            for batch, weight in _tried(job, blocks, number, scratch, fates[number])
            if batch.items
        ]
    numbers, weights = (
        np.repeat([each[at] for each in tried], [len(each[1].items) for each in tried]).astype(kind)
        for at, kind in ((0, int), (2, float))
    )
    shared = set.intersection(*(set(batch.keys) for _, batch, _ in tried)) if tried else ()
    keys = {name: np.concatenate([batch.keys[name] for _, batch, _ in tried]) for name in shared}
    rows = _Rows(numbers, weights, keys)
    for step in job.selections:
        if isinstance(step, Sample | Limit):
            _thin(step, rows, fates)
        elif step.key in keys and not (isinstance(step, Draw) or step.references or step.reorders):
            for at, outcome, of in _lost(step, rows):
                fates[numbers[at]][outcome] += weights[at]
                if outcome == "duplicates":
                    repeated[numbers[at]][names[numbers[of]]] += weights[at]
                weights[at] = 0
    sources = [SourceCounts({}, _rounded(own)) for own in repeated]
    shortfall = _draw(job, rows, sources, fates)
    for source, own in zip(sources, map(_rounded, fates), strict=True):
        read = own.pop("read", 0)
        source.fates = {"read": read, "kept": max(0, read - sum(own.values())), **own}
    table = by_source(dict(zip(names, sources, strict=True)), job.steps)
    return {"by_source": table, "shortfall": shortfall}


def _rounded(amounts: dict[str, float]) -> dict[str, int]:
    return {name: round(amount) for name, amount in amounts.items()}


def _tried(
    job: Job, blocks: list[Block], number: int, scratch: str, fates: Any
) -> Iterator[tuple[Batch, float]]:
    """Runs a source's steps on its sample. Gives each batch with the weight of its rows."""
    own = [block for block in blocks if block.parts[0][0] == number]
    files = list(dict.fromkeys(part.file for block in own for _, part in block.parts))
    portions = take_sample(files, own[0].read or job.read).portions
    steps = steps_for(job.passes[0], number)
    sampled = sum(len(portion.batch.items) for portion in portions)
    is_heavy = any(step.weight > 2 for step in steps)
    stride = (sampled // _MOST_HEAVY_ROWS) | 1 if is_heavy else 1
    for portion in portions:
        given = portion.batch
        fates["read"] += portion.weight * portion.rows
        fates["rejected"] += portion.weight * len(given.drops)
        batch = given.take(list(range(0, len(given.items), stride)))
        weight = portion.weight * len(given.items) / max(1, len(batch.items))
        origins = [origin._replace(input=number) for origin in batch.origins]
        batch = run_steps(steps, replace(batch, origins=origins, drops=[], scratch=scratch))
        kept = set(batch.positions)
        lost = {drop.position: drop.outcome for drop in batch.drops if drop.position not in kept}
        for outcome in lost.values():
            fates[outcome] += weight
        yield batch, weight


class _InMemory(NamedTuple):
    """Acts as the `StoredKeys` of a sample."""

    entries: Callable[[], Entries]
    texts: Callable[[NDArray[np.intp]], Sequence[bytes]]


def _lost(selection: Selection, rows: _Rows) -> Iterator[tuple[int, str, int]]:
    """Decides a selection on the sample. Gives each lost row, its outcome and its match."""
    left = np.flatnonzero(rows.weight)
    if not len(left):
        return
    entries = selection.entries(rows.keys[selection.key][left], ids_of(0, len(left)), left)
    stored: Any = _InMemory(lambda: entries, lambda at: rows.keys[TEXTS][left[at]].tolist())
    sent = rounds.scatter(selection, entries, 1)
    for number, this in enumerate(selection.rounds()):
        received = [array for _, array in sent]
        own = stored if isinstance(this, Visit) else None
        sent = rounds.decide(selection, number, received, own, 1, Tally())
    verdicts = rounds.joined([array for _, array in sent], VERDICT)
    for drop in selection.drops(verdicts, left[row_of(verdicts["id"])]):
        yield drop.position, drop.outcome, drop.of


def _thin(step: Sample | Limit, rows: _Rows, fates: list[Any]) -> None:
    for source, own in enumerate(fates):
        is_own = rows.source == source
        amount = step.limits[source] if isinstance(step, Limit) else step.amount
        if amount and (has := rows.weight[is_own].sum()) and step.only_input in (None, source):
            fraction = min(1, amount / has) if isinstance(amount, int) else amount
            own["filtered"] += (1 - fraction) * has
            rows.weight[is_own] *= fraction


def _draw(job: Job, rows: _Rows, sources: list[SourceCounts], fates: list[Any]) -> str | None:
    """Fills in what each source would write. Gives what the run would say of a shortfall."""
    shares = next((step for step in job.steps if isinstance(step, Shares)), None)
    splits = rows.keys.get(SPLIT, np.zeros_like(rows.source))
    tokens = rows.weight * rows.keys.get(TOKENS, 0)
    sizes = tokens if shares and shares.proportions.unit == "tokens" else rows.weight
    pools = map(Pool._make, set(zip(rows.source.tolist(), splits.tolist(), strict=True)))
    members = {pool: (rows.source == pool.source) & (splits == pool.split) for pool in pools}
    amounts = {pool: has for pool, own in members.items() if (has := round(sizes[own].sum()))}
    quotas = shares.quotas(amounts, tally := Tally()) if shares else amounts
    for pool, has in amounts.items():
        own, fraction, split = members[pool], quotas[pool] / has, (job.splits or [""])[pool.split]
        scale = quotas[pool] / sizes[own].sum()
        fates[pool.source]["filtered"] += max(0, 1 - fraction) * rows.weight[own].sum()
        sources[pool.source].rows[split] = round(scale * rows.weight[own].sum())
        if TOKENS in rows.keys:
            sources[pool.source].tokens[split] = round(scale * tokens[own].sum())
    return shares.failure(tally) if shares else None
