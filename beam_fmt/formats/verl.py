"""The `verl` format is a prompt for reinforcement learning, with its ground truth."""

from beam_fmt.core.jsontext import Row
from beam_fmt.formats import structure as s
from beam_fmt.formats.format import TRAINERS_REFUSE, Format
from beam_fmt.formats.read import flat
from beam_fmt.formats.read.flat import PROMPT_KEYS
from beam_fmt.formats.write import rounds
from beam_fmt.model import media
from beam_fmt.model.record import SYSTEM, PlainTurn, Record


def _write(record: Record) -> Row:
    row: Row = {
        "prompt": [PlainTurn(SYSTEM if t.is_system else t.role, t.text) for t in record.turns]
    }
    for kind, items in media.gather(record.turns).items():
        row[f"{kind}s"] = [{kind: item.reference} for item in items]
    return row


_TURN = s.turn({"role": s.one_of("system", "user", "assistant"), "content": s.TEXT})
_ROW = s.all_of(
    s.row(
        {
            "prompt": s.list_of(_TURN),
            "data_source": s.ANY,
            "reward_model": s.fields({"ground_truth": s.ANY}),
            "images?": s.list_of(s.OBJECT),
            "videos?": s.list_of(s.OBJECT),
        },
        {"history"},
    ),
    s.placeholders(lambda row: [turn["content"] for turn in row["prompt"]], "images", "videos"),
)

FORMATS = (
    Format(
        name="verl",
        summary="verl RL prompts: `prompt`, `data_source` and `reward_model.ground_truth`.",
        family="prompt",
        readers=(flat.FLAT,),
        fast_path=True,
        write=_write,
        check_row=_ROW,
        holds={"system", "images", "videos"},
        refuses=TRAINERS_REFUSE | {"cannot-hold-answer", "no-ground-truth", "literal-placeholder"},
        reserved=rounds.RESERVED_IN_ROUNDS | {*PROMPT_KEYS, "completion", "output", "response"},
        containers=("parquet", "json"),
        references={"path", "file", "url", "data"},
        trainer="verl",
    ),
)
