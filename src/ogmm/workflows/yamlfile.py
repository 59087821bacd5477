"""YAML as people mean it: `no` is a word, `1e-3` is a number, and a repeated key is a mistake."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from ogmm.runtime.errors import OGMMError, brief, require_file

MAX_BYTES = 2**20
MAX_VALUES = 1_000_000
"""Aliases can multiply a small file, so values are counted as if they were written out."""


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        if len(set(keys)) < len(keys):
            repeated = next(key for key in keys if keys.count(key) > 1)
            raise ValueError(
                f"the key {repeated!r} is repeated near line {node.start_mark.line + 1}"
            )
        return super().construct_mapping(node, deep)


_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in {
    "null": r"~|null|",
    "bool": r"[Tt]rue|[Ff]alse|TRUE|FALSE",
    "int": r"[-+]?(0|[1-9]\d*)",
    "float": r"[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None
    )


def parse_yaml(text: str | bytes, source: object) -> Any:
    """The plain data in `text`."""
    try:
        data = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise OGMMError(f"{source}: not valid YAML{line}: {error.problem}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise OGMMError(f"{source}: not valid YAML: {brief(error)}") from error
    waiting, count = [data], 0
    while waiting:
        value = waiting.pop()
        inner = (
            value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        )
        waiting.extend(inner)
        if (count := count + len(inner)) > MAX_VALUES:
            raise OGMMError(f"{source}: its aliases expand to over {MAX_VALUES:,} values")
    return data


def read_yaml(path: Path) -> Any:
    """The plain data in a YAML file."""
    require_file(path)
    if path.stat().st_size > MAX_BYTES:
        raise OGMMError(f"cannot read {path}: a recipe is limited to {MAX_BYTES:,} bytes")
    return parse_yaml(path.read_bytes(), path)
