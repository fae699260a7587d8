"""Finds and renders a model's chat template, as transformers does."""

import functools
import json
from datetime import datetime
from typing import Any, ClassVar, NoReturn

from jinja2 import nodes
from jinja2.exceptions import SecurityError, TemplateError, TemplateSyntaxError
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser

from beam_fmt.tokens.sandbox import Sandbox, render
from beam_fmt.tokens.source import (
    CONFIG,
    PROCESSOR_TEMPLATE,
    SPECIAL_TOKENS,
    TEMPLATE_FILES,
    TokenizerSource,
)

# Some templates print today's date. A fixed one keeps the same rows on every day.
_TODAY = datetime(2025, 1, 15)
_SECONDS = 5.0
"""For a row of up to 500 turns. Ordinary templates may look at every pair of turns."""


class ChatTemplate:
    """A chat template turns messages into the text that a model is trained on."""

    def __init__(self, source: TokenizerSource) -> None:
        self._source = source
        config = source.settings(CONFIG)
        texts = _find_texts(source, config)
        self.text = " ".join(texts.values())
        sandbox = _sandbox()
        try:
            self._templates = {name: sandbox.load(text) for name, text in texts.items()}
        except TemplateSyntaxError as error:
            raise source.unusable(f"its chat template is broken ({error}). Repair it") from None
        # Older models list their special tokens in a file of their own.
        older = {} if "added_tokens_decoder" in config else source.settings(SPECIAL_TOKENS)
        self._special = {
            name: token.get("content") if isinstance(token, dict) else token
            for name, token in (config | older).items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }

    def render(self, messages: list[Any], tools: list[Any] | None, *, is_prompt: bool) -> str:
        """Gives the text of these messages. A prompt ends with the opening of an answer."""
        name = "tool_use" if tools and "tool_use" in self._templates else "default"
        row = {"messages": messages, "tools": tools, "add_generation_prompt": is_prompt}
        seconds = _SECONDS * max(1, len(messages) / 500) ** 2
        try:
            return render(
                self._templates[name], {**self._special, "documents": None, **row}, seconds
            )
        except (SecurityError, MemoryError) as error:
            fault = f"its chat template is unsafe ({str(error) or 'it fills the memory'})"
            raise self._source.unusable(f"{fault}. Use another") from None


load_template = functools.lru_cache(4)(ChatTemplate)


def _find_texts(source: TokenizerSource, config: dict[str, Any]) -> dict[str, str]:
    """Gives each template's text by its name. Files of their own outrank the settings."""
    files = {name: source.read(file) for name, file in TEMPLATE_FILES.items()}
    texts = {name: data.decode(errors="replace") for name, data in files.items() if data}
    if not texts:
        key = "chat_template"
        given = config.get(key) or source.settings(PROCESSOR_TEMPLATE).get(key)
        if isinstance(given, list):
            given = {e.get("name"): e.get("template") for e in given if isinstance(e, dict)}
        named: Any = given if isinstance(given, dict) else {"default": given}
        texts = {name: named[name] for name in files if isinstance(named.get(name), str)}
    if "default" not in texts:
        raise source.unusable(
            "it has no chat template. Name the model's instruct version, or a folder with a"
            " chat_template.jinja"
        )
    return texts


def _sandbox() -> Sandbox:
    sandbox = Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols])
    sandbox.filters["tojson"] = _to_json
    sandbox.globals |= {"raise_exception": _refuse, "strftime_now": _TODAY.strftime}
    return sandbox


class _Generation(Extension):
    """Accepts `{% generation %}`, which marks what is trained on and adds no text."""

    tags: ClassVar[set[str]] = {"generation"}  # type: ignore[misc]

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body, lineno=line)


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Replaces Jinja's `tojson`, which escapes for HTML and sorts keys."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )
