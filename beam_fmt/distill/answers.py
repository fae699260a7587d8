"""Finds the final answer in a worked solution, and compares it with a reference."""

import functools
import re
from dataclasses import dataclass

from beam_fmt.distill.values import between

SOLUTION = ("<|begin_of_solution|>", "<|end_of_solution|>")
_REASONING_ENDS = ("<|end_of_thought|>", "</think>", "</thinking>")
_LONGEST_ANSWER = 200

_BOXED = re.compile(r"\\boxed\{([^{}\\]*+)(\})?", re.IGNORECASE)
_BRACE = re.compile(r"\\.|[{}]")
_HASHES = re.compile(r"####++\s*+(.*)")
_STATEMENT = re.compile(
    r"(?i)(the (?:final |correct )?answer is\b)|\banswer\**[:：]|答案\**[是为為:：]"
)
# A hyphen that touches a number is its sign, and a full stop before a digit ends no sentence.
_STATED = re.compile(
    r"(?:\*\*(?=[\s:：]))?\s*+(?:[:：]|-(?![\d$\\]|\.\d))?(?:\*\*(?=\s))?\s*+"
    r"(?:\$\$\s*+|\\\[\s*+)?(.{1,1000}?)(?:\.(?!\d)|。|$)",
    re.MULTILINE,
)
_COMMENT = re.compile(r"(?i)(?:not|(?:in)?correct|right|wrong)\b|正确|错误|对的|错的")
_ASIDE = re.compile(r"[(（](?=[^()（）]*?(?:(?<![\\a-z])[a-z]{4}|[一-鿿]))[^()（）]*+[)）]")
_CHOICE_OR_MILLIONS = re.compile(
    r"[*$]*+(?:[(（]?[A-J][)）]?|[\d.]++ ?(?:[万亿]|[mb]illion)\D*)[*$]*"
)
# A number, and then words that do not change its value.
_QUANTITY = re.compile(
    r"""
    ( [*$]*+ [-\u2212]? \$? \d[\d,./]*? [*$]*+ )
    (?: ,?\ (?! (?:hundred|thousand|[mb]illion|trillion|dozen|pi|squared|cubed|factorial|or|and|to
                  |plus|minus|times|over|half|halves|thirds?|quarters?|(?!month)\w+ths?)\b )
        (?: [a-z]{2}[a-z/ ]*+ | [gms] )
      | \\?% | °
      | \ ? (?![十百千万亿或到至]|分之) [一-鿿]++
      | [,，]? \ ? (?: because | since | 因为 ) .*
    )? \**
    """,
    re.VERBOSE,
)
_WRAPPED = re.compile(
    r"\*\*?(.+?)\*\*?|\\\((.+)\\\)|\\(?:text|textbf|mathrm|mathbf)\{([^{}]+)\}|[(（]([a-z])[)）]"
)
_NEEDLESS_ZEROS = re.compile(r"(-?\d+)(?:(\.\d*[1-9])0*|\.0+)")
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
    """Finds the final answers of texts, and compares them with a reference."""

    pattern: re.Pattern[str] | None
    """Tried first. Its first group is the answer."""
    reasoning_end: str | None
    normalizes: bool
    """If not, answers are compared letter for letter."""

    def tidy(self, answer: str) -> str:
        """Returns the answer in the form in which it is compared."""
        return _normalised(answer) if self.normalizes else answer.strip()

    def answer(self, text: str) -> str:
        """Gives the final answer as written, or "". The solution counts before the reasoning."""
        if self.pattern and (found := self.pattern.search(text)):
            return found[min(self.pattern.groups, 1)] or ""
        has_markup = self.reasoning_end or "<" in text
        solution = _solution(text, self.reasoning_end) if has_markup else text
        return (
            _marked(solution)
            or (solution is not text and _marked(text))
            or _last_number(_without_asides(solution))
            or _last_number(solution)
            or "".join(solution.strip().splitlines()[-1:])
        )

    def verdicts(self, reference: str, texts: list[str]) -> list[bool] | None:
        """Tells whether each text is right. Gives None if the reference holds no answer."""
        expected, whole, is_formula = _readings(self, reference)
        if not expected:
            return None
        found = [self.answer(text) for text in texts]
        answers = list(map(self.tidy, found))
        if is_formula:  # To agree in the last number is not enough: 2 is not `\sqrt{2}`.
            return [
                answer == whole or (answer == expected and self.tidy(text).endswith(whole))
                for text, answer in zip(texts, answers, strict=True)
            ]
        # "55 apples" is 55, but "5 cm" is not "5 km".
        ignores_units = self.normalizes and _without_unit(reference) == reference
        return [
            answer in (expected, whole)
            or (ignores_units and self.tidy(_without_unit(written)) == expected)
            for written, answer in zip(found, answers, strict=True)
        ]


