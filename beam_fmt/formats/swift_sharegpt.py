"""The `swift-sharegpt` format is ms-swift's list of rounds."""

from beam_fmt.core.jsontext import Row
from beam_fmt.formats import structure as s
from beam_fmt.formats.format import ANSWERED, MEDIA, Format
from beam_fmt.formats.read import lists
from beam_fmt.formats.trainers import SWIFT_REFERENCES
from beam_fmt.formats.write import rounds
from beam_fmt.model.record import Record


def _write(record: Record) -> Row:
    row, texts = rounds.system_and_texts(record)
    row["conversation"] = [
        {"human": prompt, "assistant": answer}
        for prompt, answer in zip(texts[::2], texts[1::2], strict=True)
    ]
    return rounds.with_columns(row, record)


_ROUND = s.turn({"human|user": s.TEXT, "assistant|gpt|bot": s.TEXT})
_ROW = s.row({"conversation|conversations": s.list_of(_ROUND), **s.SWIFT_COLUMNS})

FORMATS = (
    Format(
        name="swift-sharegpt",
        summary="ms-swift's ShareGPT: a `conversation` of `human` and `assistant` rounds.",
        family="conversations",
        readers=(lists.CONVERSATIONS,),
        fast_path=True,
        write=_write,
        check_row=_ROW,
        holds={"system", "preference", "labels", *MEDIA},
        refuses=ANSWERED | {"long-pair", "media-in-sides"},
        reserved=rounds.RESERVED_IN_ROUNDS,
        references=SWIFT_REFERENCES,
        trainer="ms-swift",
    ),
)
