"""Lists the public surface of the checkout in the current folder: what other people's programs may use.

`surface_669acc7.json` is this script's output for that released commit. Never edit it by hand. To record a
release, run this from the repository's root, with its commit in place of 669acc7:

    release=$(mktemp -d) && git archive 669acc7 | tar -x -C "$release"
    (cd "$release" && PYTHONPATH=. python "$OLDPWD/tests/released/surface.py") \\
        > tests/released/surface_669acc7.json
"""

import dataclasses
import inspect
import json
import os
import pkgutil
import re
import tomllib
from importlib import import_module
from pathlib import Path
from typing import Literal, Protocol, get_args, get_origin

import django
from django.core.management import BaseCommand, get_commands, load_command_class
from django.urls import URLResolver, get_resolver
from pydantic.dataclasses import is_pydantic_dataclass

# As docs/architecture.md and docs/adapters.md name them.
PUBLIC_PACKAGES = ("astrabox.seams", "astrabox.testing")
PUBLIC_HELPERS = tuple(f"astrabox.common.{name}" for name in ("http", "markdown", "payloads", "utils.errors"))
APPS = ("astrabox", "channels_app", "deployments", "inbox", "judges")


def surface(root):
    """Map each kind of thing to its names, and each name to a list of facts about it."""
    names, signatures = _python()
    return {
        "names": names,
        "signatures": signatures,
        "routes": dict(sorted(_routes(get_resolver().url_patterns))),
        "commands": dict(_commands()),
        "settings": dict(_settings()),
        "entry_points": dict(_entry_points(root)),
    }


def _python():
    modules = [*PUBLIC_PACKAGES, *PUBLIC_HELPERS]
    for package in map(import_module, PUBLIC_PACKAGES):
        modules += [found.name for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
    names, signatures = {}, {}
    for module in map(import_module, sorted(modules)):
        exported = {name: getattr(module, name) for name in _exported(module)}
        names[module.__name__] = sorted(exported)
        for name, value in exported.items():
            # What a package passes on is described once, under the path that people import.
            if not module.__name__.startswith("astrabox.seams.channel."):
                _describe(f"{module.__name__}.{name}", value, names, signatures)
    return names, signatures


def _exported(module):
    """List `__all__`, or else the names without an underscore that the module's own source defines."""
    defined = re.findall(
        r"(?m)^(?:(?:async def|def|class) (\w+)|(\w+)(?::.*)? = )", inspect.getsource(module)
    )
    own = [one or other for one, other in defined]
    return getattr(module, "__all__", [name for name in own if len(name) > 1 and name[0] != "_"])


def _describe(path, value, names, signatures):
    if get_origin(value) is Literal:
        names[path] = list(get_args(value))
    elif isinstance(value, int | str):
        names[path] = [f"= {value!r}"]
    elif inspect.isclass(value) and value.__module__.startswith("astrabox."):
        members = {name: getattr(value, name) for name in _members(value) if hasattr(value, name)}
        bases = [base.__name__ for base in value.__mro__[1:-1] if base.__module__ not in ("abc", "typing")]
        names[path] = [*(f"extends {base}" for base in bases), *_members(value)]
        names[path] += [f"{name} is required" for name in sorted(getattr(value, "__abstractmethods__", ()))]
        if is_pydantic_dataclass(value):
            signatures[path] = _fields_as_signature(value)
        elif inspect.isfunction(value.__init__) and Protocol not in value.__bases__:
            signatures[path] = _signature(value)
        for name, member in members.items():
            if inspect.isroutine(member) and not name.startswith("test_"):
                signatures[f"{path}.{name}"] = _signature(member)
    elif inspect.isfunction(value):
        signatures[path] = _signature(value)


def _members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("astrabox.")]
    fields = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    return sorted({name for base in ours for name in [*vars(base), *fields] if name[0] != "_"})


