"""The `huawei-*` formats are the three that Huawei Cloud takes for text SFT."""

from functools import partial

from beam_fmt.core.jsontext import Row
from beam_fmt.formats import alpaca
from beam_fmt.formats import structure as s
from beam_fmt.formats.format import (
    ANSWERED,
    FROM_VALUE,
    ROLE_CONTENT,
    DatasetInfo,
    Format,
    nested_under,
)
from beam_fmt.formats.read import flat, lists
from beam_fmt.formats.write.conversations import plain_items
from beam_fmt.model.record import SYSTEM, PlainTurn, Record

_GB = 10**9


def _write_standard(record: Record) -> Row:
    return {
        "messages": [PlainTurn(SYSTEM if t.is_system else t.role, t.text) for t in record.turns]
    }


def _write_sharegpt(record: Record) -> Row:
    first, *rest = record.turns
    if not first.is_system:
        return {"conversations": plain_items(record.turns)}
    system = {"system_prompt": first.text} if first.text else {}
    return {**system, "conversations": plain_items(rest)}


def _import_routes(rows: int, sizes: list[int]) -> list[str]:
    local = "local import (20 files of 1 GB at most)"
    obs = "import from OBS (20 GB at most)"
    if sum(sizes) > 20 * _GB:
        return [f"Fits neither Huawei's {local} nor {obs}. Use --sample, or import it in parts."]
    if len(sizes) > 20 or max(sizes) > _GB:
        return [f"Fits Huawei's {obs}, but not its {local}."]
    return [f"Fits Huawei's {local} and {obs}."]


_TURN = s.turn({"role": s.one_of("system", "user", "assistant"), "content": s.TEXT})
_ALPACA = dict.fromkeys(("instruction", "input", "output", "system?"), s.TEXT)

_huawei = partial(
    Format,
    fast_path=True,
    holds={"system"},
    refuses=ANSWERED,
    reasoning="huawei",
    carry=None,
    containers=("jsonl",),
    compressible=False,
    shard_size=_GB,
    advice=_import_routes,
    hosted=True,
)

FORMATS = (
    _huawei(
        name="huawei-standard",
        summary="Huawei Cloud SFT: `messages` and `meta`.",
        family="messages",
        readers=(lists.MESSAGES,),
        write=_write_standard,
        check_row=s.row({"messages": s.list_of(_TURN)}),
        carry=nested_under("meta"),
        llamafactory=DatasetInfo({"messages": "messages"}, ROLE_CONTENT),
    ),
    _huawei(
        name="huawei-alpaca",
        summary="Huawei Cloud SFT: Alpaca's columns.",
        family="instruction",
        readers=(flat.FLAT,),
        write=alpaca.write_alpaca,
        check_row=s.row({**_ALPACA, "history?": s.HISTORY}, {"query"}),
        llamafactory=DatasetInfo(alpaca.COLUMNS),
    ),
    _huawei(
        name="huawei-sharegpt",
        summary="Huawei Cloud SFT: `conversations` and `system_prompt`.",
        family="conversations",
        readers=(lists.CONVERSATIONS,),
        write=_write_sharegpt,
        check_row=s.row({"conversations": s.items("human", "gpt"), "system_prompt?": s.TEXT}),
        llamafactory=DatasetInfo(
            {"messages": "conversations", "system": "system_prompt"}, FROM_VALUE
        ),
    ),
)
