steps:
  - quality-filter:
      min_scores: {helpfulness: 3, correctness: true}
  - balance
  - build-sft
  - convert: {to: huawei-standard}
