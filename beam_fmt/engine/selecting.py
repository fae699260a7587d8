"""The tasks that carry out a `Selection`: scatter, decide for each round, apply, perhaps regroup.

Each takes one group of a shuffle, and keys its results for the next.
"""

import functools
import io
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from beam_fmt.core import selection as rounds
from beam_fmt.core.positions import LINE_BITS
from beam_fmt.core.selection import (
    REFERENCE,
    ROW_BITS,
    VERDICT,
    Entries,
    Round,
    Selection,
    Visit,
    dropped,
    grouped,
    ids_of,
    joined,
    packed,
    row_of,
)
from beam_fmt.core.tally import Tally
from beam_fmt.engine.drops import DropWriter
from beam_fmt.engine.job import Job
from beam_fmt.engine.partitions import (
    PARTITION_BITS,
    Ledger,
    Partition,
    load_arrays,
    load_index,
    read_rows,
    read_texts,
)
from beam_fmt.engine.passes import load_locator
from beam_fmt.engine.shuffle import ArrayWriter, read_array
from beam_fmt.engine.sources import count_duplicates
from beam_fmt.engine.views import MovedRows, move_rows, partition_from, view

Keyed = list[tuple[int, Any]]

_DROPS_AT_ONCE = 20_000


class _Forwarded(NamedTuple):
    """A partition's description, or counts for it, passed on unchanged from round to round.

    It so reaches the same task as the entries and verdicts for that partition.
    """

    partition: int
    value: Partition | Tally


class _StagedKeys(NamedTuple):
    """The `StoredKeys` of a partition in the staging folder."""

    job: Job
    selection: Selection
    partition: Partition

    def entries(self) -> Entries:
        selection = self.selection
        index = load_index(self.job, self.partition, selection.key, *selection.consults)
        keys, positions = index[selection.key], index["rows"]["position"]
        more = {name: index[name] for name in selection.consults}
        if selection.reads_places:
            more["place"] = load_locator(self.job).places(positions)
        if more:
            kind = np.dtype([*keys.dtype.descr, *((name, a.dtype) for name, a in more.items())])
            keys = packed(kind, *(keys[name] for name in keys.dtype.names or ()), *more.values())
        return selection.entries(keys, ids_of(self.partition.number, len(keys)), positions)

    def texts(self, rows: NDArray[np.intp]) -> list[bytes]:
        return read_texts(self.job, self.partition, rows)


def _stored_keys(job: Job, selection: Selection, partition: Partition) -> _StagedKeys | None:
    """Gives None if the partition has no rows for the selection, as when it is another source's."""
    if (source := selection.only_input) is not None:
        start = np.array(partition.number >> PARTITION_BITS << LINE_BITS)
        if job.sources_at(start) != source:
            return None
    return _StagedKeys(job, selection, partition) if partition.rows else None


def scatter(job: Job, number: int, partition: Partition) -> Keyed:
    """Gives what a partition sends to the first round."""
    selection = job.selections[number]
    stored_keys = _stored_keys(job, selection, partition)
    arrays = [stored_keys.entries()] if stored_keys else []
    for path in (path for wanted_by, path in partition.ledger.references if wanted_by == number):
        stored = load_arrays(job, path)
        ids = np.full(len(stored["rows"]), REFERENCE)
        arrays.append(selection.entries(stored["keys"], ids, stored["rows"]))
    keyed = [each for array in arrays for each in rounds.scatter(selection, array, _groups(job))]
    forwarded = [_Forwarded(partition.number, partition)]
    return _sent(job, f"{number}-{partition.number}", selection.rounds()[0], forwarded, keyed)


def decide(job: Job, number: int, round_number: int, key: int, group: list[Any]) -> Keyed:
    """Runs one group of one round."""
    selection = job.selections[number]
    forwarded, arrays = _received(job, group)
    stored, tally = None, Tally()
    if isinstance(selection.rounds()[round_number], Visit):
        stored = _stored_keys(job, selection, _partition_among(forwarded))
    keyed = rounds.decide(selection, round_number, arrays, stored, _groups(job), tally)
    if tally.counts or tally.samples:
        first_id = min(int(array["id"].min()) for array in arrays)
        forwarded.append(_Forwarded(first_id >> ROW_BITS, tally))
    following = rounds.round_after(selection, round_number)
    return _sent(job, f"{number}-{round_number}-{key}", following, forwarded, keyed)


