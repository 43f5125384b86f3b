"""Importing and exporting the file's three sections."""

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from django.contrib.auth.models import User
from django.db import transaction

from astrabox.common import values
from astrabox.common.payloads import invalid
from astrabox.common.utils.errors import APIError
from deployments import actions
from deployments.access import RULE_FIELDS, Access, shape_problems, unknown_key
from deployments.models import Deployment, FeatureContext, Role

_FIELDS = {
    Role: ("instructions", "tools", "approve", "contexts", "channels"),
    FeatureContext: ("instructions", "tools", "when", "keep"),
}
_KINDS = {str: "text", list: "a list", int: "a whole number"}
_EMPTY = "is empty; write [] for none, or leave the key out for {}"
_WHERE_KEYS_BELONG = {
    "engagement": "it is retired; use engage in a rule under bots.<name>, or engage() in a chat policy",
    "engaged": "it is retired; use agent and context in a rule under bots.<name>",
    **dict.fromkeys(Access.model_fields, "it belongs under bots.<name>"),
    **dict.fromkeys(RULE_FIELDS, "it belongs in a rule: under bots.<name>.default, dm or chats.<chat>"),
}

Result = Literal["created", "changed", "unchanged"]


@dataclass(frozen=True)
class Change:
    path: str
    result: Result
    note: str = ""


def export_access() -> dict[str, Any]:
    return {
        "bots": dict(Deployment.objects.order_by("name").values_list("name", "access")),
        "roles": {role.name: _exported(role) for role in Role.objects.order_by("name")},
        "contexts": {context.name: _exported(context) for context in FeatureContext.objects.order_by("name")},
    }


def import_access(document: Any, *, actor: User | None, dry_run: bool = False) -> list[Change]:
    """Replace each entry that the document names, and leave the others. One fault refuses it all."""
    changes: list[Change] = []
    problems: dict[str, list[str]] = {}
    with transaction.atomic():
        for path, save in _entries(_sections(document)):
            try:
                changes.append(Change(path, *save(actor)))
            except APIError as error:
                problems |= _under(path, error)
        if problems:
            raise invalid(problems)
        transaction.set_rollback(dry_run)
    return changes


def _sections(document: Any) -> Mapping[str, Any]:
    if not isinstance(document, dict):
        raise invalid({"": ["The file must be a mapping with the keys bots, roles or contexts."]})
    problems = {}
    for key, section in document.items():
        if key in _WHERE_KEYS_BELONG:
            problems[key] = [f"unknown key here: {_WHERE_KEYS_BELONG[key]}"]
        elif key not in _SAVERS:
            problems[key] = [unknown_key(key, _SAVERS)]
        elif not isinstance(section, dict | None):
            problems[key] = ["must be a mapping, with one entry for each name"]
    if problems:
        raise invalid(problems)
    return document


def _entries(sections: Mapping[str, Any]) -> Iterator[tuple[str, Callable[..., tuple[Result, str]]]]:
    for section, save in _SAVERS.items():
        for name, entry in (sections.get(section) or {}).items():
            yield f"{section}.{name}", partial(save, name, entry)


def _under(path: str, error: APIError) -> dict[str, list[str]]:
    found = error.fields or {"": [error.message]}
    return {
        f"{path}.{field.removeprefix('access.')}".rstrip("."): problems for field, problems in found.items()
    }


def _given(entry: Any, known: Container[str]) -> dict[str, Any]:
    """Return the entry without its known keys that are empty, as when their lines are commented out."""
    if not isinstance(entry, dict | None):
        raise invalid({"": ["must be a mapping of keys to values"]})
    return {key: value for key, value in (entry or {}).items() if value is not None or key not in known}


def _save_bot(name: str, entry: Any, actor: User | None) -> tuple[Result, str]:
    deployment = Deployment.objects.filter(name=name).first()
    if deployment is None:
        names = ", ".join(Deployment.objects.order_by("name").values_list("name", flat=True)) or "none"
        raise invalid({"": [f"no Deployment is named {name!r}. There are: {names}"]})
    access = _given(entry, Access.model_fields)
    if problems := shape_problems(access):
        raise invalid(problems)
    if values.same(values.dump(Access.parse(access)), values.dump(deployment.rules)):
        return "unchanged", ""
    _refuse_empty_members(access)
    saved = actions.save_deployment(deployment, {"access": access}, actor=actor)
    if saved.revision == deployment.revision:  # The file differs only in IDs that saving completes.
        return "unchanged", ""
    closed = saved.access_mode != deployment.access_mode
    return "changed", "From now on it serves only the chats and people that its rules name." if closed else ""


def _refuse_empty_members(access: dict[str, Any]) -> None:
    """Refuse a `members` key with nothing under it.

    Commenting out a rule's last member must not open the chat to the members of `default`.
    """
    if not access.get("default", {}).get("members"):
        return
    rules = {
        "dm": access.get("dm", {}),
        **{f"chats.{c}": rule for c, rule in access.get("chats", {}).items()},
    }
    if empty := [path for path, rule in rules.items() if rule.get("members", []) is None]:
        raise invalid({f"{path}.members": [_EMPTY.format("those of default")] for path in empty})


def _save_named(
    model: type[Role | FeatureContext], save: Callable[..., Any], name: str, entry: Any, actor: User | None
) -> tuple[Result, str]:
    usual = _defaults(model)
    given = _given(entry, usual)
    problems = {key: [unknown_key(key, usual)] for key in given if key not in usual}
    for key, default in usual.items():
        if type(given.get(key, default)) is not type(default):
            problems[key] = [f"must be {_KINDS[type(default)]}"]
    if model is Role and "tools" in (entry or {}).keys() - given.keys():
        problems["tools"] = [_EMPTY.format("all of the Agent's")]
    if problems:
        raise invalid(problems)
    stored = model.objects.filter(name=name).first()
    if stored and usual | _exported(stored) == usual | given:
        return "unchanged", ""
    save(stored, {"name": name, **usual, **given}, actor=actor)
    return "changed" if stored else "created", ""


def _defaults(model: type[Role | FeatureContext]) -> dict[str, Any]:
    blank = model()
    return {name: getattr(blank, name) for name in _FIELDS[model]}


def _exported(row: Role | FeatureContext) -> dict[str, Any]:
    usual = _defaults(type(row))
    return {name: getattr(row, name) for name in usual if getattr(row, name) != usual[name]}


# Each section may name entries of the ones before it.
_SAVERS: dict[str, Callable[..., tuple[Result, str]]] = {
    "contexts": partial(_save_named, FeatureContext, actions.save_feature_context),
    "roles": partial(_save_named, Role, actions.save_role),
    "bots": _save_bot,
}