@functools.lru_cache(256)
def _readings(grader: Grader, reference: str) -> tuple[str, str, bool]:
    """Gives a reference's final answer, its whole text, and whether it is a formula.

    It may be a worked solution, or the answer itself: `50%`, and not just 50.
    """
    expected = grader.tidy(grader.answer(reference))
    if len(reference) > _LONGEST_ANSWER:
        return expected, expected, False
    is_formula = not grader.pattern and _FORMULA.search(reference) and not _PROSE.search(reference)
    return expected, grader.tidy(reference), bool(is_formula)


@functools.lru_cache(256)
def _normalised(answer: str) -> str:
    answer = "".join(answer.lower().split()).replace("\u2212", "-").replace("-$", "-")
    answer = answer.replace("\\dfrac", "\\frac").replace("\\tfrac", "\\frac").removesuffix("\\]")
    for _ in range(3):
        answer = answer.rstrip(".$,。").lstrip("$")
        if not (wrapped := _WRAPPED.fullmatch(answer)):
            break
        answer = wrapped[wrapped.lastindex or 0]
    if answer.count("**") == 1:  # The bold type began before the answer, or ends after it.
        answer = answer.removeprefix("**").removesuffix("**")
    answer = "0" + answer if re.match(r"\.\d", answer) else answer.lstrip(".$")
    answer = answer.replace(",", "") if _IN_THOUSANDS.fullmatch(answer) else answer
    number = _NEEDLESS_ZEROS.fullmatch(answer) if len(answer) < _LONGEST_ANSWER else None
    return number[1] + (number[2] or "") if number else answer


def _without_unit(answer: str) -> str:
    """Gives the number alone, if the answer is a number and a unit or a remark."""
    quantity = _quantity(answer)
    return quantity[1] if quantity else answer


def _quantity(answer: str) -> re.Match[str] | None:
    return _QUANTITY.fullmatch(_without_asides(answer[:_LONGEST_ANSWER]).strip())


def _without_asides(text: str) -> str:
    """Removes remarks in brackets, such as "(from 10 terms)"."""
    return _ASIDE.sub("", text) if "(" in text or "（" in text else text


def _solution(text: str, reasoning_end: str | None) -> str:
    for start, end in (SOLUTION, ("<answer>", "</answer>")):
        if section := between(text[max(text.rfind(start), 0) :], start, end):
            return section
    for end in filter(None, (reasoning_end, *_REASONING_ENDS)):
        if after := text.partition(end)[2].strip():
            return after
    return text


def _marked(text: str) -> str:
    """Finds an answer that the text itself points out. Of several of one kind, the last counts."""
    return _boxed(text) or _after_hashes(text) or _stated(text)


def _boxed(text: str) -> str:
    last, end = "", text.find("\\")
    while end >= 0 and (box := _BOXED.search(text, end)):
        inside, is_closed = box[1], box[2]
        end = box.end()
        if not is_closed:
            end = _closing_brace(text, end)
            inside = text[box.start(1) : end] if end >= 0 else ""
        last = inside.strip() or last
    return last


def _after_hashes(text: str) -> str:
    """Gives what follows `####`. With more lines after it, all but a bare number is a heading."""
    end = len(text.rstrip())
    for found in reversed(list(_HASHES.finditer(text))):
        line = found[1].rpartition("####")[2].strip()
        if line and (found.end() >= end or _NUMBER.fullmatch(line)):
            return line
    return ""


def _stated(text: str) -> str:
    """Gives what follows "the answer is", "Answer:" or their Chinese, to the sentence's end."""
    # A plain search is many times quicker than one that ignores case.
    if "答案" not in text and "answer" not in text.lower():
        return ""
    numbers = _UP_TO_LAST_DIGIT.match(text)
    for statement in reversed(list(_STATEMENT.finditer(text))):
        stated = _STATED.match(text, statement.end())
        if not stated or _COMMENT.match(answer := stated[1].strip()):
            continue
        # "Answer:" may also open a whole worked solution, whose last number then counts.
        has_no_number = not numbers or numbers.end() <= statement.end()
        if (
            statement[1]
            or has_no_number
            or _quantity(answer)
            or _CHOICE_OR_MILLIONS.fullmatch(answer)
        ):
            return answer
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
