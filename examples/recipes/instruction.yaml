# Judged answers to a balanced SFT set for Huawei Cloud. The sample's scores are made up.
input: data/instruct-scored.jsonl
output: out/instruction
steps:
  - quality-filter:
      min_scores: {helpfulness: 6, correctness: true}
  - balance:
      target_distribution: {Math: 0.5, Writing: 0.25, Common-Sense: 0.25}
  - build-sft:
      system_prompt: You are a helpful assistant.
  - convert:
      to: huawei-standard
