"""Says how often each filter would remove a row, from a sample."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from beam_fmt.core.tally import Tally
from beam_fmt.core.wording import many, share
from beam_fmt.model.record import Record
from beam_fmt.quality.codes import FILTERS, PRIVATE

RATES, _SAMPLED = "filter-rates", "sampled"
_IN_FULL, _MOST_AT_HAND = 100, 1000
_CHARACTERS_A_ROW = 3000


def sample_rates(records: Iterable[tuple[int, Record]], tally: Tally) -> None:
    """Runs every filter on records, each after its position, and notes what they find.

    After the first hundred positions, long records are thinned out, which bounds the work.
    """
    from beam_fmt.quality.judging import judge

    all_filters = judge()
    sampled = [(at, record) for at, record in records if at <= _IN_FULL or not at % _step(record)]
    if sampled:
        tally.count(RATES, _SAMPLED, len(sampled))
    for index, names in sorted(all_filters.suspects([record for _, record in sampled]).items()):
        position, record = sampled[index]
        first = {each.code: each for each in reversed([*all_filters.findings(record, names)])}
        for code, problem in first.items():
            # The words that matched may hold a part of a private value, which has no shape.
            is_safe = code in PRIVATE or first.keys().isdisjoint(PRIVATE)
            message = str(problem) if is_safe else problem.paragraphs()[0]
            tally.count(RATES, code)
            tally.sample(f"{RATES}:{code}", position, message)


def _step(record: Record) -> int:
    length = sum(len(turn.text) + len(turn.reasoning or "") for turn in record.all_turns)
    return 1 + length // _CHARACTERS_A_ROW


def described_rates(tally: Tally, place: Callable[[int], Mapping[str, Any]]) -> dict[str, Any]:
    """Gives the rate, examples and option of each filter that found a row in the sample."""
    counts = tally.counts.get(RATES, {})
    sampled = counts.get(_SAMPLED, 0)
    filters = [
        {
            "code": code,
            "rows": counts[code],
            "rate": round(counts[code] / sampled, 4),
            "option": f"--{'redact' if code in PRIVATE else 'filter'} {code}",
            "examples": [
                {**place(position), "message": message}
                for position, message in tally.samples.get(f"{RATES}:{code}", ())
            ],
        }
        for code in FILTERS
        if code in counts
    ]
    return {"sampled": sampled, "filters": filters}


def rates_of(records: Sequence[tuple[Record, Mapping[str, Any]]]) -> dict[str, Any]:
    """Gives the rates in a sample that is at hand, whose records each come with their place."""
    tally, spread = Tally(), records[:: 1 + (len(records) - 1) // _MOST_AT_HAND or 1]
    sample_rates(enumerate(record for record, _ in spread), tally)
    return described_rates(tally, lambda index: spread[index][1])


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
