"""Converting dataclasses to and from the JSON columns that store them."""

from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from astrabox.common.payloads import storable

T = TypeVar("T")


def dump(value: object) -> dict[str, Any]:
    """Return the fields that differ from their defaults, as a dict."""
    return storable(_adapter(type(value)).dump_python(value, exclude_defaults=True, by_alias=True))  # type: ignore[arg-type]


def load(kind: type[T], data: Any) -> T:
    return _adapter(kind).validate_python(data)  # type: ignore[arg-type]


def same(one: object, other: object) -> bool:
    """Whether two JSON values are equal. Unlike `==`, this tells 0 from false."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return one == other and isinstance(one, bool) == isinstance(other, bool)


@cache
def _adapter(kind: type[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
