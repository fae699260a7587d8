"""The schema that a data card declares."""

from typing import Any

from beam_fmt.containers import Schema
from beam_fmt.work.job import Job


def card_features(job: Job, schema: Schema) -> list[dict[str, Any]]:
    embeds = any(step.embeds_images for step in job.passes[-1])
    return schema.features(embed_images=embeds and job.output.container == "parquet")
