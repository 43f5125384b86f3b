"""Calling a chat policy's methods, and checking what they return."""

import asyncio
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from django.core.cache import cache

from astrabox import plugins
from astrabox.common import values
from astrabox.common.redaction import ExplainedError
from astrabox.db.locks import release_connection
from astrabox.seams.channel import ChannelRoom, MemberStatus
from astrabox.seams.chat_policy import (
    ChatRule,
    ChatSignals,
    EngagementDecision,
    EngagementSignals,
    OnBehalf,
    Sender,
    SenderSignals,
    Surface,
    Tier,
)
from deployments.bindings import trusted_binding
from deployments.models import Agent
from judges.decision import allowances
from judges.decision.case import Case

_STATUS_SECONDS = 300


def chat_signals(case: Case, rule: ChatRule) -> ChatSignals:
    facts, deployment = case.facts, case.deployment
    chat_id = (facts.room and facts.room.platform_id) or facts.chat
    return ChatSignals(
        surface=Surface(deployment.provider_name, chat_id, facts.bot_id or str(deployment.pk)),
        bot=deployment.agent.name,
        roster=_roster(case),
        scope="dm" if facts.direct else "group",
        chat=facts.chat,
        chat_title=facts.room.title if facts.room else None,
        rule=rule,
    )


def sender_signals(case: Case, rule: ChatRule, tier: Tier) -> SenderSignals:
    sender = case.facts.sender
    return SenderSignals(
        **vars(chat_signals(case, rule)),
        sender=Sender(case.participant or None, sender.username, sender.name, sender.on_behalf_of_chat),
        tier=tier,
        member_status=partial(member_status, case),
    )


def engagement_signals(case: Case, rule: ChatRule, tier: Tier) -> EngagementSignals:
    facts = case.facts
    replied_at = case.lookups.owner_replied_at() if facts.on_behalf else None
    return EngagementSignals(
        **vars(sender_signals(case, rule, tier)),
        addressed=facts.addressed,
        text=case.text or None,
        automatic_forward=facts.automatic_forward,
        sender_chat=facts.sender_chat,
        media=facts.media,
        reply_to_media=facts.reply_to_media,
        thread_root=facts.thread_root,
        message_id=facts.message_id,
        on_behalf=facts.on_behalf
        and OnBehalf(facts.on_behalf, int(replied_at.timestamp() * 1000) if replied_at else None),
    )


def _roster(case: Case) -> tuple[str, ...]:
    agent = case.deployment.agent
    if agent.team_id is None:
        return (agent.name,)
    present = {"deployments__scene": case.deployment.scene, "deployments__enabled": True}
    mates = Agent.objects.filter(team=agent.team_id, archived=False, **present).order_by("created_at")
    return tuple(dict.fromkeys(mates.values_list("name", flat=True))) or (agent.name,)


async def member_status(case: Case) -> MemberStatus | None:
    deployment = case.deployment
    key = f"member-status:{deployment.pk}:{allowances.key_for(case.facts.chat, case.participant)}"
    if (known := cache.get(key)) is None:
        room = case.facts.room or ChannelRoom(case.facts.chat)
        status = await deployment.provider.member_status(
            binding=trusted_binding(deployment), room=room, participant=case.participant
        )
        cache.set(key, known := (status,), _STATUS_SECONDS)
    return known[0]


async def ask_chat(case: Case, signals: ChatSignals) -> dict[str, Any]:
    answer = await _call(case, "chat", signals)
    if answer is None or answer is False:
        return {"chat_refused": answer is False}
    return {"chat_rule": values.load(ChatRule, answer)}


async def ask_sender(case: Case, signals: SenderSignals) -> dict[str, Any]:
    answer = await _call(case, "sender", signals)
    if answer not in (None, "owner", "member", "stranger", "blocked"):
        raise ExplainedError("sender() must return owner, member, stranger, blocked or None.")
    return {"tier": answer}


async def ask_engage(case: Case, signals: EngagementSignals) -> dict[str, Any]:
    answer = await _call(case, "engage", signals)
    if isinstance(answer, bool):
        answer = EngagementDecision(engage=answer)
    return {"engagement": None if answer is None else values.load(EngagementDecision, answer)}


async def _call(case: Case, method: str, signals: ChatSignals) -> Any:
    policy = plugins.chat_policies.installed.get(case.frame.chat_policy)
    if policy is None:
        raise ExplainedError(f"The chat policy {case.frame.chat_policy!r} is not installed.")
    function = getattr(policy, method)
    # Other seams pass keywords, so `engage(self, *, signals)` works as well as `engage(self, s)`.
    parameter = next(iter(inspect.signature(function).parameters.values()))
    by_name = parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
    name = parameter.name if parameter.kind is parameter.KEYWORD_ONLY else "signals"
    call = partial(function, **{name: signals}) if by_name else partial(function, signals)
    return await (call() if inspect.iscoroutinefunction(function) else asyncio.to_thread(_blocking, call))


def _blocking(call: Callable[[], Any]) -> Any:
    try:
        return call()
    finally:
        release_connection()
