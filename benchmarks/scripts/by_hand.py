"""The conversion that a user writes for a library that maps a function over rows."""

ROLES = {"human": "user", "gpt": "assistant", "system": "system"}
USED = ("conversations", "instruction", "input", "output")


def to_messages(row: dict) -> dict:
    if "conversations" in row:
        turns = [(ROLES[turn["from"]], turn["value"]) for turn in row["conversations"]]
    else:
        prompt = "\n".join(filter(None, (row["instruction"], row["input"])))
        turns = [("user", prompt), ("assistant", row["output"])]
    carried = {name: value for name, value in row.items() if name not in USED}
    return {"messages": [{"role": role, "content": text} for role, text in turns], **carried}
