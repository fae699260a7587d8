"""Builds a model's tokenizer, as a trainer gets it from transformers' AutoTokenizer."""

import functools
from typing import Any

import msgspec

from beam_fmt.tokens.source import CONFIG, MODEL_CONFIG, VOCABULARY, TokenizerSource

_REBUILT_FOR = ("llama", "starcoder2", "idefics3")
"""Model types for which AutoTokenizer splits text by the tokenizer's class, not by its file."""
_ADDED_TOKEN = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)


@functools.lru_cache(4)
def load_vocabulary(source: TokenizerSource) -> Any:
    """Loads the model's tokenizer, once in each process."""
    from tokenizers import Tokenizer  # An extra, without which this module must still import.

    data = source.read(VOCABULARY)
    if data is None:
        raise source.unusable(
            "it has no tokenizer.json. Make one with transformers' `save_pretrained`, and name that"
            " folder"
        )
    config, model_type = source.settings(CONFIG), source.settings(MODEL_CONFIG).get("model_type")
    try:
        file: dict[str, Any] = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
        file |= {"truncation": None, "padding": None, "added_tokens": _added_tokens(file, config)}
        file |= _splitting(bytes(file.get("pre_tokenizer", b"")), config, model_type)
        vocabulary: Any = Tokenizer.from_str(msgspec.json.encode(file).decode())
        # transformers still holds many users to tokenizers 0.x, which has no such step.
        return vocabulary.compile() if hasattr(vocabulary, "compile") else vocabulary
    except Exception as error:  # The library raises nothing narrower.
        fault = f"its tokenizer.json cannot be read ({error}). Download it again"
        raise source.unusable(fault) from None


def _added_tokens(file: dict[str, Any], config: dict[str, Any]) -> list[Any]:
    """Gives the file's added tokens, with those that only the settings list."""
    tokens = {token["id"]: token for token in msgspec.json.decode(file.get("added_tokens", "[]"))}
    for number, token in config.get("added_tokens_decoder", {}).items():
        tokens[int(number)] = {**_ADDED_TOKEN, **token, "id": int(number)}
    return [tokens[number] for number in sorted(tokens)]


def _splitting(own: bytes, config: dict[str, Any], model_type: str | None) -> dict[str, Any]:
    """Gives what the tokenizer's class puts in place of the file's `own` way to split text."""
    # A folder may lack the model's config. Splitting off digits marks SmolLM and StarCoder.
    if not (model_type in _REBUILT_FOR if model_type else b'"Digits"' in own):
        return {}
    kind = str(config.get("tokenizer_class")).removesuffix("Fast")
    adds_space = config.get("add_prefix_space")
    splitter: dict[str, Any]
    if kind == "GPT2Tokenizer":
        splitter = {"type": "ByteLevel", "add_prefix_space": bool(adds_space), "trim_offsets": True}
    elif kind == "LlamaTokenizer" and b'"ByteLevel"' not in own:
        where = "never" if adds_space is False else "always" if config.get("legacy") else "first"
        splitter = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": where}
        splitter["split"] = False
    else:
        return {}
    return {"normalizer": None, "pre_tokenizer": splitter}
