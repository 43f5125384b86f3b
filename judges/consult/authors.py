"""Finding the tier of a quoted message's author, by the steps that a received message goes through."""

import dataclasses
from contextlib import suppress
from typing import Any

from django.dispatch import receiver

from astrabox.seams.channel import ChannelCopy, ChannelSender
from astrabox.work.leases import Leased
from deployments import cache
from deployments.frame import frame_for
from deployments.models import Deployment
from inbox.models import Message
from inbox.signals import tier_wanted
from inbox.turns.usage import Usage
from judges.consult.consulting import consult
from judges.decision.case import Case, Decided, Decision, Deliberation, Findings, Need
from judges.decision.lookups import case_of
from judges.decision.steps import hearing

_STEPS = (hearing.allowed_sender, hearing.served_chat, hearing.sender_tier)


def tier_by_rules(deployment: Deployment, message: Message, copy: ChannelCopy) -> str:
    """Find the tier of the copy's author in this chat. Empty if a policy or the platform must be asked."""
    return "member" if copy.is_own else _tier(_hear(_case(deployment, message, copy)))


@receiver(tier_wanted)
def tier_in_full(deployment: Deployment, message: Message, copy: ChannelCopy, lease: Leased, **_: Any) -> str:
    """Like `tier_by_rules`, but it asks the chat policy and the platform where it has to."""
    if copy.is_own:
        return "member"
    case = _case(deployment, message, copy)
    while (decision := _hear(case)).need:
        findings = consult(cache.current(), case, decision, Usage(), lease.wait_for)
        case = dataclasses.replace(case, findings=findings)
    return _tier(decision)


def _case(deployment: Deployment, message: Message, copy: ChannelCopy) -> Case:
    """Build the case of the copy, as if its author had sent it to this chat."""
    quoting, author = case_of(deployment, message), copy.participant or ""
    facts, found = quoting.facts, quoting.findings
    return dataclasses.replace(
        quoting,
        participant=author,
        facts=dataclasses.replace(facts, sender=ChannelSender(copy.sender_name), on_behalf=None),
        frame=frame_for(deployment, facts.chat, author, direct=facts.direct),
        findings=Findings(asked=(Need.CHAT,) if Need.CHAT in found.asked else (), chat_rule=found.chat_rule),
    )


def _hear(case: Case) -> Decision:
    deliberation = Deliberation(case, Decision(rule=case.frame.rule))
    with suppress(Decided):
        for step in _STEPS:
            step(deliberation)
    return deliberation.decision


def _tier(decision: Decision) -> str:
    return (decision.tier or "") if decision.keeps_text else "blocked"
