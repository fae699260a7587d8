"""The `alpaca` format has an instruction, an input and an output, as LLaMA-Factory loads it."""

from beam_fmt.core.jsontext import Row
from beam_fmt.formats import structure as s
from beam_fmt.formats.format import MEDIA, DatasetInfo, Format
from beam_fmt.formats.read import flat
from beam_fmt.formats.trainers import LLAMA_FACTORY_REFUSES
from beam_fmt.formats.write import rounds
from beam_fmt.model.record import Record

COLUMNS = {"prompt": "instruction", "query": "input", "response": "output", **rounds.COLUMNS}
"""Its columns, by their names in dataset_info.json."""


def write_alpaca(record: Record) -> Row:
    """Gives a record as an Alpaca row."""
    row, texts = rounds.system_and_texts(record)
    row["instruction"], row["input"] = rounds.instruction_and_input(record, texts[-2])
    row["chosen" if record.chosen else "output"] = texts[-1]
    if len(texts) > 2:
        row["history"] = rounds.history(texts)
    return rounds.with_columns(row, record, "rejected")


def _texts(row: Row) -> list[str]:
    last = (row.get(key) or "" for key in ("instruction", "input", "output"))
    return [*(text for pair in row.get("history") or () for text in pair), *last]


_COLUMNS = {
    "instruction": s.TEXT,
    "input?": s.TEXT,
    "system?": s.TEXT,
    "history?": s.HISTORY,
    "kto_tag?": s.FLAG,
    **s.MEDIA_COLUMNS,
}
_PAIR = s.row({**_COLUMNS, "chosen": s.TEXT, "rejected": s.TEXT}, {"query"})
_ROW = s.all_of(
    s.if_has("chosen", _PAIR, s.row({**_COLUMNS, "output": s.TEXT}, {"query"})),
    s.placeholders(_texts, *sorted(MEDIA)),
)

FORMATS = (
    Format(
        name="alpaca",
        summary="`instruction`, `input` and `output`, with `system` and `history`.",
        family="instruction",
        readers=(flat.FLAT,),
        fast_path=True,
        aliases=("llama_factory_alpaca",),
        write=write_alpaca,
        check_row=_ROW,
        holds={"system", "preference", "labels", *MEDIA},
        refuses=LLAMA_FACTORY_REFUSES,
        reasoning="llama-factory",
        reserved=rounds.RESERVED_IN_ROUNDS
        | {"instruction", "input", "output", "query", "response"},
        references={"path"},
        trainer="LLaMA-Factory",
        llamafactory=DatasetInfo(COLUMNS, pairs=True, media=True, labels=True),
    ),
)
