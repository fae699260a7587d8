"""A model's tokenizer and chat template, loaded once in each process."""

import functools
import json
from typing import Any

import msgspec
from jinja2.exceptions import SecurityError, TemplateSyntaxError
from tokenizers import Tokenizer

from beam_fmt.problems import UsageError
from beam_fmt.tokens import source as files
from beam_fmt.tokens.source import Source
from beam_fmt.tokens.template import compile_template

_NO_REAL_LIMIT = 10**9


class ChatTokenizer:
    def __init__(self, source: Source) -> None:
        self._source = source
        config = self._settings(files.CONFIG)
        self._vocabulary = self._load_vocabulary()
        self.texts = self._find_templates(config)
        try:
            self._templates = {name: compile_template(text) for name, text in self.texts.items()}
        except TemplateSyntaxError as error:
            raise self._unusable(f"its chat template is broken ({error}). Repair it") from None
        # Older models list their special tokens in a file of their own.
        listed = {} if "added_tokens_decoder" in config else self._settings(files.SPECIAL_TOKENS)
        self._special = {
            name: token.get("content") if isinstance(token, dict) else token
            for name, token in (config | listed).items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        limit = config.get("model_max_length")
        self.context = limit if type(limit) is int and limit < _NO_REAL_LIMIT else None

    def render(self, messages: list[Any], tools: list[Any] | None, *, is_prompt: bool) -> str:
        name = "tool_use" if tools and "tool_use" in self._templates else "default"
        try:
            return self._templates[name].render(
                self._special,
                messages=messages,
                tools=tools,
                documents=None,
                add_generation_prompt=is_prompt,
            )
        except SecurityError as error:
            raise self._unusable(f"its chat template is unsafe ({error}). Use another") from None

    def count(self, text: str) -> int:
        """The template writes the special tokens itself."""
        return len(self._vocabulary.encode(text, add_special_tokens=False))

    def _load_vocabulary(self) -> Any:
        data = self._source.read(files.VOCABULARY)
        if data is None:
            raise self._unusable(
                "it has no tokenizer.json. Make one with transformers' `save_pretrained`, and name"
                " that folder"
            )
        try:
            settings = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
            whole_texts = msgspec.json.encode({**settings, "truncation": None, "padding": None})
            vocabulary: Any = Tokenizer.from_str(whole_texts.decode())
            # transformers still holds many users to tokenizers 0.x, which has no such step.
            return vocabulary.compile() if hasattr(vocabulary, "compile") else vocabulary
        except Exception as error:  # The library raises nothing narrower.
            fault = f"its tokenizer.json cannot be read ({error}). Download it again"
            raise self._unusable(fault) from None

    def _find_templates(self, config: dict[str, Any]) -> dict[str, str]:
        found = {name: self._source.read(file) for name, file in files.TEMPLATE_FILES.items()}
        templates = {name: data.decode(errors="replace") for name, data in found.items() if data}
        if not templates:
            key = "chat_template"
            inline = config.get(key) or self._settings(files.PROCESSOR_TEMPLATE).get(key)
            if isinstance(inline, list):
                inline = {e.get("name"): e.get("template") for e in inline if isinstance(e, dict)}
            named: Any = inline if isinstance(inline, dict) else {"default": inline}
            templates = {n: named[n] for n in found if isinstance(named.get(n), str)}
        if "default" not in templates:
            raise self._unusable(
                "it has no chat template. Name the model's instruct version, or a folder with a"
                " chat_template.jinja"
            )
        return templates

    def _settings(self, file: str) -> dict[str, Any]:
        try:
            settings = json.loads(self._source.read(file) or "{}")
        except ValueError:
            settings = None
        if not isinstance(settings, dict):
            raise self._unusable(f"its {file} is not a JSON object. Download it again")
        return settings

    def _unusable(self, fault: str) -> UsageError:
        return UsageError(f"--tokenizer {self._source.name}: {' '.join(fault.split())}.")


load_tokenizer = functools.lru_cache(4)(ChatTokenizer)
