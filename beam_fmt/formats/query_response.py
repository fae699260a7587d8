"""The `query-response` format is ms-swift's flat row."""

from beam_fmt.core.jsontext import Row
from beam_fmt.formats import structure as s
from beam_fmt.formats.format import ALTERNATING, MEDIA, DatasetInfo, Format
from beam_fmt.formats.read import flat, lists
from beam_fmt.formats.read.flat import ANSWER_KEYS, PROMPT_KEYS
from beam_fmt.formats.trainers import SWIFT_REFERENCES
from beam_fmt.formats.write import rounds
from beam_fmt.model.record import Record


def _write(record: Record) -> Row:
    row, texts = rounds.system_and_texts(record)
    if len(texts) % 2:
        row["query"] = texts[-1]
    else:
        row["query"], row["response"] = texts[-2:]
    if len(texts) > 2:
        row["history"] = rounds.history(texts)
    return rounds.with_columns(row, record)


def _has_one_of_each(row: Row) -> bool:
    """ms-swift renames neither of two columns that could be the query, or the response."""
    prompts, answers = row.keys() & PROMPT_KEYS, row.keys() & ANSWER_KEYS
    return len(prompts) == 1 and ("response" in answers or len(answers) < 2)


_COLUMNS = s.row(
    {
        "|".join(("query", *PROMPT_KEYS)): s.TEXT,
        "|".join(("response", *ANSWER_KEYS)) + "?": s.text_or(s.list_of(s.TEXT)),
        "history?": s.text_or(s.HISTORY),
        **s.SWIFT_COLUMNS,
    },
    set(lists.LIST_KEYS),
)
_AS_RENAMED = s.all_of(_COLUMNS, s.must("have one query and one response", _has_one_of_each))


def _check_row(row: Row) -> str | None:
    return _AS_RENAMED({key.lower(): value for key, value in row.items()})


FORMATS = (
    Format(
        name="query-response",
        summary="ms-swift's `query` and `response`, with `system` and `history`.",
        family="query",
        readers=(flat.FLAT,),
        fast_path=True,
        write=_write,
        check_row=_check_row,
        holds={"system", "preference", "labels", *MEDIA},
        refuses=ALTERNATING | {"long-pair", "media-in-sides"},
        # ms-swift maps all of these to its own columns, and drops the answer when two compete.
        reserved=rounds.RESERVED_IN_ROUNDS | {*PROMPT_KEYS, *ANSWER_KEYS},
        references=SWIFT_REFERENCES,
        trainer="ms-swift",
        llamafactory=DatasetInfo(
            {"prompt": "query", "response": "response", **rounds.COLUMNS}, media=True, labels=True
        ),
    ),
)
