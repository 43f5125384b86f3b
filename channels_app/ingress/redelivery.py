"""Further signals under a known `dedup_key`: redeliveries, the other half of a split feed, and mentions."""

import dataclasses
import logging

from django.conf import settings
from django.utils import timezone

from astrabox.common import values
from astrabox.seams.channel import ChannelInbound, ChannelIngressReceipt
from astrabox.work.leases import after
from channels_app.ingress import clean, record
from deployments.frame import frame_for
from deployments.models import Deployment
from inbox.messages import chats
from inbox.messages.facts import Facts
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Message, Stage
from judges.decision import quotes
from judges.decision.apply import apply
from judges.decision.case import Findings, Need
from judges.decision.decide import decide
from judges.decision.lookups import case_of
from judges.tasks import decisions

logger = logging.getLogger(__name__)

_MISMATCH = "A signal with this key named a different sender or conversation, and was refused."


def await_observation(deployment: Deployment, message: Message, authorization: ChannelInbound) -> None:
    """Keep an authorization's route until the text that it authorizes arrives."""
    facts = clean.facts_of(authorization)
    message.facts_data, message.reply_context = values.dump(facts), authorization.reply_context
    message.private_reply_context = authorization.private_reply_context
    if frame_for(deployment, facts.chat, message.participant, direct=facts.direct).allowed:
        waiting = {"stage": Stage.OBSERVATION, "due_at": after(settings.OBSERVATION_WAIT_SECONDS)}
        fields = waiting | Message.ending(Outcome.PENDING, Reason.AWAITING_OBSERVATION)
    else:
        fields = {"decided_at": timezone.now()} | Message.ending(Outcome.REFUSED, Reason.SENDER_NOT_ALLOWED)
    for name, value in fields.items():
        setattr(message, name, value)
    message.save()
    if message.due_at:
        decisions.nudge(message.pk, message.due_at)


def receive_copy(deployment: Deployment, message: Message, inbound: ChannelInbound) -> ChannelIngressReceipt:
    """Handle an inbound whose `dedup_key` is known.

    The first content is kept: a copy can only complete a message, or promote one that has not run.
    """
    known = message.facts
    if not _same_origin(message, known, inbound):
        return _refuse(message)
    if message.reason_code in (Reason.AWAITING_OBSERVATION, Reason.OBSERVATION_MISSING):
        if inbound.signal == "authorization":
            return ChannelIngressReceipt("duplicate", message.pk)
        record.record(deployment, message, inbound, authorized=known)
        return ChannelIngressReceipt("accepted", message.pk)
    promoted = _promoted_facts(deployment, message, known, inbound)
    if promoted is None:
        return ChannelIngressReceipt("duplicate", message.pk)
    decide_again(deployment, message, promoted, inbound)
    return ChannelIngressReceipt("accepted", message.pk)


def _same_origin(message: Message, known: Facts, inbound: ChannelInbound) -> bool:
    conversations = {known.reported_conversation, inbound.conversation_key} - {None}
    rooms = {room.id for room in (known.room, inbound.room) if room}
    return message.participant == (inbound.participant or "") and len(conversations) <= 1 and len(rooms) <= 1


def _refuse(message: Message) -> ChannelIngressReceipt:
    if ["copy", _MISMATCH] not in message.steps:
        message.write(steps=[*message.steps, ["copy", _MISMATCH]])
    logger.warning("Message %s: %s", message.pk, _MISMATCH)
    return ChannelIngressReceipt("ignored", message.pk, _MISMATCH)


def _promoted_facts(
    deployment: Deployment, message: Message, known: Facts, inbound: ChannelInbound
) -> Facts | None:
    if inbound.signal == "observation" or known.wait_expired or not has_not_run(message):
        return None
    copy = clean.facts_of(inbound)
    if inbound.reference and not known.addressed:
        copy = quotes.with_quote(copy, chats.resolve(deployment, inbound.reference))
    if known.observation or (copy.addressed and not known.addressed):
        return dataclasses.replace(known.addressed_as(copy), observation=False)
    return None


def has_not_run(message: Message) -> bool:
    undecided = message.outcome == Outcome.PENDING and (
        bool(message.stage) or message.reason_code == Reason.DIGEST
    )
    set_aside = message.outcome == Outcome.CONTEXT or message.reason_code in (
        Reason.AGENT_IGNORED,
        Reason.POLICY_FAILED,
    )
    kept = message.event is not None and not message.event.wiped_at
    return message.turn_id is None and kept and (undecided or set_aside)


def decide_again(deployment: Deployment, message: Message, facts: Facts, inbound: ChannelInbound) -> None:
    """Decide the message again with its new facts.

    `engage()` is asked anew, as its signals differ, and a judge call in progress loses its lease.
    """
    known = values.load(Findings, message.findings or {})
    asked = tuple(need for need in known.asked if need != Need.ENGAGE)
    routes = {name: getattr(inbound, name) for name in ("reply_context", "private_reply_context")}
    message.write(
        facts_data=values.dump(facts),
        findings=values.dump(dataclasses.replace(known, asked=asked, engagement=None)),
        **{name: route for name, route in routes.items() if route is not None},
    )
    apply(deployment, message, decide(case_of(deployment, message)))
