"""Layouts that keep the system prompt, tools, calls, media or loss flags somewhere else."""

import re
from typing import Any

from beam_fmt.core.jsontext import Row
from beam_fmt.formats.layouts.mapping import renamed
from beam_fmt.formats.layouts.names import TOOLS, Names, Rearrange, awaits_answer, is_named, plain
from beam_fmt.formats.read import columns, flat, tools
from beam_fmt.formats.read.faults import AmbiguousRow, UnclearLossFlag
from beam_fmt.formats.read.python_calls import python_calls
from beam_fmt.formats.read.reading import Reading, as_list, decoded
from beam_fmt.model.record import ASSISTANT, MEDIA_KINDS
from beam_fmt.model.tags import media_named_by

_SYSTEM = (
    "(system|sys)_(message|msg|prompt|text|content|instructions)|meta_instruction"
    "|custom_instructions|preamble|developer_(message|prompt)|sys"
)
_FLAGS = r"(\w+_)?(train\w*|loss)(_\w+)?|(turn|message)_(mask|flag|weight)s?|weights|masks?|label"
_THUMBS = "thumbs?_up|(i[sf]_)?(desirable|liked|upvoted|preferred|chosen)|is_good"
_REACTIONS = {
    **dict.fromkeys(("thumbs_up", "thumb_up", "up", "upvote", "like", "liked"), True),
    **dict.fromkeys(
        ("thumbs_down", "thumb_down", "down", "downvote", "dislike", "disliked"), False
    ),
}
_CALLS = "(tool|function)_calls?|calls"
_HOLDERS = "meta|metadata|extra|extra_info|chat_template_kwargs|config"
_MEDIA_WORDS = {
    "image": "image|img|picture|photo|screenshot",
    "video": "video",
    "audio": "audio|wav|speech",
}


def other_names(names: Names) -> Rearrange | None:
    """Finds a system prompt, a list of tools or a KTO label under another name."""
    systems = [] if names.first(columns.SYSTEM_KEYS) else names.like(_SYSTEM)
    lists = [] if names.first(columns.TOOL_KEYS) else names.like(TOOLS)
    labels = [] if names.has_sides or names.first(columns.LABEL_KEYS) else names.like(_THUMBS)

    def rename(row: Row, reading: Reading) -> Row | None:
        fields = {key: "system" for key in systems if isinstance(row[key], str)}
        fields |= {key: "tools" for key in lists if _defines_tools(row[key])}
        fields |= {key: "kto_tag" for key in labels if isinstance(row[key], bool)}
        return renamed(row, fields) if fields else None

    return rename if systems or lists or labels else None


def reaction(names: Names) -> Rearrange | None:
    """Makes a KTO label of a word such as `thumbs_down`."""
    keys = names.like("(user_)?(feedback|vote|reaction)|thumbs?")
    if not keys or names.has_sides or names.first(columns.LABEL_KEYS):
        return None

    def label(row: Row, reading: Reading) -> Row | None:
        word = row[keys[0]]
        is_good = _REACTIONS.get(plain(word[:20])) if isinstance(word, str) else None
        return None if is_good is None else row | {"kto_tag": is_good}

    return label


def inside_metadata(names: Names) -> Rearrange | None:
    """Lifts tools, loss flags and a template's system prompt out of an object of metadata."""
    holders = names.like(_HOLDERS)
    wanted = dict.fromkeys(("train_turns", "loss_mask"), "train_turns")
    wanted |= {"custom_instructions": "system", "only_last_turn": "only_last_turn"}
    if not names.first(columns.SYSTEM_KEYS):
        wanted |= dict.fromkeys(columns.SYSTEM_KEYS[1:], "system")
    if not names.first(columns.TOOL_KEYS):
        wanted |= dict.fromkeys(("tools", "xml_tools", "python_tools", "available_tools"), "tools")

    def lift(row: Row, reading: Reading) -> Row | None:
        lifted: Row = {}
        for holder in holders:
            inner = row[holder]
            if isinstance(inner, str) and inner.startswith("{") and any(k in inner for k in wanted):
                inner = decoded(inner)
            if isinstance(inner, dict) and not inner.keys().isdisjoint(wanted):
                for key, field in wanted.items():
                    is_there = inner.get(key) and field not in row
                    if is_there and (field != "tools" or _defines_tools(inner[key])):
                        lifted[field] = inner.pop(key)
        return row | lifted if lifted else None

    return lift if holders else None


