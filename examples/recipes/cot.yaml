# Judged chains of thought to a curriculum, easiest first. The sample's scores are made up.
input: data/cot-scored.jsonl
output: out/cot
steps:
  - cot-mix:
      cd_bins: [0, 3, 6, 10]
      samples_per_bin: 2
  - build-sft:
      metadata_keys: [cd_bin]
  - convert:
      to: messages
      reasoning: inline
