"""Data sets that a selection only consults. They are read in blocks, and only their keys stay."""

import numpy as np

from beam_fmt.engine.job import Job
from beam_fmt.engine.partitions import PARTITION_BITS, Ledger, Partition, save_index
from beam_fmt.inputs.blocks import Block
from beam_fmt.inputs.reader import BlockReader
from beam_fmt.inputs.references import UnreadableReference


def read_references(job: Job, block: Block) -> Partition:
    """Stores the keys of a block of reference rows. The partition's ledger says where they are."""
    number = job.references[block.parts[0][0]]
    reader = BlockReader(block, job.read, any_split=True)
    ledger = Ledger(spans=reader.spans, damaged=reader.damaged)
    tally, code = ledger.tally, UnreadableReference.code
    keys, positions = [], []
    for batch in reader:
        some_keys, their_positions = job.selections[number].reference_keys(batch)
        keys.append(some_keys)
        positions.append(np.asarray(their_positions, np.int64))
        for drop in batch.drops:
            tally.count("warnings", code)
            tally.sample(f"warning:{code}", drop.position, drop.message)
    tally.count("references", "rows", sum(span.rows for span in reader.spans))
    if keys:
        path = f"{job.staging}/references/{block.number}.npz"
        save_index(job, path, {"rows": np.concatenate(positions), "keys": np.concatenate(keys)})
        ledger.references.append((number, path))
    return Partition(block.number << PARTITION_BITS, "", ledger=ledger)


def count_references(ledger: Ledger) -> tuple[int, int]:
    """Gives the number of reference rows, and how many of those could not be read."""
    counts = ledger.tally.counts
    return (
        counts.get("references", {}).get("rows", 0),
        counts.get("warnings", {}).get(UnreadableReference.code, 0),
    )
