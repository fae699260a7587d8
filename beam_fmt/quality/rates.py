"""Says how often each filter would remove a row, from a sample."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from beam_fmt.core.tally import EXAMPLES
from beam_fmt.core.wording import many, share
from beam_fmt.model.record import Record
from beam_fmt.quality.codes import FILTERS, PRIVATE

_MOST_ROWS, _MOST_CHARACTERS, _MOST_IF_QUICK = 1000, 3_000_000, 700_000


def filter_rates(
    records: Sequence[Record],
    place: Callable[[int], Mapping[str, Any]],
    *,
    quick: bool = False,
) -> dict[str, Any]:
    """Gives the rate, examples and option of each filter that finds one of these records.

    Only some of them are tried, evenly, if they are many or long. `place` takes a record's index.
    """
    from beam_fmt.quality.judging import judge

    turns = (turn for record in records for turn in record.all_turns)
    characters = sum(len(turn.text) + len(turn.reasoning or "") for turn in turns)
    most_characters = _MOST_IF_QUICK if quick else _MOST_CHARACTERS
    stride = math.ceil(max(1, len(records) / _MOST_ROWS, characters / most_characters))
    sampled, found = records[::stride], defaultdict(list)
    for index, names in sorted(judge().suspects(sampled).items()):
        first = {each.code: each for each in reversed([*judge().findings(sampled[index], names)])}
        for code, problem in first.items():
            # The words that matched may hold a part of a private value, which has no shape.
            is_safe = code in PRIVATE or first.keys().isdisjoint(PRIVATE)
            found[code].append((index, str(problem) if is_safe else problem.paragraphs()[0]))
    filters = [
        {
            "code": code,
            "rows": len(found[code]),
            "rate": round(len(found[code]) / len(sampled), 4),
            "option": f"--{'redact' if code in PRIVATE else 'filter'} {code}",
            "examples": [
                {**place(stride * index), "message": message}
                for index, message in found[code][:EXAMPLES]
            ],
        }
        for code in FILTERS
        if code in found
    ]
    return {"sampled": len(sampled), "filters": filters}


def rates_in_words(rates: Mapping[str, Any]) -> str | None:
    """Sums up the rates in a sentence that ends with the options to add. None if all are zero."""
    found = rates["filters"]
    if not found:
        return None
    shares = ", ".join(f"{e['code']} {share(e['rows'], rates['sampled'])}" for e in found)
    options: dict[str, list[str]] = {}
    for each in found:
        options.setdefault(each["option"].split()[0], []).append(each["code"])
    flags = " ".join(f"{flag} {','.join(codes)}" for flag, codes in sorted(options.items()))
    return f"In a sample of {many(rates['sampled'])}: {shares}. To clean them, add {flags}"
