"""Expands a config's variables, and turns its `backend` section into a model's options."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from beam_fmt.core.problems import UsageError, nearest

_VARIABLE = re.compile(r"\$(?:\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))", re.ASCII)
_WRITTEN_KEY = "BEAM_FMT_CONFIG_KEY"
"""The variable through which a key that is written out in a config reaches the workers."""


class _Backend(NamedTuple):
    """Says where one type of back end finds its address and key: a setting, or else a variable."""

    address: str
    address_variable: str
    key: str
    key_variable: str
    usual_address: str | None = None


_BACKENDS = {
    "openai": _Backend(
        "base_url", "OPENAI_BASE_URL", "api_key", "OPENAI_API_KEY", "https://api.openai.com/v1"
    ),
    "pai_token": _Backend(
        "base_url",
        "PAI_TOKEN_BASE_URL",
        "api_key",
        "PAI_TOKEN_API_KEY",
        "https://cn-beijing.pai-token.aliyuncs.com/v1",
    ),
    "pai_eas": _Backend("endpoint_url", "EAS_ENDPOINT_URL", "token", "EAS_TOKEN"),
}


def expanded(value: Any) -> Any:
    """Returns a part of a config with `${NAME}` and `$NAME` replaced in each text.

    An unset name is an error, unless it has no braces and does not look like a variable, as `$x`.
    """
    if isinstance(value, dict):
        return {key: expanded(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(expanded, value))
    return _VARIABLE.sub(_value_of, value) if isinstance(value, str) else value


def _value_of(found: re.Match[str]) -> str:
    name = found[1] or found[2]
    if name in os.environ and name != "_":
        return os.environ[name]
    if found[1] or found[0] == found.string or (name.isupper() and "_" in name[2:]):
        raise UsageError(f"The variable {name} is not set. Export it, or put it in .env.")
    return found[0]


def server_options(backend: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the options that a `backend` section stands for, but for those that are `given`."""
    name = str(expanded(backend.get("type") or "openai")).lower()
    if not (kind := _BACKENDS.get(name)):
        raise UsageError(f"beam-fmt has no back end of type {name!r}. {nearest(name, _BACKENDS)}")
    known = ["type", "model_id", "timeout", "max_retries", kind.address, kind.key]
    for key in backend:
        if key not in known:
            raise UsageError(f"Unknown key {key!r} in `backend`. {nearest(key, known)}")
    options = {"timeout": expanded(backend.get("timeout")) or 120}
    if not given.get("model"):
        listed = os.environ.get("PAI_TOKEN_MODEL_ID") if name == "pai_token" else None
        options["model"] = expanded(backend.get("model_id")) or listed
    if not given.get("base_url"):
        options["base_url"] = _address(name, expanded(backend.get(kind.address)))
    if not given.get("api_key_env"):
        variable = _key_variable(backend.get(kind.key)) or kind.key_variable
        if not (os.environ.get(variable) or variable == "OPENAI_API_KEY" or given.get("dry_run")):
            raise UsageError(f"The variable {variable} is not set. Export it, or put it in .env.")
        options["api_key_env"] = None if variable == "OPENAI_API_KEY" else variable
    return options


def _address(name: str, written: Any) -> str:
    kind = _BACKENDS[name]
    if not (address := written or os.environ.get(kind.address_variable) or kind.usual_address):
        raise UsageError(
            f"`backend` has no address. Set {kind.address} or {kind.address_variable}."
        )
    address = str(address).rstrip("/").removesuffix("/chat/completions")
    return address.removesuffix("/v1") + "/v1" if name == "pai_eas" else address


def _key_variable(written: Any) -> str | None:
    """Returns the name of a variable that holds the key, so that the job holds only that name."""
    if not written:
        return None
    if found := _VARIABLE.fullmatch(str(written)):
        return found[1] or found[2]
    os.environ[_WRITTEN_KEY] = expanded(str(written))
    return _WRITTEN_KEY
