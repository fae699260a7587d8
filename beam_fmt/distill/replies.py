"""Declares the parameters that decide which replies are kept."""

from typing import Any

from beam_fmt.core.options import Options, option
from beam_fmt.core.problems import UsageError
from beam_fmt.distill.faults import OutsideLength, UnusableRow
from beam_fmt.distill.stage import Count
from beam_fmt.distill.values import as_text


class LengthParameters(Options):
    """Holds the limits on a reply's length."""

    min_length: Count = option(default=0, help="Leave out a shorter reply, in characters.")
    max_length: Count | None = option(default=None, help="Leave out a longer reply.")

    def __post_init__(self) -> None:
        if self.max_length is not None and self.max_length < self.min_length:
            raise UsageError("max_length is under min_length. Raise one or lower the other.")

    def check_length(self, length: int, what: str) -> None:
        """Raises `OutsideLength` if a length is outside the limits. `what` names the text."""
        if length < self.min_length:
            raise OutsideLength(f"{what} has {length} characters; min_length is {self.min_length}")
        if self.max_length is not None and length > self.max_length:
            raise OutsideLength(f"{what} has {length} characters; max_length is {self.max_length}")


class ReplyParameters(LengthParameters):
    """Holds the parameters of a stage that writes replies into training rows."""

    system_prompt: str | None = option(default=None, help="For the rows that have none.")
    skip_empty: bool = option(default=True, help="Reject a reply that is only white space.")

    def reply(self, value: Any, key: str) -> str:
        """Returns a reply as text, or raises if it is blank or outside the limits."""
        text = value if type(value) is str else as_text(value, key)
        length = len(text.strip())
        if not length and self.skip_empty:
            raise UnusableRow(f"`{key}` is only white space")
        if self.min_length or self.max_length is not None:
            self.check_length(length, f"`{key}`")
        return text
