"""Convert to `messages` with Hugging Face datasets (load, map, to_json): FOLDER OUT."""

import os
import sys

import datasets
from by_hand import USED, to_messages

if __name__ == "__main__":
    folder, out = sys.argv[1:]
    cores = os.cpu_count()
    datasets.disable_progress_bars()
    rows = datasets.Dataset.from_json(f"{folder}/*", cache_dir="cache", num_proc=cores)
    used = [name for name in rows.column_names if name in USED]
    rows = rows.map(to_messages, remove_columns=used, num_proc=cores)
    rows.to_json(f"{out}/rows.jsonl", force_ascii=False, num_proc=cores)
