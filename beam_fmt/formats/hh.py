"""The `hh` format is a pair of transcripts, as in Anthropic's hh-rlhf. It is only read."""

from beam_fmt.formats.format import Format
from beam_fmt.formats.read import transcripts

FORMATS = (
    Format(
        name="hh",
        summary="Anthropic's hh-rlhf transcripts.",
        family="text",
        readers=(
            transcripts.SIDES,
            transcripts.TEXT,
        ),
    ),
)
