# Several attempts at each problem to preference pairs for TRL.
input: data/dpo-candidates.jsonl
output: out/dpo
steps:
  - score-cot
  - build-pairs:
      instruction_key: problem
      require_chosen_correct: true
      min_margin: 0.5
  - export-dpo:
      instruction_key: problem
      format: openai_messages
  - convert:
      to: trl