def _defines_tools(value: Any) -> bool:
    """A list of mere names describes the row, and defines no tool."""
    items = decoded(value)
    if isinstance(items, list):
        return not all(isinstance(item, str) and "{" not in item for item in items)
    return isinstance(items, dict)


def media_elsewhere(names: Names) -> Rearrange | None:
    """Finds media in columns such as `image_path` or `image_1`, and asks about a mere id."""
    if names.first(columns.MEDIA_KEYS) or not (names.prompt or names.turns):
        return None
    spelling = (
        r"((input|question|decoded)_)?({})s?"
        r"(_(path|url|link|file|file_?name|name|list|bytes|\d+)s?)?"
    )
    found = {kind: names.like(spelling.format(_MEDIA_WORDS[kind])) for kind in MEDIA_KINDS}
    files = names.like(r"file_?name|(\w+_)?(image|img)(_\w+)?|frames|figure|diagram|chart|media")
    files += names.like("(coco|flickr|media|figure|opensource)_(url|path)|urls?|uri")
    files += names.like("jpe?g|png|webp|mp_[34]|flac|vid|clip|pic")
    # These mostly name a page or a source.
    is_visual = names.like("(data|media)_type|modality|width|height")
    if is_visual or not (names.turns or names.is_alpaca):
        files += names.like("link|path|file|file_?path|src")
    encoded = names.like(r"(image|img|audio|video)s?_(base|b)_64(_\w+)?")
    ids = names.like("(image|img|video|audio)_(id|idx|uid|name)")

    def gather(row: Row, reading: Reading) -> Row | None:
        if names.turns and _has_parts(row[names.turns]):
            return None
        lists: Row = {}
        for kind, keys in found.items():
            filled = [key for key in keys if row[key] and isinstance(row[key], str | list | dict)]
            filled = [key for key in filled if key not in ids or "." in str(row[key])]
            if filled and filled[0][-1].isdigit():
                if names.prompt and isinstance(row[names.prompt], str):
                    row[names.prompt] = _unnumbered(row[names.prompt], kind, len(filled))
                lists[f"{kind}s"] = [row.pop(key) for key in filled]
            elif filled:
                lists[f"{kind}s"] = row.pop(filled[0])
        for key in () if lists else dict.fromkeys(files + ids):
            items = row[key] if isinstance(row[key], list) else [row[key]]
            kinds = [isinstance(item, str) and media_named_by(item) for item in items]
            if kinds and all(kinds):
                lists.setdefault(f"{kinds[0]}s", []).extend(items)
                del row[key]
        if not lists and (key := next(filter(row.get, encoded), "")):
            raise AmbiguousRow(
                f"`{key}` holds media as bare base64. Give its type, such as --map"
                f" 'data:image/jpeg;base64,{{{key}}}=images', or only carry it: --map {key}=note"
            )
        if not lists and (key := next((key for key in ids if row[key] not in (None, "")), "")):
            word = plain(key).partition("_")[0].replace("img", "image")
            raise AmbiguousRow(
                f"only `{key}` names the row's {word}. Give its path, such as --map"
                f" '{word}s/{{{key}}}.EXT={word}s', or only carry it: --map {key}=source_id"
            )
        return row | lists if lists else None

    return gather if ids or files or encoded or any(found.values()) else None


def audio_beside_media(names: Names) -> Rearrange | None:
    """Finds a sound, such as a spoken question, in a row that has an image or a video too."""
    keys = names.like("((input|question)_)?audio_(path|url|file)|(input|question)_audio")
    if not (keys and names.first(columns.MEDIA_KEYS)) or names.first(("audio", "audios")):
        return None
    return lambda row, reading: renamed(row, {keys[0]: "audios"}) if row[keys[0]] else None


def media_as_answer(names: Names) -> Rearrange | None:
    """Asks about a column such as `output_image`, without which the answer is not whole."""
    keys = names.like("(output|response|answer|edited)_(image|img)s?(_(url|path))?")

    def ask(row: Row, reading: Reading) -> None:
        if key := next(filter(row.get, keys), None):
            raise AmbiguousRow(
                f"`{key}` seems to be a part of the answer. To only carry it, use --map {key}=note"
            )

    return ask if keys and (names.prompt or names.turns) else None


