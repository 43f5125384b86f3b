"""Acting on an edit that adds a mention of the Agent. Any other edit changes nothing."""

import dataclasses

from django.conf import settings
from django.utils import timezone

from astrabox.seams.channel import ChannelInbound
from astrabox.work.leases import after
from channels_app.ingress import clean, redelivery
from deployments.models import Deployment
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Message

UNUSED = "An edit that adds no mention, or of a message that has run; the original text is kept."

_LEFT_UNANSWERED = (
    Reason.AGENT_SILENT,
    Reason.NOT_IN_KNOWLEDGE,
    Reason.DRAFT_DISMISSED,
    Reason.ANSWERED_BY_PERSON,
    Reason.STALE,
)


def is_new_question(inbound: ChannelInbound) -> bool:
    """Whether an edited message that we never received is answered.

    An old one may have had its mention all along, and platforms report reactions as edits too.
    """
    return clean.facts_of(inbound).mention and clean.sent_at(inbound) > after(-settings.MESSAGE_STALE_SECONDS)


def adds_mention(message: Message, inbound: ChannelInbound) -> bool:
    """Whether the edit is its sender's first call to the Agent in a message that it has not answered."""
    known, edited = message.facts, clean.facts_of(inbound)
    same_origin = (message.participant, known.direct) == (inbound.participant or "", edited.direct)
    same_room = not (known.room and edited.room) or known.room.id == edited.room.id
    calls = edited.mention and not known.addressed and not known.observation
    unanswered = redelivery.has_not_run(message) or _met_silence(message) or _awaits_unasked_reply(message)
    return same_origin and same_room and calls and unanswered


def _awaits_unasked_reply(message: Message) -> bool:
    """Whether its unasked reply is queued, being written or a draft. The mention then takes that over."""
    turn, terms = message.turn, message.terms
    replaceable = turn is None or (turn.retryable and not turn.asides)
    return message.outcome == Outcome.PENDING and terms.people_first and terms.volunteered and replaceable


def _met_silence(message: Message) -> bool:
    """Whether its Turn posted nothing and changed nothing, so that its sender cannot know that it ran."""
    silent = message.outcome == Outcome.SILENT and message.reason_code in _LEFT_UNANSWERED
    kept = message.event is not None and not message.event.wiped_at
    return silent and kept and message.turn is not None and message.turn.retryable


def promote(deployment: Deployment, message: Message, inbound: ChannelInbound) -> None:
    """Give the message its new text, and decide on it again as a mention that arrived now."""
    assert message.event is not None
    message.event.text = inbound.content
    message.event.save(update_fields=["text"])
    message.write(received_at=timezone.now(), turn=None)
    facts = dataclasses.replace(message.facts, mention=True, edited=True)
    redelivery.decide_again(deployment, message, facts, inbound)
