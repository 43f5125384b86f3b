"""A Deployment's access rules, and how their tiers fold. See docs/engagement.md."""

import dataclasses
import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from astrabox.common.payloads import problems_by_path
from astrabox.seams.chat_policy import ChatRule, ContextRule

JUDGED_POLICIES = ("participated", "proactive")
POLICY_ALIASES = {"always": "all", "addressed": "mentions"}
RULE_FIELDS = tuple(field.name for field in dataclasses.fields(ChatRule))
HELP_FIELDS = ("wait_for_people_seconds", "require_sources", "review_unprompted", "helpers")
"""The keys of a rule that a Deployment also has as fields of the same name. See docs/help-channel.md."""

DEFAULT_CONTEXT = ContextRule(thread=10, peers=True, from_="members")

_KEYS = (*RULE_FIELDS, "default", "dm", "chats", "owners", "blocked", "thread", "peers", "turnsPerHour")
_BELONGS_IN_A_RULE = "it belongs in a rule: under default, dm or chats.<chat>"
_WHERE_KEYS_BELONG = {
    "engagement": "it is retired; use a rule's engage, or engage() in a chat policy",
    "engaged": "it is retired; use a rule's agent and context",
    "attention_policy": "in a rule it is called engage",
    "turnsPerHour": "it belongs under a rule's limit",
    "limit.turnsPerHour": "write turnsPerHour on a line of its own, under limit",
    **dict.fromkeys(("roles", "contexts"), "it belongs at the top of the file, beside bots"),
    **dict.fromkeys(("thread", "peers", "from"), "it belongs under a rule's context"),
    **dict.fromkeys(("owners", "blocked", "chats", "dm", "default"), "it belongs directly under the bot"),
    **dict.fromkeys(RULE_FIELDS, _BELONGS_IN_A_RULE),
}
# Pydantic reports each branch of a union separately.
_UNION_MESSAGES = {
    "members": "must be everyone, admins or a list of sender IDs written as text",
    "thread": "must be a number of rows, 0 or more, or false",
}
_UNION_BRANCH = re.compile(r"(.*\.(?:members|context\.thread))\.(?:literal\[|tuple\[|constrained-int|bool).*")
_PYTHON_KINDS = {
    "dictionary": "must be a mapping of keys to values",
    "frozenset": "must be a list",
    "valid tuple": "must be a list",
}


class Access(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    default: ChatRule | None = None
    dm: ChatRule | None = None
    chats: dict[str, ChatRule] = {}
    owners: frozenset[str] = frozenset()
    blocked: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, value: Any) -> "Access":
        return cls.model_validate(value)

    def tiers_for(self, chat: str, *, direct: bool) -> list[tuple[str, ChatRule]]:
        """The rules that apply to a chat, lowest first, each with its path."""
        own = ("dm", self.dm) if direct else (f"chats.{chat}", self.chats.get(chat))
        return [(path, rule) for path, rule in (("default", self.default), own) if rule]

    def tiers(self) -> Iterator[tuple[tuple[str, ...], ChatRule]]:
        """Every rule, with the keys that lead to it."""
        for name in ("default", "dm"):
            if rule := getattr(self, name):
                yield (name,), rule
        for chat, rule in self.chats.items():
            yield ("chats", chat), rule


def canonical_policy(name: str) -> str:
    return POLICY_ALIASES.get(name, name)


def fold(tiers: Sequence[tuple[str, ChatRule]]) -> tuple[ChatRule, dict[str, str]]:
    """Merge the tiers into one rule, and say which tier set each field. The last tier to set one wins."""
    values: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for origin, rule in tiers:
        for name in RULE_FIELDS:
            if (value := getattr(rule, name)) is not None:
                values[name], origins[name] = value, origin
    values["engage"] = canonical_policy(values["engage"])
    values["context"] = overlay(DEFAULT_CONTEXT, values.get("context"))
    return ChatRule(**values), origins


def overlay(base: ContextRule, changes: ContextRule | None) -> ContextRule:
    if changes is None or changes == base:
        return base
    return dataclasses.replace(
        base, **{key: value for key, value in vars(changes).items() if value is not None}
    )


def shape_problems(value: Any) -> dict[str, list[str]]:
    """List what is wrong with `value` as access rules, by path. For a misplaced key, say where it belongs."""
    try:
        Access.parse(value)
    except ValidationError as error:
        return dict(_reword(path, found) for path, found in problems_by_path(error).items())
    return {}


def unknown_key(key: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(key, list(known), 1)
    return f"unknown key; did you mean {close[0]}?" if close else "unknown key"


def _reword(path: str, found: list[str]) -> tuple[str, list[str]]:
    if found[0].startswith(("Extra inputs", "Unexpected keyword")):
        longest_first = sorted(_WHERE_KEYS_BELONG, key=len, reverse=True)
        if key := next((key for key in longest_first if f".{path}".endswith(f".{key}")), None):
            return path, [f"unknown key here: {_WHERE_KEYS_BELONG[key]}"]
        return path, [unknown_key(path.rpartition(".")[2], _KEYS)]
    if branch := _UNION_BRANCH.fullmatch(path):
        return branch[1], [_UNION_MESSAGES[branch[1].rpartition(".")[2]]]
    return path, list(map(_in_plain_words, found))


def _in_plain_words(problem: str) -> str:
    return next((plain for kind, plain in _PYTHON_KINDS.items() if kind in problem), problem)
