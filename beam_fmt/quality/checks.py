"""Tells a real number or credential from what only has its shape.

Each check takes the value, and the few characters before and after it.
"""

import re
from collections.abc import Callable
from itertools import pairwise

_NOT_A_DIGIT = re.compile(r"\D")
_CALCULATION_BEFORE = re.compile(r"(?:[\d)] ?[-+*/×÷^=] ?|= ?-|\d[.,]|[$¥€£×÷^≈]|\w/)\Z")
_CALCULATION_AFTER = re.compile(
    r" ?(?:[+*×÷^=] ?[\d(-]|[-/] \d)|[.,/-]\d| ?(?:元|美元|万|亿|人次|个|公里|千米|米|吨|字节|%)"
)
_RESULT_BEFORE = re.compile(
    r"(?i)(?:\b(?:sum|product|total|answer|result|equals|times|plus|minus|by|prime|order|timestamp"
    r"|tracking|isbn)(?: (?:is|of|number|id))*|等于|答案|结果|[和积]是|乘以|除以|[单编]号"
    r"|\b[a-z] =|[\d!] (?:is|是)|boxed|####)[ :：是为#{\"]*\Z"
)
_TOLL_FREE = re.compile(r"1?(?:400|8(\d)\1)\d{7}")
"""These belong to organisations."""
_YEARS = re.compile(r"(?:19|20)\d\d(?:[ -](?:19|20)\d\d)+")
_CARD_ISSUER = re.compile(
    r"4.{15}|(?:5[1-5]|2[2-7]|35|6[045]).{14}|3[47].{13}|3[068].{12}|62.{14,17}"
)
_STAND_IN_MAILBOX = re.compile(
    r"(?i)(?:your|my|some)[\w.-]*|(?:user|name|username|e?mail|test|example|foo|bar|me|abc|xyz|x+"
    r"|recipient|sender|address|first[._]?(?:name)?[._]?last(?:name)?)(?:[._-]?(?:e?mail|name))?\d?"
)
_STAND_IN_DOMAIN = re.compile(r"(?i)(?:.*\.)?(?:example|domain|test|your[\w-]*)\.\w+")
_SHARED_MAILBOXES = ("info", "admin", "support", "contact", "hello", "sales", "noreply", "no-reply")
_FILE_ENDING = re.compile(r"\.(?:png|jpe?g|gif|svg|webp|js|css|json|service|local)\Z")
_STAND_IN = re.compile(
    r"(?i)your|example|placeholder|changeme|redacted|dummy|sample|insert|replace|[_-]here|xxxx|\*\*\*"
    r"|\.\.\.|1234567890abcdef|abcdefghijk"
)
_WEAK_OR_CODE = re.compile(
    r"(?i)passw|hash|p@ssw|secret|^[$%*&/]|^[a-z_]\w*(?:\.[a-z_]\w*)+$|^[a-z]+(?:_[a-z]+\d*)+$|^\w+-\d+$"
    r"|^\d\d?-\d\d[a-z]*$"
)
_CHINESE_ID_WEIGHTS = [pow(2, 17 - place, 11) for place in range(17)]


def _digits(value: str) -> str:
    return _NOT_A_DIGIT.sub("", value)


def _number(value: str, before: str, after: str) -> bool:
    """It stands alone: it is no part of a sum, a decimal or an amount."""
    is_calculated = _CALCULATION_BEFORE.search(before) or _CALCULATION_AFTER.match(after)
    is_result = value.isdigit() and _RESULT_BEFORE.search(before)
    return not (is_calculated or is_result) and len(set(_digits(value))) > 1


def _dialled(value: str, before: str, after: str) -> bool:
    digits = _digits(value)
    is_number = len(set(digits)) > 1 and digits not in "01234567890" and not _YEARS.fullmatch(value)
    return is_number and 7 <= len(digits) <= 15 and not _TOLL_FREE.fullmatch(digits)


def _international(value: str, before: str, after: str) -> bool:
    is_sum = re.search(r"(?:[\d)] ?|\d{4}\n *|[A-Za-z])\Z", before, re.ASCII) or re.match(
        r" ?[+*=] ?\d", after
    )
    is_decimal = value.count(".") == 1
    return (
        10 <= len(_digits(value)) <= 14
        and _dialled(value, before, after)
        and not (is_sum or is_decimal)
    )


