"""The `data-juicer-multimodal` format is one text with speaker marks. It is only read."""

from beam_fmt.formats.format import Format
from beam_fmt.formats.read import transcripts

FORMATS = (
    Format(
        name="data-juicer-multimodal",
        summary="Data-Juicer's `text` of `[[human]]:` lines, with media columns.",
        family="text",
        readers=(transcripts.TEXT,),
        fast_path=True,
    ),
)
