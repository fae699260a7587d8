"""A stage in one process, with `json.loads` and `json.dumps` for each row: STAGE FILE OUT."""

import json
import re
import sys

from by_hand import to_messages

BOXED = re.compile(r"\\boxed\{([^}]+)\}")


def quality_filter(row):
    return row if row["helpfulness"] >= 3 and row["correctness"] else None


def build_sft(row):
    if not (row["instruction"].strip() and row["response"].strip()):
        return None
    return {
        "messages": [
            {"role": "user", "content": row["instruction"]},
            {"role": "assistant", "content": row["response"]},
        ],
        "metadata": {"source": "teacher_model", "model": "pipeline", "request_id": row["id"]},
    }


def score_cot(row):
    texts = row["candidates"]
    correct = [BOXED.search(text)[1].strip().lower() == row["answer"] for text in texts]
    scores = [right / (1 + 0.001 * len(text)) for right, text in zip(correct, texts, strict=True)]
    return row | {"candidate_scores": scores, "candidate_correctness": correct}


def build_pairs(row):
    scored = zip(row.pop("candidate_scores"), row.pop("candidates"), strict=True)
    (high, chosen), *_, (low, rejected) = sorted(scored, key=lambda pair: -pair[0])
    return row | {
        "chosen": chosen,
        "rejected": rejected,
        "chosen_score": high,
        "rejected_score": low,
    }


def export_dpo(row):
    pair = {name: row[name] for name in ("instruction", "chosen", "rejected")}
    return pair | {"input": ""} if all(text.strip() for text in pair.values()) else None


STAGES = {
    "convert": to_messages,
    "quality-filter": quality_filter,
    "build-sft": build_sft,
    "score-cot": score_cot,
    "build-pairs": build_pairs,
    "export-dpo": export_dpo,
}

name, source, out = sys.argv[1:]
stage = STAGES[name]
with open(source, encoding="utf-8") as lines, open(f"{out}/rows.jsonl", "w", -1, "utf-8") as file:
    for line in lines:
        if row := stage(json.loads(line)):
            file.write(json.dumps(row, ensure_ascii=False) + "\n")
