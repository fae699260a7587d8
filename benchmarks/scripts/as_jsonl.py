"""Print the rows of Parquet files, JSON arrays or compressed JSONL as JSONL: FILE..."""

import sys

import duckdb

files = sys.argv[1:]
reader = "read_parquet" if files[0].endswith(".parquet") else "read_json"
duckdb.execute("SET enable_progress_bar = false")
duckdb.execute(f"COPY (FROM {reader}(?)) TO '/dev/stdout' (FORMAT json)", [files])
