"""Builds the Beam graph that every job has, on every runner."""

from typing import Any

from apache_beam.pvalue import PCollection

from beam_fmt.engine.job import Job
from beam_fmt.engine.partitions import Partition
from beam_fmt.inputs.blocks import Block
from transforms import ProcessBlocks, ReadBlocks, WriteOutput


def build_graph(pipeline: Any, job: Job) -> PCollection[str]:
    """Adds a planned job to a pipeline, and gives the path of its report.

    For a conversion, the steps are those of `Parse`, `Edit`, `Validate`, `Clean`, `ResolveImages`,
    `CountTokens`, `SelectRows` and `Convert`, in that order: see `beam_fmt.conversion.PHASES`.
    """
    blocks: PCollection[Block] = pipeline | ReadBlocks(job)
    partitions: PCollection[Partition] = blocks | ProcessBlocks(*job.steps)
    reports: PCollection[str] = partitions | WriteOutput(check=False)
    return reports
