"""Reads settings as users write them: JSON or YAML files, text files, and KEY=VALUE words."""

import contextlib
import json
import typing
from collections.abc import Iterable, Mapping
from typing import Any

from beam_fmt.core.options import Options, field_key, parse_pairs, split_commas
from beam_fmt.core.problems import UsageError
from beam_fmt.storage import store_for


def _read(path: str) -> bytes:
    try:
        return store_for(path).read(path)
    except OSError as error:
        raise UsageError(f"{path} cannot be read ({error.strerror}). Check the path.") from None


def read_text(path: str) -> str:
    """Returns the stripped text of a file."""
    return read_file(path).strip()


def read_file(path: str) -> str:
    """Returns the text of a UTF-8 file, with plain line feeds."""
    try:
        return _read(path).decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_settings(path: str) -> dict[str, Any]:
    """Returns the names and values in a JSON or YAML file."""
    settings = _parse(_read(path), path)
    if not isinstance(settings, dict | None):
        raise UsageError(f"{path} must hold names with values. Write a line such as `name: value`.")
    return settings or {}


def _parse(text: bytes | str, source: str) -> Any:
    # YAML cannot read all JSON: not a tab as indent, nor an emoji as two escapes.
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    return _parse_yaml(text, source)


def _parse_yaml(text: bytes | str, source: str) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
            """Reads each name as text, even `1` or `No`, and refuses one that is given twice."""
            seen = set()
            for key, _ in node.value:
                if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                    if key.value in seen:
                        problem = f"{key.value!r} is given twice"
                        raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                    seen.add(key.value)
                    key.tag = "tag:yaml.org,2002:str"
            return super().construct_mapping(node, deep)

    try:
        return yaml.load(text, Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{source}{line}: {error.problem}. Correct the JSON or YAML.") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise UsageError(f"{source} is not JSON or YAML text. Save it as UTF-8.") from None


def with_assignments(
    values: Mapping[str, Any], words: Iterable[str], group: type[Options]
) -> dict[str, Any]:
    """Returns `values` with each `KEY=VALUE` or `KEY.NAME=VALUE` set, read as its type asks."""
    kinds = {name: kind for name, (_, kind) in group.declared().items()}
    changed = {field_key(name): value for name, value in values.items()}
    for word in words:
        ((path, text),) = parse_pairs("set", [word]).items()
        name, dot, inner = path.partition(".")
        name, source = field_key(name), f"--set {path}"
        if name not in kinds:
            changed[path] = text
        elif dot:
            table = so_far if type(so_far := changed.get(name)) is dict else {}
            changed[name] = {**table, inner: _parse(text, source)}
        else:
            changed[name] = _value(text, kinds[name], source)
    return changed


def _value(text: str, kind: Any, source: str) -> Any:
    if text == "null":
        return None
    if typing.get_origin(kind) is tuple:
        return _parse(text, source) if text.startswith("[") else split_commas([text])
    is_text = str in (kind, *typing.get_args(kind))
    # YAML reads nothing as null, so an unset shell variable would silently bring back the default.
    return text if is_text or not text else _parse(text, source)