def apply(job: Job, number: int, key: int, group: list[Any]) -> Keyed:
    """Carries out the verdicts on one partition. Rows that move are keyed by their new one."""
    selection = job.selections[number]
    forwarded, arrays = _received(job, group)
    partition = _with_tallies(_partition_among(forwarded), forwarded)
    if not partition.rows or not (arrays or selection.reorders):
        return [(0, partition)]
    verdicts = joined(arrays, VERDICT)
    is_drop = np.isnan(verdicts["place"])
    drops, moves = verdicts[is_drop], verdicts[~is_drop]
    if selection.reorders:
        unnamed = np.delete(np.arange(partition.rows), row_of(verdicts["id"]))
        drops = joined([drops, dropped(ids_of(partition.number, partition.rows)[unnamed])])
    stage, steps = next((at, steps) for at, steps in enumerate(job.passes) if selection in steps)
    folder = f"{job.staging}/pass-{stage:02}/1-{number:02}"  # Side outputs sort by this name.
    spent = {each.key for each in job.selections[: number + 1] if each in steps}
    index = load_index(job, partition, without=spent)
    lost = index["rows"].take(row_of(drops["id"]))
    _write_drops(job, selection, f"{folder}-{key:012}", partition, lost, drops)
    if not selection.reorders:
        kept = np.delete(np.arange(partition.rows), row_of(drops["id"]))
        kept = np.sort(np.r_[kept, row_of(moves["id"])]) if len(moves) else kept
        return [(0, view(job, partition, index, kept, f"{folder}/{key}.npz"))]
    with ArrayWriter(job, f"{number}-moves-{key}") as writer:
        return [(0, partition.ledger), *move_rows(job, partition, index, moves, folder, writer)]


def regroup(job: Job, key: int, group: Iterable[Any]) -> list[Partition]:
    """Makes a new partition of moved rows. The first also takes over all the ledgers."""
    items = list(group)
    partition = partition_from(job, key, (item for item in items if isinstance(item, MovedRows)))
    for item in items:
        if isinstance(item, Ledger):
            partition.ledger.merge(item)
        elif isinstance(item, Partition):
            partition.ledger.merge(item.ledger)
    return [partition]


def divide(job: Job, partition: Partition) -> list[Partition]:
    """Cuts a partition into one for each split that it has rows of, and one for its ledger."""
    parts = [Partition(partition.number, partition.spills, ledger=partition.ledger)]
    spent = {selection.key for selection in job.selections}
    index = load_index(job, partition, without=spent) if partition.rows else {}
    for number, members in grouped(index["split"]) if index else ():
        path = f"{job.staging}/splits/{partition.number}-{number}.npz"
        part = view(job, partition, index, members, path)
        parts.append(replace(part, split=job.splits[number], ledger=Ledger()))
        parts[-1].ledger.tally.count("splits", job.splits[number], len(members))
    return parts


def _groups(job: Job) -> int:
    """Gives the number of groups in a round. Each partition writes to each, so it grows slowly."""
    size = max(job.input_size, job.reference_size)
    return 1 + max(math.isqrt(size // 2**22), size // 2**30)


def _sent(
    job: Job, sender: str, to: Round | Visit | None, forwarded: list[_Forwarded], arrays: Keyed
) -> Keyed:
    keyed: Keyed = [(each.partition, each) for each in forwarded]
    if isinstance(to, Round):
        keyed = [((number >> PARTITION_BITS) % _groups(job), each) for number, each in keyed]
    with ArrayWriter(job, sender) as writer:
        return keyed + [(key, writer.send(array)) for key, array in arrays]


def _received(job: Job, group: Sequence[Any]) -> tuple[list[_Forwarded], list[Entries]]:
    forwarded = [item for item in group if isinstance(item, _Forwarded)]
    sent = [item for item in group if not isinstance(item, _Forwarded)]
    return forwarded, job.store.map(functools.partial(read_array, job), sent)


def _partition_among(forwarded: list[_Forwarded]) -> Partition:
    (partition,) = (each.value for each in forwarded if isinstance(each.value, Partition))
    return partition


def _with_tallies(partition: Partition, forwarded: list[_Forwarded]) -> Partition:
    """Copies a partition and adds the tallies to it, since Beam forbids changing an input."""
    ledger = Ledger()
    ledger.merge(partition.ledger)
    for each in forwarded:
        if isinstance(each.value, Tally):
            ledger.tally.merge(each.value)
    return replace(partition, ledger=ledger)


def _write_drops(
    job: Job,
    selection: Selection,
    prefix: str,
    partition: Partition,
    rows: NDArray[Any],
    verdicts: Entries,
) -> None:
    with DropWriter(job, prefix, partition.ledger) as writer:
        for start in range(0, len(rows), _DROPS_AT_ONCE):
            some = slice(start, start + _DROPS_AT_ONCE)
            drops = selection.drops(verdicts[some], rows["position"][some])
            rejected = [at for at, drop in enumerate(drops) if drop.outcome == "rejected"]
            if rejected:
                text = b"".join(read_rows(job, partition, rows[some][rejected]))
                for at, line in zip(rejected, io.BytesIO(text), strict=True):
                    drops[at].raw = line
            if job.sources and (same := [d for d in drops if d.outcome == "duplicates"]):
                pairs = np.array([(drop.position, drop.of) for drop in same])
                count_duplicates(job, pairs, partition.ledger.tally)
            writer.write(drops)