def _american(value: str, before: str, after: str) -> bool:
    return not _TOLL_FREE.fullmatch(_digits(value)) and _number(value, before, after)


def _chinese_mobile(value: str, before: str, after: str) -> bool:
    return not value.endswith("00000") and _number(value, before, after)


def _card(value: str, before: str, after: str) -> bool:
    """It has an issuer's prefix and length, and Luhn's check digit."""
    digits = _digits(value)
    total = sum(sum(divmod(int(d) * (1 + at % 2), 10)) for at, d in enumerate(reversed(digits)))
    in_a_series = re.search(r"\d{4} \Z", before) or re.match(r" (?!20[23])\d{4}\b", after)
    is_valid = total % 10 == 0 and _CARD_ISSUER.fullmatch(digits)
    return bool(is_valid) and not in_a_series and _number(value, before, after)


def _iban(value: str, before: str, after: str) -> bool:
    compact = value.replace(" ", "")
    as_number = "".join(str(int(letter, 36)) for letter in compact[4:] + compact[:4])
    return len(compact) >= 15 and int(as_number) % 97 == 1


def _chinese_id(value: str, before: str, after: str) -> bool:
    total = sum(int(d) * weight for d, weight in zip(value, _CHINESE_ID_WEIGHTS, strict=False))
    return "10X98765432"[total % 11] == value[-1].upper() and _number(value, before, after)


def _social_security(value: str, before: str, after: str) -> bool:
    digits = _digits(value)
    is_issued = "000" < digits[:3] < "900" and digits[:3] != "666"
    has_parts = digits[3:5] != "00" and digits[5:] != "0000"
    return is_issued and has_parts and _number(value, before, after)


def _email(value: str, before: str, after: str) -> bool:
    mailbox, _, domain = value.partition("@")
    is_login = mailbox in ("git", "root") or re.search(r"(?://[\w.%-]*:?|\bssh |\bscp )\Z", before)
    is_stand_in = _STAND_IN_MAILBOX.fullmatch(mailbox[:64]) and (
        _STAND_IN_DOMAIN.fullmatch(domain[:64]) or mailbox.lower().startswith(("your", "example"))
    )
    is_shared = mailbox.lower() in _SHARED_MAILBOXES and _STAND_IN_DOMAIN.fullmatch(domain[:64])
    is_code = _FILE_ENDING.search(domain) or after.startswith("(")
    return not (is_login or is_stand_in or is_shared or is_code)


def _changes_of_class(value: str) -> int:
    """Counts where digits, capitals and small letters follow one another, as in random text."""
    classes = [(letter.isdigit(), letter.isupper()) for letter in value if letter.isalnum()]
    return sum(one != other for one, other in pairwise(classes))


def _key_id(value: str, before: str, after: str) -> bool:
    return not _STAND_IN.search(value) and len(set(value)) > 7


def _token(value: str, before: str, after: str) -> bool:
    """After a known prefix, anything counts that is not a stand-in or a row of words."""
    has_long_run = re.search(r"[A-Za-z0-9]{16}", value) and any(map(str.isdigit, value))
    is_mixed = has_long_run or _changes_of_class(value) >= 6
    return bool(is_mixed) and (len(value) > 100 or _key_id(value, before, after))


def _random(value: str, before: str, after: str) -> bool:
    is_mixed = _changes_of_class(value) >= len(value) / (5 if re.search(r"\d", value) else 2.5)
    is_code = after.startswith(("(", "[")) or value.startswith("0x")
    return is_mixed and not is_code and _key_id(value, before, after)


def _password(value: str, before: str, after: str) -> bool:
    """It has a digit or a sign, and is neither a stand-in nor an expression of a program."""
    is_mixed = re.search(r"[\d!@#$%^&]", value) and re.search("[A-Za-z]", value)
    is_code = after.startswith(("(", "[", "{")) or "{" in value or "<" in value
    is_stand_in = _STAND_IN.search(value) or _WEAK_OR_CODE.search(value[:64])
    return bool(is_mixed) and len(value) >= 6 and not (is_code or is_stand_in)


CHECKS: dict[str, Callable[[str, str, str], bool]] = {
    check.__name__.lstrip("_"): check
    for check in (
        *(_number, _dialled, _international, _american, _chinese_mobile, _card, _iban),
        *(_chinese_id, _social_security, _email, _key_id, _token, _random, _password),
    )
}
