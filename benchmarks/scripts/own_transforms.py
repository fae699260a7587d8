"""The row-level transforms in a user's own pipeline, in one process: FILE OUT."""

import sys
from pathlib import Path

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from transforms import Convert, Parse, ReadRows, WriteShards

source, out = sys.argv[1:]
with beam.Pipeline("FnApiRunner", PipelineOptions([])) as pipeline:
    rows = (pipeline | ReadRows(source)).kept
    records = (rows | Parse()).kept
    (records | Convert("messages")).kept | WriteShards(Path(out), to="messages")
