"""Writes chat requests and reads responses, in the forms that real servers use."""

import email.utils
import math
import re
import time
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import msgspec
import orjson

from beam_fmt.chat import faults
from beam_fmt.core import jsontext
from beam_fmt.core.jsontext import Row

Fault = Literal[
    "passing", "length", "moderation", "row", "limit name", "parameter", "key", "model", "credit"
]

_FINISHED = (None, "", "stop", "eos", "eos_token", "end_turn", "stop_sequence")
_COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")
_REFUSED = (400, 413, 422)
_FAULTS: tuple[tuple[tuple[int, ...], str, Fault], ...] = (
    ((429,), "#token-limit", "passing"),  # DashScope calls its limit for a minute a quota.
    ((400, 403, 429), "insufficient_quota|arrearage|billing_hard_limit|credit balance", "credit"),
    ((402,), "", "credit"),
    (
        (400, 403),
        "data_?inspection|content[_ ](filter|policy|management|exists risk)"
        "|moderation|invalid_prompt",
        "moderation",
    ),
    ((401, 403), "", "key"),
    ((404, 405), "", "model"),
    ((413,), "", "length"),
    (
        _REFUSED,
        "context[_ ](length|size|window)|input length|too long|maximum model length"
        "|`inputs` (tokens|must)",
        "length",
    ),
    (_REFUSED, "max_tokens.*max_completion_tokens", "limit name"),
    (
        (*_REFUSED, 500),
        "image input|image_url|(load|decode|download|invalid|identify)[_ a-z]* image",
        "row",
    ),
    (
        _REFUSED,
        "model_not_found|(invalid|unknown) model|model.{0,80}(not exist|not found)",
        "model",
    ),
    (
        _REFUSED,
        r"max_(completion_)?tokens|temperature|enable_thinking|\bstream"
        "|(unsupported|unknown|unrecognized)[_ ](param|value|request)|invalid[_ ]?param",
        "parameter",
    ),
    ((422,), "", "parameter"),
)
"""Statuses, a pattern in the response's body, and what they mean. The first match counts."""


class Request(NamedTuple):
    """A request is one call. `sample` tells it from the same call made again for another reply."""

    messages: list[Row]
    model: str | None
    temperature: float
    max_tokens: int
    sample: int = 0

    def body(self, limit_name: str = "max_tokens") -> bytes:
        """Returns the JSON to send. It has no `n` or `seed`, which some servers refuse."""
        sent = {
            "model": self.model,
            "messages": self.messages,
            "temperature": float(self.temperature),
        }
        return jsontext.encode_sorted(sent | {limit_name: self.max_tokens})

    def most_tokens(self) -> int:
        """Estimates the tokens that the call may use, for the limit on tokens a minute."""
        contents = [message["content"] for message in self.messages]
        parts = [
            part
            for each in contents
            for part in ([{"text": each}] if isinstance(each, str) else each)
        ]
        sizes = (len(part["text"].encode()) // 3 + 4 if "text" in part else 1000 for part in parts)
        return sum(sizes) + self.max_tokens


class Retries(NamedTuple):
    """Says how often a call is tried again after a passing fault, and how many seconds to wait."""

    attempts: int
    first_wait: float
    longest_wait: float


class Reply(msgspec.Struct, omit_defaults=True):
    """A reply is what a server answered. The store keeps it, so its fields are a stored format."""

    content: str = ""
    reasoning: str = ""
    """The reasoning that came in a field of its own."""
    refusal: str = ""
    finish_reason: str | None = None
    usage: dict[str, int] = {}
    model: str = ""
    """As it was asked for."""
    seconds: float = 0.0

    @property
    def answer(self) -> str:
        """Gives the stripped content, less the reasoning that a server has left at its start."""
        text = self.content.strip()
        _, closed, rest = text.partition("</think>")
        return rest.strip() if closed or text.startswith("<think>") else text

    @property
    def was_aborted(self) -> bool:
        """Tells whether the server gave up on the reply, so that asking again may help."""
        return self.finish_reason in ("abort", "aborted", "insufficient_system_resource", "error")

    def check(self, max_tokens: int) -> None:
        """Raises the `Problem` of a reply that no row may use."""
        reason = self.finish_reason
        if self.refusal:
            raise faults.RefusedReply(f"the model refused: {self.refusal[:200]}")
        if reason == "content_filter":
            raise faults.FilteredReply("the server's content filter stopped the reply")
        is_at_limit = not reason and self.usage.get("completion_tokens", 0) >= max_tokens
        if reason in ("length", "max_tokens") or is_at_limit:
            raise faults.CutOffReply(f"the reply was cut off; max_tokens is {max_tokens}")
        if reason not in _FINISHED:
            raise faults.UnreadableReply(f"the reply ended with {str(reason)[:60]!r}, not as text")
        if not self.answer:
            raise faults.EmptyReply("the reply has no text")


def read_reply(body: bytes) -> Reply | None:
    """Returns the first choice of a response, or None if the body is no chat completion."""
    try:
        response = orjson.loads(body)
        choice, usage = response["choices"][0], response.get("usage") or {}
        message = choice["message"]
        content = message.get("content") or ""
        if isinstance(content, list):
            content = "".join(part.get("text", "") for part in content)
        fields = {
            "content": content,
            "reasoning": message.get("reasoning_content") or message.get("reasoning") or "",
            "refusal": message.get("refusal") or "",
            "finish_reason": choice.get("finish_reason"),
            "usage": {name: usage[name] for name in _COUNTS if type(usage.get(name)) is int},
        }
        return msgspec.convert(fields, Reply)
    except (ValueError, LookupError, TypeError, AttributeError, msgspec.ValidationError):
        return None


def fault_of(status: int, body: str) -> Fault:
    """Tells whose fault an error response is, and whether it will pass."""
    for statuses, pattern, fault in _FAULTS:
        if status in statuses and re.search(pattern, body[:4000], re.IGNORECASE):
            return fault
    return "passing" if status in (408, 409, 429) or status >= 500 else "row"


def message_of(body: str) -> str:
    """Returns the sentence in an error response, on one short line."""
    try:
        found: Any = orjson.loads(body)
    except ValueError:
        found = body
    for key in ("error", "detail", "message"):
        found = found.get(key, found) if isinstance(found, dict) else found
    return " ".join(str(found).split())[:300].rstrip(".")


def retry_after(headers: Mapping[str, str]) -> float:
    """Returns the seconds that a response asks to wait, which may be 0."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = headers.get(name, "")
        try:
            seconds = float(value) * unit
        except ValueError:
            date = email.utils.parsedate_tz(value)
            seconds = email.utils.mktime_tz(date) - time.time() if date else math.nan
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    return 0.0
