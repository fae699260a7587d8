"""The `data-juicer` format is Data-Juicer's row for post-training dialogue."""

from beam_fmt.core.jsontext import Row
from beam_fmt.formats import structure as s
from beam_fmt.formats.format import ALTERNATING, MEDIA, DatasetInfo, Format
from beam_fmt.formats.read import flat
from beam_fmt.formats.write import rounds
from beam_fmt.model.record import Record


def _write(record: Record) -> Row:
    system, texts = rounds.system_and_texts(record)
    prompt, response = (texts[-1], "") if len(texts) % 2 else texts[-2:]
    instruction, query = rounds.instruction_and_input(record, prompt)
    row = {
        "system": system.get("system", ""),
        "instruction": instruction if query else "",
        "query": query or instruction,
        "response": response,
        "history": rounds.history(texts),
    }
    return rounds.with_columns(row, record)


_ROW = s.row(
    {
        "query": s.TEXT,
        "response": s.TEXT,
        "system?": s.TEXT,
        "instruction?": s.TEXT,
        "history?": s.HISTORY,
        **s.MEDIA_COLUMNS,
    }
)

FORMATS = (
    Format(
        name="data-juicer",
        summary="Data-Juicer's `system`, `instruction`, `query`, `response` and `history`.",
        family="query",
        readers=(flat.FLAT,),
        fast_path=True,
        write=_write,
        check_row=_ROW,
        holds={"system", *MEDIA},
        refuses=ALTERNATING,
        reserved=rounds.RESERVED_IN_ROUNDS | {"instruction", "query", "response"},
        llamafactory=DatasetInfo(
            {"prompt": "instruction", "query": "query", "response": "response", **rounds.COLUMNS},
            media=True,
        ),
    ),
)
