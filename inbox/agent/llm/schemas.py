"""Rewriting a tool's JSON Schema into one that every vendor takes."""

from collections.abc import Mapping
from typing import Any

_LARGEST_EXACT_NUMBER = 2**53 - 1
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_COMBINATIONS = ("allOf", "anyOf", "oneOf")
_SCHEMAS_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_SCHEMAS = (*_COMBINATIONS, "items", "prefixItems", "additionalProperties", "not", "if", "then", "else")


def clean_schema(schema: Mapping[str, Any]) -> dict[str, Any]:
    """The schema as a plain object. It may allow more than before: a tool checks its own arguments."""
    cleaned = _clean(schema)
    # A model that refers to itself has only a reference at the top.
    cleaned = _referred_to(cleaned.pop("$ref", ""), cleaned) | cleaned
    properties = cleaned.get("properties", {})
    # OpenAI and Anthropic refuse these at the top level.
    for keyword in _COMBINATIONS:
        for branch in cleaned.pop(keyword, ()):
            properties = _properties(branch, cleaned) | properties
    for keyword in ("not", "enum"):
        cleaned.pop(keyword, None)
    return cleaned | {"type": "object", "properties": properties}


def _properties(branch: Any, root: Mapping[str, Any]) -> dict[str, Any]:
    match branch:
        case {"properties": dict(properties)}:
            return properties
        case {"$ref": reference}:
            return _properties(_referred_to(reference, root), {})
    return {}


def _referred_to(reference: Any, root: Mapping[str, Any]) -> dict[str, Any]:
    match str(reference).split("/"):
        case ["#", section, name] if section in _SCHEMAS_BY_NAME:
            found = root.get(section, {}).get(name)
            return found if isinstance(found, dict) else {}
    return {}


def _clean(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_clean(item) for item in schema]
    if not isinstance(schema, Mapping):
        return schema
    cleaned: dict[str, Any] = {}
    for keyword, value in schema.items():
        if keyword in _SCHEMAS_BY_NAME and isinstance(value, Mapping):
            cleaned[keyword] = {name: _clean(item) for name, item in value.items()}
        elif not _is_refused(keyword, value):
            cleaned[keyword] = _clean(value) if keyword in _SCHEMAS else value
    if isinstance(items := cleaned.get("items"), list):  # The older drafts' tuple.
        cleaned["items"] = {"anyOf": items} if items else {}
    kinds = cleaned.get("type")
    if "array" in (kinds if isinstance(kinds, list) else [kinds]):
        cleaned.setdefault("items", {})  # OpenAI refuses an array without it.
    return cleaned


def _is_refused(keyword: str, value: Any) -> bool:
    """Whether vendors refuse this keyword, as they do 64-bit bounds and the older drafts' `true` for a bound
    or for `required`.
    """
    if keyword in _BOUNDS:
        return type(value) not in (int, float) or abs(value) > _LARGEST_EXACT_NUMBER
    if keyword == "required":
        return not isinstance(value, list)
    return keyword in ("$schema", *_SCHEMAS_BY_NAME)
