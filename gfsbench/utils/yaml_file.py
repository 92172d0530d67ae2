"""A YAML reader for user files: no implicit scalar types, no duplicate keys, and size limits."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any, ClassVar

import yaml

from gfsbench.errors import InputError

MAX_BYTES = 10**6
MAX_VALUE_COUNT = 10**6  # once aliases are expanded


class _Loader(yaml.SafeLoader):
    """Leaves scalars as strings, for pydantic. YAML 1.1 would read `010` as 8 and `no` as false."""

    yaml_implicit_resolvers: ClassVar[dict] = {  # type: ignore[misc]
        first_character: [pair for pair in resolvers if pair[0].endswith((":merge", ":null"))]
        for first_character, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def read_yaml(path: Path) -> Any:
    """Return the content of the YAML file `path`, with untagged scalars as strings or None."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(
            f"the file exceeds the limit of {MAX_BYTES:,} bytes",
            code="limit_exceeded",
            details={"limit": MAX_BYTES},
        )
    try:
        loader = _Loader(content)
        if (root := loader.get_single_node()) is None:
            raise InputError("the file is empty", code="empty_file")
        if _validate_node(root, {}) > MAX_VALUE_COUNT:
            raise InputError(
                f"the YAML aliases expand to more than the limit of {MAX_VALUE_COUNT:,} values",
                code="limit_exceeded",
                details={"limit": MAX_VALUE_COUNT},
            )
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"invalid YAML: {error.problem}", code="invalid_yaml", location=f"line {line}"
        ) from error
    except yaml.YAMLError as error:
        raise InputError(f"the file is not UTF-8 text: {error}", code="invalid_encoding") from error
    except RecursionError as error:
        raise InputError(
            "the YAML is recursive, or exceeds the limit of about 300 nesting levels",
            code="limit_exceeded",
        ) from error


def read_yaml_mapping(path: Path) -> dict[Any, Any]:
    """Return `read_yaml(path)`, or raise `InputError` if it is not a mapping."""
    if not isinstance(content := read_yaml(path), dict):
        raise InputError("expected a YAML mapping (`key: value` lines)", code="not_a_mapping")
    return content


def _validate_node(node: yaml.Node, sizes: dict[Hashable, int]) -> int:
    """Reject duplicate keys under `node`, and return its node count with aliases expanded."""
    if node not in sizes:
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            children, seen_keys = [child for pair in node.value for child in pair], set()
            for key, _ in node.value:
                if isinstance(key, yaml.ScalarNode) and key.value in seen_keys:
                    raise InputError(
                        f"duplicate key {key.value!r}",
                        code="duplicate_key",
                        location=f"line {key.start_mark.line + 1}",
                        details={"key": key.value},
                    )
                seen_keys.add(key.value if isinstance(key, yaml.ScalarNode) else None)
        sizes[node] = 1 + sum(_validate_node(child, sizes) for child in children)
    return sizes[node]
