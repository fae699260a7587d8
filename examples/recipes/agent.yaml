# Each task's best rollout to a conversation with real tool calls.
input: data/agent-rubrics.jsonl
output: out/agent
steps:
  - build-agent-sft
  - convert:
      to: messages
      tool_tags: true
