"""What the report shows of the rows themselves, gathered from a thinning sample of them."""

from operator import attrgetter

from beam_fmt.batch import Batch, Step
from beam_fmt.feature import Context, Feature
from beam_fmt.record import Media, Record
from beam_fmt.report.thumbnails import thumbnail
from beam_fmt.report.transcript import as_text, kind_of, transcript
from beam_fmt.work.positions import LINE_BITS

CHARACTERS, UNMEASURED, CONVERSATION = "characters", "unmeasured", "conversation:"
"""Topics of the tally. Rows are counted by the power of two that their length stays within."""

_OPENING_LINES = 1000
_LONGEST_STRIDE = 101
_BLOCKS_SEARCHED, _BLOCKS_SHOWN = 3, 64
"""Conversations come from anywhere in the first few blocks, and from the start of some more."""
_OF_A_KIND = 2
_THUMBNAILS_TO_A_ROW = 3


class ReportOptions(Feature):
    """The report."""

    def steps(self, context: Context) -> list[Step]:
        return [Collect()]


class Collect(Step):
    """Measures every row at the start of the input, and ever fewer after that."""

    def __call__(self, batch: Batch) -> Batch:
        first = batch.positions[0]
        block, line = divmod(first, 1 << LINE_BITS)
        stride = 1 if first <= _OPENING_LINES else _stride(block, line)
        start = first % stride
        picked: list[Record] = batch.items[start::stride]
        bounds = [str(1 << (_length(record) - 1).bit_length()) for record in picked]
        for bound in set(bounds):
            batch.tally.count(CHARACTERS, bound, bounds.count(bound) * stride)
        if stride > 1:
            batch.tally.count(UNMEASURED, "rows", len(batch.items) - len(picked))
        if block < _BLOCKS_SEARCHED or (block < _BLOCKS_SHOWN and line < _OPENING_LINES // 10):
            outlines = list(map(attrgetter("outline"), batch.items))
            for index in sorted({*map(outlines.index, set(outlines)), len(outlines) // 2}):
                _show(batch, index, decodes_inline=block.bit_count() <= 1)
        return batch


def _stride(block: int, line: int) -> int:
    """Odd, so that rows which come in twos are seen alike."""
    return min(_LONGEST_STRIDE, (8 * block + line // 100) | 1)


def _length(record: Record) -> int:
    length = 0
    for turn in record.all_turns:
        length += len(turn.text)
        if turn.reasoning or turn.calls:
            length += len(turn.reasoning or "") + sum(len(as_text(c.arguments)) for c in turn.calls)
    return length


def _show(batch: Batch, index: int, *, decodes_inline: bool) -> None:
    """An inline image costs a run next to nothing, so few blocks spend time on shrinking one."""
    record, position = batch.items[index], batch.positions[index]
    topic = f"{CONVERSATION}{kind_of(record.outline)}:{record.source}"
    is_inline = any(item.reference[:5] == "data:" for item in record.media)
    if not batch.tally.wants(topic, position) or (is_inline and not decodes_inline):
        return
    allowance = iter(range(_THUMBNAILS_TO_A_ROW))

    def shrink(item: Media) -> str | None:
        return None if next(allowance, None) is None else thumbnail(item, batch.scratch)

    batch.tally.sample(topic, position, transcript(record, shrink), _OF_A_KIND)
