"""Settings as users write them: a JSON or YAML file, and KEY=VALUE words."""

import contextlib
import typing
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from beam_fmt.options import Options, field_key, parse_pairs, split_commas
from beam_fmt.problems import UsageError
from beam_fmt.storage import store_for


def read_document(path: str) -> dict[str, Any]:
    try:
        data = store_for(path).read(path)
    except OSError as error:
        raise UsageError(f"{path} cannot be read ({error.strerror}). Check the path.") from None
    document = _parse(data, path)
    if not isinstance(document, dict | None):
        raise UsageError(f"{path} must hold names with values. Write a line such as `name: value`.")
    return document or {}


def _parse(text: bytes | str, source: str) -> Any:
    # YAML cannot read all JSON: not a tab as indent, nor an emoji as two escapes.
    with contextlib.suppress(ValueError, RecursionError):
        return msgspec.json.decode(text)
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
            """A name is text, even `1` or `No`, and one that is given twice is a mistake."""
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
    """`values`, changed by each `KEY=VALUE` or `KEY.NAME=VALUE`. Each is read as its type asks."""
    kinds = {name: kind for name, (_, kind) in group.declared().items()}
    changed = {field_key(name): value for name, value in values.items()}
    for word in words:
        ((path, text),) = parse_pairs("set", [word]).items()
        name, dot, inner = path.partition(".")
        name, source = field_key(name), f"--set {path}"
        if name not in kinds:
            changed[path] = text
        elif dot:
            so_far = changed.get(name)
            changed[name] = {
                **(so_far if type(so_far) is dict else {}),
                inner: _parse(text, source),
            }
        elif text != "null" and _is_text(kinds[name]):
            changed[name] = text
        elif typing.get_origin(kinds[name]) is tuple and not text.startswith(("[", "null")):
            changed[name] = split_commas([text])
        else:
            changed[name] = _parse(text, source)
    return changed


def _is_text(kind: Any) -> bool:
    return kind is str or (typing.get_origin(kind) is not tuple and str in typing.get_args(kind))
