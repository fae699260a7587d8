"""Finding the final answer in a worked solution, and comparing it with a reference."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass

from beam_fmt.distill.values import between

SOLUTION = ("<|begin_of_solution|>", "<|end_of_solution|>")
_REASONING_ENDS = ("<|end_of_thought|>", "</think>", "</thinking>")
_LONGEST_ANSWER = 200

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
# A root, a multiple of pi, a power or a tuple, with nothing around it.
_FORMULA = re.compile(r"\\sqrt|\\pi\b|\^\{?-?\d|^\$?(?:\\left)?[(\[].*,")
_PROSE = re.compile(r"(?i)=|\\boxed|####|(?<![\\a-z])[a-z]{3}| [a-z]{2} |[^\x00-\x7f]")


@dataclass(frozen=True, eq=False)
class Grader:
    pattern: re.Pattern[str] | None
    """Tried first. Its first group is the answer."""
    reasoning_end: str | None
    tidy: Callable[[str], str]
    """Gives equal answers one spelling."""

    def answer(self, text: str) -> str:
        """Empty if there is none. What follows the reasoning counts for more than the reasoning."""
        if self.pattern and (found := self.pattern.search(text)):
            return self.tidy(found[min(self.pattern.groups, 1)] or "")
        has_markup = self.reasoning_end or "<" in text
        solution = _solution(text, self.reasoning_end) if has_markup else text
        return self.tidy(
            _marked(solution)
            or (solution is not text and _marked(text))
            or _last_number(solution)
            or "".join(solution.strip().splitlines()[-1:])
        )

    def verdicts(self, reference: str, texts: list[str]) -> list[bool] | None:
        """Whether each text is right, or None if the reference holds no answer."""
        expected, whole, is_formula = _readings(self, reference)
        if not expected:
            return None
        if not is_formula:
            return [answer in (expected, whole) for answer in map(self.answer, texts)]
        # To agree in the last number is not enough: 2 is not `\sqrt{2}`.
        return [
            answer == whole or (answer == expected and self.tidy(text).endswith(whole))
            for text, answer in zip(texts, map(self.answer, texts), strict=True)
        ]


@functools.lru_cache(256)
def _readings(grader: Grader, reference: str) -> tuple[str, str, bool]:
    """A reference may be a worked solution, or the answer itself: `50%`, and not just 50."""
    expected = grader.answer(reference)
    if len(reference) > _LONGEST_ANSWER:
        return expected, expected, False
    is_formula = not grader.pattern and _FORMULA.search(reference) and not _PROSE.search(reference)
    return expected, grader.tidy(reference), bool(is_formula)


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
        inside, is_closed = box[1], box[2]
        end = box.end()
        if not is_closed:
            end = _closing_brace(text, end)
            inside = text[box.start(1) : end] if end >= 0 else ""
        if inside := inside.strip():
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
