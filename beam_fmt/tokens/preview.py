"""Shows a record as the model will see it, with the tokens that are in the loss."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from beam_fmt.core.problems import Problem
from beam_fmt.formats import find_target
from beam_fmt.model.record import ASSISTANT, Record, Turn, answer_start
from beam_fmt.tokens.calls import dropped_calls
from beam_fmt.tokens.counting import load_model, rendered
from beam_fmt.tokens.source import find_source

if TYPE_CHECKING:
    from beam_fmt.tokens.template import ChatTemplate

_END_OF_TURN = re.compile(r"<[^<>\s]+>")
_MOST_TURNS = 200
"""Each answer costs a rendering of the whole row."""


def model_views(record: Record, tokenizer: str, target: str | None) -> list[dict[str, Any]]:
    """Gives the conversation, or each side of a pair, as `pieces` of text and any `problem`.

    Each piece has its `text`, its number of `tokens`, and whether it is `in_loss`.
    """
    vocabulary, template = load_model(find_source(tokenizer))
    task = record.outline.task
    last_only = "earlier-answers" in find_target(target or "messages").refuses

    def view(turns: list[Turn]) -> dict[str, Any]:
        if len(turns) > _MOST_TURNS:
            return {"pieces": [], "problem": f"it has over {_MOST_TURNS} turns, too many to show"}
        first = len(record.turns) if task in ("preference", "prompt") else 0
        first = answer_start(turns) if task == "kto" or (last_only and task == "sft") else first
        try:
            text = rendered(template, record, turns, is_prompt=task == "prompt")
            cuts = [0, *_loss_bounds(template, record, turns, first, text), len(text)]
            fault = dropped_calls(template, record, turns)
        except Problem as problem:
            return {"pieces": [], "problem": str(problem)}
        counts = [len(vocabulary.encode(text[:cut], add_special_tokens=False)) for cut in cuts]
        pieces = [
            {
                "text": text[cuts[n] : cuts[n + 1]],
                "tokens": counts[n + 1] - counts[n],
                "in_loss": n % 2 == 1,
            }
            for n in range(len(cuts) - 1)
        ]
        return {"pieces": [piece for piece in pieces if piece["text"]], "problem": fault}

    return list(map(view, record.conversations))


def _loss_bounds(
    template: "ChatTemplate", record: Record, turns: list[Turn], first: int, text: str
) -> Iterator[int]:
    """Yields where each turn that is trained on starts and ends in `text`, from `first` on."""
    end = 0
    for at, turn in enumerate(turns[first:], first):
        if not (turn.role == ASSISTANT if turn.weight is None else turn.weight):
            continue
        # Some templates write a turn in another way once it is not the last. It is then found
        # by what changes when another takes its place.
        other = rendered(template, record, [*turns[:at], _stand_in(turn), *turns[at + 1 :]])
        before = rendered(template, record, turns[:at], is_prompt=True) if at else "\0"
        through = rendered(template, record, turns[: at + 1])
        start = max(end, len(before) if text.startswith(before) else _shared(text, other))
        end = len(through)
        if turn.calls and not text.startswith(through):
            closer = (_END_OF_TURN.findall(through) or ["\n"])[-1]
            end = text.find(closer, start) + len(closer)
        elif not text.startswith(through):
            end = len(text) - _shared(text[start:][::-1], other[start:][::-1])
            end = closing.end() if (closing := _END_OF_TURN.match(text, end)) else end
        yield from (start, end := max(start, end))


def _stand_in(turn: Turn) -> Turn:
    """Replaces a turn's text. Its calls stay, or a template might refuse their results."""
    return turn.changed(text="\0", reasoning=None)


def _shared(first: str, second: str) -> int:
    """Gives the length of the start that two texts share."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(first), len(second)))
