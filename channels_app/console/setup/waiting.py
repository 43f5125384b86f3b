"""The chats and people that wrote to a Deployment and were turned away, and letting them in."""

from dataclasses import dataclass
from typing import Any, Literal

from django.contrib.auth.models import User

from astrabox.common.utils.errors import APIError
from channels_app.console.setup.rules import RuleKey, save_access
from deployments import actions
from deployments.access import fold
from deployments.frame import data_tiers, frame_for, tier_of
from deployments.models import DEFAULT_ROLE, Deployment
from inbox.messages.reasons import Reason
from inbox.models import Message

_REASONS = (Reason.CHAT_NOT_SERVED, Reason.STRANGER, Reason.SENDER_NOT_ALLOWED)
_MESSAGES_SEARCHED = 20_000
_REFUSALS_READ = 500
_SHOWN = 50

Obstacle = Literal["sender_not_allowed", "chat_not_served", "stranger"]


@dataclass
class Waiting:
    """A chat or a person, with their latest message."""

    obstacle: Obstacle
    message: Message
    count: int = 0

    @property
    def sender(self) -> str:
        sender = self.message.facts.sender
        return sender.name or sender.username or self.message.participant

    @property
    def chat(self) -> str:
        facts = self.message.facts
        return "a direct message" if facts.direct else (facts.room and facts.room.title) or facts.chat


def waiting_at(deployment: Deployment) -> list[Waiting]:
    """List the chats and people that were turned away, newest first, without those let in since."""
    ids = deployment.messages.order_by("-id").values_list("pk", flat=True)
    oldest = next(iter(ids[_MESSAGES_SEARCHED : _MESSAGES_SEARCHED + 1]), 0)
    refused = deployment.messages.filter(pk__gt=oldest, reason_code__in=_REASONS).order_by("-id")
    found: dict[tuple[str, ...], Waiting] = {}
    for message in refused.only("deployment", "participant", "facts_data", "received_at")[:_REFUSALS_READ]:
        if obstacle := _obstacle(deployment, message):
            chat = "" if obstacle == "sender_not_allowed" else message.facts.chat
            sender = "" if obstacle == "chat_not_served" else message.participant
            found.setdefault((obstacle, chat, sender), Waiting(obstacle, message)).count += 1
    return list(found.values())[:_SHOWN]


def _obstacle(deployment: Deployment, message: Message) -> Obstacle | None:
    """Return what in the current rules would refuse the message, if one click can change it."""
    facts, sender = message.facts, message.participant
    frame = frame_for(deployment, facts.chat, sender, direct=facts.direct)
    if frame.standing == "blocked":
        return None
    if not frame.allowed:
        return "sender_not_allowed" if sender else None
    if not frame.served:
        return "chat_not_served"
    return "stranger" if sender and tier_of(frame, frame.rule, sender) == "stranger" else None


def allow(deployment: Deployment, message: Message, *, actor: User) -> None:
    """Change the rules to let messages like this one in. The message itself is not run."""
    match _obstacle(deployment, message):
        case "sender_not_allowed":
            senders = [*deployment.allowed_participants, message.participant]
            actions.save_deployment(deployment, {"allowed_participants": senders}, actor=actor)
        case "chat_not_served":
            _extend_rule(deployment, message, _serving(deployment, message), actor)
        case "stranger":
            _extend_rule(deployment, message, {"members": _members_with_sender(deployment, message)}, actor)


def make_owner(deployment: Deployment, message: Message, *, actor: User) -> None:
    if message.participant not in deployment.rules.owners:
        owners = [*deployment.access.get("owners", []), message.participant]
        save_access(deployment, deployment.access | {"owners": owners}, actor=actor)


def _serving(deployment: Deployment, message: Message) -> dict[str, Any]:
    rule, origins = fold(data_tiers(deployment, message.facts.chat, direct=False))
    members = {"members": "everyone"} if origins["members"] == "engine default" else {}
    return {"role": rule.role or DEFAULT_ROLE, **members}


def _members_with_sender(deployment: Deployment, message: Message) -> list[str]:
    facts = message.facts
    members = fold(data_tiers(deployment, facts.chat, direct=facts.direct))[0].members
    if members == "admins":
        problem = "This chat admits only its admins. Make them an admin there, or change the chat's rule."
        raise APIError("CONFLICT", problem, 409)
    return [*(members or ()), message.participant]


def _extend_rule(deployment: Deployment, message: Message, additions: dict[str, Any], actor: User) -> None:
    key = RuleKey("dm") if message.facts.direct else RuleKey("chats", message.facts.chat)
    save_access(deployment, key.replaced_in(deployment, key.written_in(deployment) | additions), actor=actor)
