"""Convert to `messages` with Beam as it is usually written, in one process: FILE OUT."""

import json
import sys

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from by_hand import to_messages

source, out = sys.argv[1:]
with beam.Pipeline("FnApiRunner", PipelineOptions([])) as pipeline:
    (
        pipeline
        | beam.io.ReadFromText(source)
        | beam.Map(lambda line: json.dumps(to_messages(json.loads(line)), ensure_ascii=False))
        | beam.io.WriteToText(f"{out}/rows", ".jsonl")
    )
