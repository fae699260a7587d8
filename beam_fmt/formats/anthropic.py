"""The `anthropic` format is a request to Anthropic's Messages API. It is only read."""

from beam_fmt.formats.format import Format
from beam_fmt.formats.read import lists

FORMATS = (
    Format(
        name="anthropic",
        summary="Anthropic Messages requests, as in logs.",
        family="messages",
        readers=(lists.MESSAGES,),
        fast_path=True,
    ),
)
