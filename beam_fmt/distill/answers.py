"""Finding the final answer in a worked solution."""

import functools
import re

from beam_fmt.distill.texts import between

SOLUTION = ("<|begin_of_solution|>", "<|end_of_solution|>")
_REASONING_ENDS = ("<|end_of_thought|>", "</think>", "</thinking>")

_BOXED = re.compile(r"\\boxed\{([^{}\\]*+)(\})?", re.IGNORECASE)
_BRACE = re.compile(r"\\.|[{}]")
# A hyphen that touches a number is its sign, and a full stop before a digit ends no sentence.
_STATED = re.compile(
    r"the answer is\s*+(?::|-(?![\d$\\]|\.\d))?\s*+(.+?)(?:\.(?!\d)|$)", re.IGNORECASE | re.DOTALL
)
_UP_TO_LAST_DIGIT = re.compile(r".*\d\}?", re.DOTALL)
_NUMBER = re.compile(
    r"""
    (?: (?<![A-Za-z0-9)\]}-]) [-\u2212] \$? )?
    (?: \\[dt]?frac \{[^{}]*+\} \{[^{}]*+\}
      | (?: (?<![\w.]) \. )? \d[\d,.]*+ (?: e[-+]?\d++ )? (?: /-?\d[\d,.]*+ )? )
    """,
    re.VERBOSE,
)
_IN_THOUSANDS = re.compile(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?")


def final_answer(text: str, reasoning_end: str | None = None) -> str:
    """Empty if there is none. What follows the reasoning counts for more than the reasoning."""
    solution = _solution(text, reasoning_end) if reasoning_end or "<" in text else text
    return (
        _marked(solution)
        or (solution is not text and _marked(text))
        or _last_number(solution)
        or "".join(solution.strip().splitlines()[-1:]).strip()
    )


@functools.lru_cache(256)
def normalised(answer: str) -> str:
    answer = "".join(answer.lower().split()).replace("\u2212", "-").replace("-$", "-")
    answer = answer.rstrip(".$,").lstrip("$")
    answer = "0" + answer if re.match(r"\.\d", answer) else answer.lstrip(".$")
    return answer.replace(",", "") if "," in answer and _IN_THOUSANDS.fullmatch(answer) else answer


def _solution(text: str, reasoning_end: str | None) -> str:
    if section := between(text, *SOLUTION) or between(text, "<answer>", "</answer>"):
        return section
    for end in filter(None, (reasoning_end, *_REASONING_ENDS)):
        if after := text.partition(end)[2].strip():
            return after
    return text


def _marked(text: str) -> str:
    """An answer that the text itself points out."""
    if answer := _boxed(text) or text.partition("####")[2].strip():
        return answer
    # A plain search is many times quicker than one that ignores case.
    stated = _STATED.search(text) if "the answer is" in text.lower() else None
    return stated[1].strip() if stated else ""


def _boxed(text: str) -> str:
    end = text.find("\\")
    while end >= 0 and (box := _BOXED.search(text, end)):
        end = box.end(1) if box[2] else _closing_brace(text, box.end(1))
        if end >= 0 and (inside := text[box.start(1) : end].strip()):
            return inside
    return ""


def _closing_brace(text: str, start: int) -> int:
    depth = 1
    for brace in _BRACE.finditer(text, start):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if not depth:
            return brace.start()
    return -1


def _last_number(text: str) -> str:
    found = _UP_TO_LAST_DIGIT.match(text)
    if not found:
        return ""
    last_word = text.rfind(" ", 0, found.end()) + 1
    number: str = _NUMBER.findall(text, last_word, found.end())[-1]
    return number.rstrip(".,")
