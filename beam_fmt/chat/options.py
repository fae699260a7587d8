"""Declares the options that say which server a job calls, and how much it may spend there."""

import dataclasses
import os
import re
from typing import Annotated, Self

from msgspec import Meta

from beam_fmt.core.options import Options, option
from beam_fmt.core.problems import UsageError
from beam_fmt.storage import is_plain_url

_USUAL_KEY = "OPENAI_API_KEY"
_PRICE = re.compile(r"(?:(.+)=)?\[?(\d*\.?\d+) *, *(\d*\.?\d+)\]?")

Limit = Annotated[int, Meta(ge=1)]


class ModelOptions(Options):
    """Calling a model.

    These options travel with the job, so they name the key's variable and never hold the key.
    """

    base_url: str | None = option(
        default=None,
        metavar="URL",
        help="An OpenAI-compatible server, such as http://localhost:8080/v1. Default:"
        " $OPENAI_BASE_URL.",
    )
    model: str | None = option(
        default=None,
        metavar="NAME",
        help="For the stages that have no model_id. Default: the first that the server lists.",
    )
    api_key_env: str | None = option(
        default=None,
        metavar="NAME",
        help=f"The variable that holds the key. Default: {_USUAL_KEY}.",
    )
    concurrency: Annotated[int, Meta(ge=1, le=10_000)] | None = option(
        default=None,
        metavar="N",
        help="The most requests at once, in the whole job. Default: max_workers, or else 16.",
    )
    requests_per_minute: Limit | None = option(
        default=None, metavar="N", help="Space the job's requests evenly, to this rate."
    )
    tokens_per_minute: Limit | None = option(
        default=None, metavar="N", help="The most tokens, sent and received, in any minute."
    )
    max_requests: Annotated[int, Meta(ge=0)] | None = option(
        default=None, metavar="N", help="Stop after N requests. The same command resumes."
    )
    timeout: Annotated[float, Meta(gt=0, le=10**6)] = option(
        default=600.0, metavar="SECONDS", help="How long to wait for one reply."
    )
    cache: str | None = option(
        default=None,
        metavar="PATH",
        help="The folder that stores the replies, local or in a bucket. Default: one inside OUT.",
    )
    price: tuple[str, ...] = option(
        default=(),
        metavar="[MODEL=]IN,OUT",
        help="The price of a million prompt tokens and of a million reply tokens, for the report.",
    )

    def __post_init__(self) -> None:
        if self.api_key_env and not self.api_key_env.isidentifier():
            raise UsageError("--api-key-env takes a variable's name, not a key. Give that name.")
        for price in self.price:
            if not _PRICE.fullmatch(price):
                raise UsageError(f"--price cannot be {price!r}. Write it as 0.15,0.6 or NAME=1,4.")

    def located(self) -> Self:
        """Returns the options with the environment's address, which a worker may not have."""
        return dataclasses.replace(
            self, base_url=self.base_url or os.environ.get("OPENAI_BASE_URL")
        )

    def address(self) -> str:
        """Returns the server's base URL, to which `/chat/completions` is added."""
        if not (url := self.base_url):
            raise UsageError("This stage calls a model. Name its server with --base-url URL.")
        if not is_plain_url(url):
            raise UsageError(
                "--base-url takes a URL with no password or query. Write it as https://HOST/v1, and"
                f" put the key in {self.key_variable}."
            )
        return url.rstrip("/").removesuffix("/chat/completions")

    @property
    def key_variable(self) -> str:
        return self.api_key_env or _USUAL_KEY

    def key(self) -> str:
        """Returns the key from this process's environment. A local server may need none."""
        key = os.environ.get(self.key_variable, "").strip()
        if self.api_key_env and not key:
            # The name is not quoted, since a key may have been given in its place.
            raise UsageError("The variable that --api-key-env names is not set. Export it.")
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{self.key_variable} has a character that no key has. Set it again.")
        return key

    def cost(self, model: str, prompt_tokens: int, completion_tokens: int) -> float | None:
        """Returns what these tokens cost, or None if the model has no price."""
        prices = {found[1]: found for found in map(_PRICE.fullmatch, self.price) if found}
        if not (price := prices.get(model) or prices.get(None)):
            return None
        total = prompt_tokens * float(price[2]) + completion_tokens * float(price[3])
        return round(total / 1e6, 9)
