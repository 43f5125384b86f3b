"""Routing an inbound: a recall, a reaction, a link, a repeat of a known `dedup_key`, or a new message."""

import logging
from functools import partial

from django.utils import timezone

from astrabox.common.redaction import redact
from astrabox.db import batches
from astrabox.seams.channel import ChannelInbound, ChannelIngressReceipt, ChannelReaction
from channels_app.ingress import edits, queries, record, redelivery, rooms
from channels_app.ingress.clean import clean
from deployments.models import Deployment
from inbox.feedback import votes
from inbox.locks import team_lock
from inbox.messages import chats, events
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Message

logger = logging.getLogger(__name__)


def ingest(deployment: Deployment, inbound: ChannelInbound) -> ChannelIngressReceipt:
    """Store an authenticated inbound. Once this returns, the platform may be acknowledged."""
    agent, store = deployment.agent, partial(receive, deployment, clean(inbound))
    return batches.run(agent.team_key, partial(team_lock, agent), store, repeatable=True)


def receive(deployment: Deployment, inbound: ChannelInbound) -> ChannelIngressReceipt:
    """Store an inbound as `ingest` does, for a caller that has cleaned it and holds the Team's lock."""
    if inbound.recall:
        for key in inbound.recall.also:
            events.recall(deployment, key)
        if votes.take_back(deployment, inbound.recall.message_id):
            return ChannelIngressReceipt("recalled")
        recalled = events.recall(deployment, inbound.recall.message_id)
        return ChannelIngressReceipt("recalled", recalled.pk if recalled else None)
    if inbound.reaction:
        return _receive_reaction(deployment, inbound, inbound.reaction)
    if inbound.alias_link:
        chats.link_alias(
            deployment, existing=inbound.alias_link.existing_alias, new=inbound.alias_link.new_alias
        )
        return ChannelIngressReceipt("linked")
    if inbound.room_move:
        rooms.follow_move(deployment, inbound.room_move)
        return ChannelIngressReceipt("linked")
    return _receive_message(deployment, inbound)


def _receive_reaction(
    deployment: Deployment, inbound: ChannelInbound, reaction: ChannelReaction
) -> ChannelIngressReceipt:
    if inbound.sender and inbound.sender.is_bot:
        return ChannelIngressReceipt("ignored", reason="Bots do not vote.")
    why_not = votes.react(deployment, inbound.participant or "", reaction)
    return ChannelIngressReceipt("ignored" if why_not else "accepted", reason=why_not)


def _receive_message(deployment: Deployment, inbound: ChannelInbound) -> ChannelIngressReceipt:
    known = queries.message_by_key(deployment, inbound.dedup_key).first()
    if inbound.ignore_reason:
        return _ignore(deployment, inbound, known)
    if known and known.recalled_at:
        return ChannelIngressReceipt("duplicate" if known.facts_data else "recalled", known.pk)
    if inbound.edited and known and known.facts_data:
        return _edit(deployment, known, inbound)
    if inbound.edited and not edits.is_new_question(inbound):
        return _ignore_edit(deployment, inbound)
    if known and known.facts_data:
        return redelivery.receive_copy(deployment, known, inbound)
    if known:  # Only an ignored event has had this key, and it recorded no content.
        known.delete()
    message = Message(
        deployment=deployment, dedup_key=inbound.dedup_key or "", participant=inbound.participant or ""
    )
    if inbound.signal == "authorization":
        redelivery.await_observation(deployment, message, inbound)
    else:
        record.record(deployment, message, inbound)
    logger.debug("Stored message %s: %s.", message.pk, message.reason_code)
    return ChannelIngressReceipt("accepted", message.pk)


def _edit(deployment: Deployment, message: Message, inbound: ChannelInbound) -> ChannelIngressReceipt:
    if not edits.adds_mention(message, inbound):
        return _ignore_edit(deployment, inbound)
    edits.promote(deployment, message, inbound)
    return ChannelIngressReceipt("accepted", message.pk)


def _ignore_edit(deployment: Deployment, inbound: ChannelInbound) -> ChannelIngressReceipt:
    """Record the edit under a key of its own, so that it is not taken for its message."""
    ignored = clean(ChannelInbound(participant=inbound.participant, ignore_reason=edits.UNUSED))
    return _ignore(deployment, ignored, None)


def _ignore(deployment: Deployment, inbound: ChannelInbound, known: Message | None) -> ChannelIngressReceipt:
    why = redact(inbound.ignore_reason or "")[:300]
    message = known or Message.objects.create(
        deployment=deployment,
        dedup_key=inbound.dedup_key or "",
        participant=inbound.participant or "",
        decided_at=timezone.now(),
        **Message.ending(Outcome.REFUSED, Reason.IGNORED_EVENT, why),
    )
    return ChannelIngressReceipt("ignored", message.pk, why)
