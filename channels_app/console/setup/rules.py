"""Reading and replacing one rule within a Deployment's `access`."""

from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.utils.http import urlencode

from astrabox.seams.chat_policy import ChatRule
from deployments import actions
from deployments.access import canonical_policy
from deployments.models import Deployment, Policy
from inbox.models import Channel

TIER_TITLES = {"default": "Every chat", "dm": "Direct messages"}
_MEMBERS = {"everyone": "Everyone", "admins": "The chat's admins", (): "Owners only"}


@dataclass(frozen=True)
class RuleKey:
    tier: str
    """`default`, `dm` or `chats`."""
    chat: str = ""

    @property
    def path(self) -> str:
        return f"chats.{self.chat}" if self.tier == "chats" else self.tier

    @property
    def query(self) -> str:
        return urlencode({"chat": self.chat} if self.tier == "chats" else {"tier": self.tier})

    def rule_in(self, deployment: Deployment) -> ChatRule | None:
        rules = deployment.rules
        return rules.chats.get(self.chat) if self.tier == "chats" else getattr(rules, self.tier)

    def written_in(self, deployment: Deployment) -> dict[str, Any]:
        written = deployment.access.get(self.tier) or {}
        return written.get(self.chat, {}) if self.tier == "chats" else written

    def replaced_in(self, deployment: Deployment, rule: dict[str, Any] | None) -> dict[str, Any]:
        """The Deployment's `access` with `rule` at this key. None removes it."""
        if self.tier != "chats":
            return _with(deployment.access, self.tier, rule)
        return _with(
            deployment.access, "chats", _with(deployment.access.get("chats", {}), self.chat, rule) or None
        )


def _with(mapping: dict[str, Any], key: str, value: Any) -> dict[str, Any]:
    return {name: each for name, each in (mapping | {key: value}).items() if each is not None}


def save_access(deployment: Deployment, access: dict[str, Any], *, actor: User) -> Deployment:
    """Save the access rules and keep the access mode.

    Otherwise a first rule would turn on `rules` and shut everyone out.
    """
    changes = {"access": access, "access_mode": deployment.access_mode}
    return actions.save_deployment(deployment, changes, actor=actor)


@dataclass(frozen=True)
class RuleRow:
    key: RuleKey
    title: str
    rule: ChatRule

    @property
    def members(self) -> str:
        members = self.rule.members
        return "" if members is None else _MEMBERS.get(members) or f"{len(members)} listed"

    @property
    def policy(self) -> str:
        return Policy(canonical_policy(self.rule.engage)).label if self.rule.engage else ""


def rule_rows(deployment: Deployment) -> list[RuleRow]:
    chats = deployment.rules.chats
    known = Channel.objects.filter(key__in=chats, conversations__deployment=deployment).exclude(title="")
    titles = dict(known.values_list("key", "title").distinct())
    keys = {RuleKey(tier): title for tier, title in TIER_TITLES.items()}
    keys |= {RuleKey("chats", chat): titles.get(chat, chat) for chat in sorted(chats)}
    return [RuleRow(key, title, key.rule_in(deployment) or ChatRule()) for key, title in keys.items()]