def _signature(function):
    """List how it is called, then each parameter: its position if it has one, name and default."""
    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    facts = ["async" if is_async else "sync"]
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    for position, parameter in enumerate(parameters):
        prefix = {parameter.KEYWORD_ONLY: "", parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}
        facts.append(
            prefix.get(parameter.kind, f"{position}:") + parameter.name + _default(parameter.default)
        )
    return facts


def _fields_as_signature(cls):
    """Describe a pydantic dataclass by its fields, since its own signature changes when it is first used."""
    facts = ["sync"]
    for position, field in enumerate(dataclasses.fields(cls)):
        prefix = "" if field.kw_only else f"{position}:"
        info = cls.__pydantic_fields__[field.name]
        facts.append(prefix + field.name + ("" if info.is_required() else _default(info.default)))
    return facts


def _default(value):
    if value is inspect.Parameter.empty:
        return ""
    is_plain = isinstance(value, int | float | str | bytes | tuple | None)
    return f"={value!r}" if is_plain else "=..."


def _routes(patterns, prefix="/"):
    """Yield each address with its methods, where the view declares them. `{}` is a variable part."""
    for entry in patterns:
        text = re.sub(r"\(\?P<\w+>(?:[^()]|\([^()]*\))*\)|<[\w:]+>", "{}", str(entry.pattern))
        address = prefix + re.sub(r"^\^|\$$|\\Z$|\\", "", text)
        if isinstance(entry, URLResolver):
            yield from _routes(entry.url_patterns, address)
        elif not _is_djangos(entry):
            yield address, _methods(entry.callback)


def _is_djangos(entry):
    """Whether it is one of the pages that Django's admin adds under every model's list."""
    is_stock = entry.name is None or entry.name.endswith(("_add", "_change", "_delete", "_history"))
    return is_stock and hasattr(entry.callback, "model_admin")


def _methods(view):
    cls = getattr(view, "cls", None) or getattr(view, "view_class", None)
    declared = getattr(cls, "http_method_names", ())
    actions = getattr(view, "actions", None) or [method for method in declared if hasattr(cls, method)]
    return sorted(
        method.upper() for method in actions if method in declared and method not in ("head", "options")
    )


def _commands():
    djangos = {action.dest for action in BaseCommand().create_parser("astrabox", "")._actions}
    for name, app in sorted(get_commands().items()):
        if app in APPS:
            actions = load_command_class(app, name).create_parser("astrabox", name)._actions
            yield name, list(_arguments([action for action in actions if action.dest not in djangos]))


def _arguments(actions):
    positionals = [action for action in actions if not action.option_strings]
    for action in actions:
        for flag in action.option_strings or [f"argument {positionals.index(action) + 1}"]:
            yield flag if action.nargs == 0 else f"{flag} VALUE"
            yield from (f"{flag} {choice}" for choice in action.choices or ())
            if action.required:
                yield f"{flag} is required"


def _settings():
    from astrabox import environment, plugins

    yield "environment", sorted(f"ASTRABOX_{name}" for name in environment._known)
    for name, provider in sorted(plugins.channels.installed.items()):
        form = provider.describe()
        yield f"channel:{name}", [field.key for field in (*form.config_fields, *form.credential_fields)]


def _entry_points(root):
    """Yield the groups that are read, and the names in each. A target that cannot be imported raises."""
    from astrabox import plugins

    yield "groups", [f"astrabox.providers.{registry.kind}" for registry in plugins.REGISTRIES]
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    for group, points in {"console_scripts": project["scripts"], **project["entry-points"]}.items():
        yield group, [name for name, target in points.items() if pkgutil.resolve_name(target)]


def _as_json(kinds):
    """Write JSON with one line for each name."""
    blocks = (
        f'"{kind}": {{\n'
        + ",\n".join(f"  {json.dumps(n)}: {json.dumps(f)}" for n, f in names.items())
        + "\n}"
        for kind, names in kinds.items()
    )
    return "{\n" + ",\n".join(blocks) + "\n}"


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    print(_as_json(surface(Path.cwd())))
