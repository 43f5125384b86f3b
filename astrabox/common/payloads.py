"""Reading JSON from outside, and making text fit for a database."""

import json
import re
import sys
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from astrabox.common import limits
from astrabox.common.utils.errors import APIError

T = TypeVar("T")

# PostgreSQL holds no NUL, and UTF-8 no lone surrogate.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class PlatformPayload(BaseModel):
    """A read-only model of a platform's JSON, in which a null field counts as left out."""

    # Every adapter is imported at start-up, so a model is built only when it is first used.
    model_config = ConfigDict(frozen=True, defer_build=True)
    absent_values: ClassVar[tuple[Any, ...]] = (None,)

    @model_validator(mode="before")
    @classmethod
    def _drop_absent_values(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value not in cls.absent_values}


def parse_json_object(raw: bytes | str) -> dict[str, Any]:
    """Parse the JSON object in `raw` and make it storable.

    Anything else raises a 400 that names the cause.
    """
    value = parse_json(raw)
    if not isinstance(value, dict):
        raise APIError("INVALID_JSON", "The body must be a JSON object.")
    return value


def parse_json(raw: bytes | str) -> Any:
    """Parse any JSON value and make it storable, or raise a 400 that names the cause."""
    too_deep = APIError("JSON_TOO_DEEP", f"The JSON is nested deeper than {limits.JSON_DEPTH} levels.")
    try:
        value = json.loads(raw, parse_float=_finite, parse_constant=_refuse_constant)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise APIError("INVALID_JSON", f"The body is not valid JSON: {error}") from None
    if _nests_deeper(value, limits.JSON_DEPTH):
        raise too_deep
    return storable(value)


def storable(value: T) -> T:
    """`value` with U+FFFD for each character that a database cannot hold, at any depth."""
    cleaned: Any = value
    if isinstance(value, str):
        cleaned = _UNSTORABLE.sub("\ufffd", value)
    elif isinstance(value, Mapping):
        cleaned = {storable(key): storable(item) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        cleaned = [storable(item) for item in value]
    return cleaned


def problems_by_path(error: ValidationError) -> dict[str, list[str]]:
    """Pydantic's findings keyed by dotted path, without the offending input, which may be secret."""
    problems: dict[str, list[str]] = {}
    for found in error.errors(include_input=False, include_url=False):
        path = ".".join(str(part) for part in found["loc"])
        problems.setdefault(path, []).append(found["msg"].removeprefix("Value error, "))
    return problems


def summarise(problems: Mapping[str, list[str]]) -> str:
    """One line that names each faulty field and what is wrong with it."""
    return "; ".join(
        f"{path}: {problem}" if path else problem for path, found in problems.items() for problem in found
    )


def invalid(problems: dict[str, list[str]]) -> APIError:
    """A 400 that names each faulty field."""
    return APIError("INVALID_REQUEST", summarise(problems), fields=problems)


def _finite(number: str) -> float:
    """Parse a number, clamped to the finite floats.

    Python reads 1e999 as infinity, which no JSON column holds.
    """
    return max(-sys.float_info.max, min(float(number), sys.float_info.max))


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


def _nests_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_nests_deeper(child, levels - 1) for child in children)
