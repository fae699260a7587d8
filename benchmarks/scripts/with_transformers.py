"""Keep the rows that fit, through the chat template in batches: FILE OUT TOKENIZER MAX_TOKENS."""

import json
import sys
from itertools import islice

from by_hand import to_messages
from transformers import AutoTokenizer

source, out, name, most = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(name)
with open(source, "rb") as lines, open(f"{out}/rows.jsonl", "w", encoding="utf-8") as file:
    while rows := [to_messages(json.loads(line)) for line in islice(lines, 512)]:
        encoded = tokenizer.apply_chat_template(
            [row["messages"] for row in rows], return_dict=False
        )
        for row, tokens in zip(rows, encoded, strict=True):
            if len(tokens) <= int(most):
                file.write(json.dumps(row, ensure_ascii=False) + "\n")
