"""Convert to `messages` with datatrove, one task to a file: FOLDER OUT."""

import os
import sys

from by_hand import to_messages
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter


def read(_reader, row, _path, number):
    # datatrove passes over a document that has no text.
    return {"text": "-", "id": str(number), "metadata": {"row": row}}


def write(_writer, document):
    return to_messages(document.metadata["row"])


if __name__ == "__main__":
    folder, out = sys.argv[1:]
    steps = [JsonlReader(folder, adapter=read), JsonlWriter(out, compression=None, adapter=write)]
    tasks = len(os.listdir(folder))
    LocalPipelineExecutor(steps, tasks, logging_dir="logs", start_method="fork").run()
