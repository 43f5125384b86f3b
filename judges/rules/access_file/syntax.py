"""Reading and writing YAML without its guessing of types.

Left to itself, YAML reads the chat `-100123` as a number, `0123` as 83, `12:30` as 750 and the
sender `no` as false. Here a value is the text that was written, except under the few keys that
take a number or a boolean.
"""

import re
from pathlib import Path
from typing import Any

import yaml

from astrabox.common.files import read_text
from astrabox.common.utils.errors import APIError

_TYPED_KEYS = (
    *("thread", "peers", "turnsPerHour", "turns_per_hour", "keep"),
    *("wait_for_people_seconds", "require_sources", "review_unprompted"),
)
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_DECIMAL = re.compile(r"[-+]?[0-9]{1,18}\.[0-9]{1,18}")
_IN_CURLY_QUOTES = re.compile("[\u2018\u201c\u201e]\\S*[\u2019\u201c\u201d]")
_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag in (f"{_TAG}null", f"{_TAG}merge")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        node = super().compose_scalar_node(anchor)
        # They would be part of the ID, and a blocked sender would not be blocked.
        if node.style is None and _IN_CURLY_QUOTES.fullmatch(node.value):
            problem = f"{node.value} is in curly quotes. Use straight ones"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        _refuse_duplicates(node)
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        return {key.value: self._value(key.value, value) for key, value in node.value}

    def _value(self, key: str, node: yaml.Node) -> Any:
        if key in _TYPED_KEYS and isinstance(node, yaml.ScalarNode) and node.style is None:
            if _INTEGER.fullmatch(node.value):
                return int(node.value)
            if _DECIMAL.fullmatch(node.value):
                return float(node.value)
            if node.value.lower() in self.bool_values:
                return self.bool_values[node.value.lower()]
        return self.construct_object(node, deep=True)


def _refuse_duplicates(node: yaml.MappingNode) -> None:
    """Refuse a key that is given twice. YAML would keep the last one, and silently drop a rule."""
    lines: dict[str, int] = {}
    for key, _ in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise yaml.MarkedYAMLError(problem="a key must be plain text", problem_mark=key.start_mark)
        if key.value in lines:
            problem = f"the key {key.value} is given twice, first on line {lines[key.value]}"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        lines[key.value] = key.start_mark.line + 1


def read_yaml(path: Path) -> Any:
    try:
        return yaml.load(read_text(path), _Loader)
    except yaml.MarkedYAMLError as error:
        where = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ", ".join(filter(None, (error.context, error.problem))) + _advice(error.problem or "")
        raise APIError("INVALID_YAML", f"{path}{where}: {problem}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise APIError("INVALID_YAML", f"{path} cannot be read as YAML: {error}") from None


def _advice(problem: str) -> str:
    if "'\\t'" in problem:
        return ". Indent with spaces"
    if "'@'" in problem or "for the tag" in problem:
        return ". Put an ID that starts with @ or ! in quotes"
    return ""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Only double quotes bring back the rarer line breaks as they were.
        quoted = re.search("[\x85\u2028\u2029]", text) or _IN_CURLY_QUOTES.fullmatch(text)
        style = '"' if quoted else "|" if "\n" in text else None
        return self.represent_scalar(f"{_TAG}str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def dump_yaml(document: Any) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
