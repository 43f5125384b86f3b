"""Checks calls and updates against a description of the Bot API, where that file is present."""

import json
from functools import cache

from tests.paths import PUBLIC_DATA

PLATFORM_DATA = PUBLIC_DATA / "platforms"
SPEC_PATH = PLATFORM_DATA / "telegram-bot-api-spec" / "api.min.json"

_SCALARS = {
    "Integer": (int,),
    "Float": (int, float),
    "String": (str,),
    "Boolean": (bool,),
    "InputFile": (tuple,),
}


@cache
def _spec():
    return json.loads(SPEC_PATH.read_text())


def call_problems(method, parameters):
    if method not in _spec()["methods"]:
        return [f"{method} is not a method"]
    return _field_problems(_spec()["methods"][method], parameters, method)


def update_problems(update):
    return _problems("Update", update, "update")


def _problems(kind, value, path):
    if kind in _SCALARS:
        return [] if type(value) in _SCALARS[kind] else [f"{path} is not {kind}"]
    if kind.startswith("Array of "):
        if not isinstance(value, list):
            return [f"{path} is not an array"]
        return [found for item in value for found in _problems(kind.removeprefix("Array of "), item, path)]
    described = _spec()["types"][kind]
    if "subtypes" in described:
        return _closest(described["subtypes"], value, path)
    return _field_problems(described, value, path) if isinstance(value, dict) else [f"{path} is not {kind}"]


def _closest(kinds, value, path):
    return min((_problems(kind, value, path) for kind in kinds), key=len)


def _field_problems(described, value, path):
    fields = {field["name"]: field for field in described.get("fields", [])}
    problems = [f"{path}.{name} is unknown" for name in value if name not in fields]
    for name, field in fields.items():
        if name in value:
            problems += _closest(field["types"], value[name], f"{path}.{name}")
        elif field["required"]:
            problems.append(f"{path}.{name} is missing")
    return problems