def _unnumbered(text: str, kind: str, count: int) -> str:
    """Turns `<image 1>`, `<image 2>` into placeholders, if each occurs once and in order."""
    tag = re.compile(rf"<{kind}[ _]?(\d+)>")
    is_in_order = tag.findall(text) == [str(number + 1) for number in range(count)]
    return tag.sub(f"<{kind}>", text) if is_in_order else text


def _has_parts(turns: Any) -> bool:
    """Tells whether the turns may name their media themselves."""
    items = decoded(turns)
    contents = (t.get("content") or t.get("value") for t in items or () if isinstance(t, dict))
    return any(re.search("<img>|'(image_url|source|url)'", str(each)) for each in contents)


def calls_as_answer(names: Names) -> Rearrange | None:
    """Reads a column of calls, or an answer that is only calls to the row's tools, as real ones."""
    tools_key, calls_key = names.first(columns.TOOL_KEYS), next(iter(names.like(_CALLS)), None)
    answer_key = names.first(flat.ANSWER_KEYS) if names.turns or names.prompt else None
    if names.has_sides or not (calls_key or (tools_key and answer_key)):
        return None

    def convert(row: Row, reading: Reading) -> Row | None:
        if not awaits_answer(row, names, reading):
            return None
        if calls_key and isinstance(calls := decoded(row[calls_key]), list | dict) and calls:
            if answer_key and row[answer_key]:
                raise AmbiguousRow(
                    f"`{answer_key}` may come before or after `{calls_key}`."
                    f" To only carry the calls, use --map {calls_key}=note"
                )
            del row[calls_key]
        elif not (tools_key and answer_key and (calls := _calls(row[answer_key], row[tools_key]))):
            return None
        reading.note("calls-column")
        turn = {"role": ASSISTANT, "tool_calls": calls}
        row.pop(answer_key or "", None)
        if names.turns:
            return row | {names.turns: [*row[names.turns], turn]}
        return row | {"response": [turn]}

    return convert


def _calls(answer: Any, definitions: Any) -> list[Row] | None:
    """Gives the calls in an answer that is nothing but calls to these tools."""
    value = decoded(answer)
    items = value if isinstance(value, list) else [value]
    is_listed = isinstance(value, list) or (isinstance(value, str) and value.startswith("["))
    if is_listed and all(isinstance(item, str) for item in items):
        items = python_calls("\n".join(items)) or []
    if not (items and all(isinstance(item, dict) for item in items)):
        return None
    known = [tool["name"] for tool in tools.read_tools(definitions, "tools") or ()]
    calls = (item["function"] if isinstance(item.get("function"), dict) else item for item in items)
    return items if all(call.get("name") in known for call in calls) else None


def flags_of_turns(names: Names) -> Rearrange | None:
    """Hands each turn its item of a list of loss flags."""
    keys = names.like(_FLAGS)
    if not (keys and (turns_key := names.turns)):
        return None
    key = "train_turns" if "train_turns" in names else min(keys, key="label".__eq__)
    flag = "mask" if is_named(key, "((turn|message)_)?(mask|flag)s?") else "train"

    def hand_out(row: Row, reading: Reading) -> Row | None:
        flags = row[key] if key == "label" else decoded(row[key])
        if not (
            flags and isinstance(flags, list) and all(isinstance(f, int | float) for f in flags)
        ):
            return None
        turns = as_list(row[turns_key], turns_key)
        roles = [str(t.get("role") or t.get("from")) if isinstance(t, dict) else "" for t in turns]
        answers = [at for at, role in enumerate(roles) if reading.roles.get(role) == ASSISTANT]
        places = range(len(turns)) if len(flags) == len(turns) and all(roles) else answers
        if len(flags) != len(places) or max(flags) > 1:
            raise UnclearLossFlag(
                f"`{key}` is not one flag for each turn, or for each answer."
                f" To only carry it, use --map {key}=note"
            )
        for at, each in zip(places, flags, strict=True):
            turns[at][flag] = each
        del row[key]
        return row | {turns_key: turns}

    return hand_out
