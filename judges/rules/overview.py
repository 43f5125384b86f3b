"""Each value of a Deployment's rules, with the tier that set it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from astrabox.common import values
from astrabox.common.redaction import describe_error
from astrabox.seams.chat_policy import ChatRule
from astrabox.work import aio
from deployments.access import HELP_FIELDS, JUDGED_POLICIES, fold
from deployments.bindings import trusted_binding
from deployments.frame import ENGINE_TIER, data_tiers, frame_for, role_of
from deployments.models import AccessMode, Deployment, Policy

_UNPROMPTED = (Policy.ALL, Policy.DIGEST, *JUDGED_POLICIES)
_DIAGNOSIS_SECONDS = 5


@dataclass(frozen=True)
class Setting:
    value: Any
    tier: str


@dataclass(frozen=True)
class ChatOverview:
    chat: str
    served: bool
    settings: dict[str, Setting]


@dataclass(frozen=True)
class Overview:
    id: str
    name: str
    enabled: bool
    access_mode: str
    chat_policy: str
    """Its code may override any of this, which only explain can show."""
    allowed_senders: list[str]
    owners: list[str]
    blocked: list[str]
    chats: list[ChatOverview]
    warning: str


def overview_of(deployment: Deployment) -> Overview:
    """List each chat's settings.

    This asks the platform what the bot hears, if a group's policy depends on that.
    """
    rules = deployment.rules
    groups = [*(_chat(deployment, chat, chat) for chat in rules.chats), _chat(deployment, "", "other groups")]
    return Overview(
        id=str(deployment.pk),
        name=deployment.name,
        enabled=deployment.enabled,
        access_mode=deployment.access_mode,
        chat_policy=deployment.chat_policy,
        allowed_senders=deployment.allowed_participants,
        owners=sorted(rules.owners),
        blocked=sorted(rules.blocked),
        chats=[_chat(deployment, "", "direct messages", direct=True), *groups],
        warning=_mentions_only_warning(deployment, groups),
    )


def _mentions_only_warning(deployment: Deployment, groups: list[ChatOverview]) -> str:
    listening = [each.chat for each in groups if each.served and each.settings["engage"].value in _UNPROMPTED]
    if not listening or not deployment.enabled:
        return ""
    try:
        asking = deployment.provider.diagnose(binding=trusted_binding(deployment))
        advice = aio.run(asking, timeout=_DIAGNOSIS_SECONDS).hears_only_mentions
    except Exception as error:
        return f"The platform could not be asked what the bot hears. {describe_error(error)}"
    return f"The policy needs every message in {', '.join(listening)}. {advice}" if advice else ""


def _chat(deployment: Deployment, chat: str, label: str, *, direct: bool = False) -> ChatOverview:
    settings = dict(_settings(data_tiers(deployment, chat, direct=direct)))
    if deployment.access_mode == AccessMode.OPEN:
        settings["members"] = Setting("everyone", "access_mode")
    return ChatOverview(label, frame_for(deployment, chat, "", direct=direct).served, settings)


def _settings(tiers: list[tuple[str, ChatRule]]) -> Iterator[tuple[str, Setting]]:
    rule, origins = fold(tiers)
    found = {
        "role": role_of(rule),
        "members": rule.members,
        "engage": rule.engage,
        "response_instruction": rule.response_instruction if rule.engage in JUDGED_POLICIES else None,
        "agent": rule.agent,
        "limit.turnsPerHour": rule.limit and rule.limit.turns_per_hour,
        "pins": rule.pins,
        **{name: getattr(rule, name) for name in HELP_FIELDS},
    }
    for name, value in found.items():
        if value is not None:
            yield name, Setting(value, origins.get(name.partition(".")[0], ENGINE_TIER))
    # The block replaces whole, so the keys that it leaves out are the engine's and no lower tier's.
    written = values.dump(dict(tiers)[origins["context"]].context)
    for key, value in values.dump(rule.context).items():
        yield f"context.{key}", Setting(value, origins["context"] if key in written else ENGINE_TIER)
