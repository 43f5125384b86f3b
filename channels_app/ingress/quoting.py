"""Recording what an inbound replies to or forwards. Nothing is fetched here."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from astrabox.common.payloads import storable
from astrabox.seams.channel import ChannelCopy, ChannelInbound
from deployments.models import Deployment
from inbox.messages import quotes
from inbox.messages.chats import Referent
from inbox.messages.originals import Original, originals_of
from inbox.models import Message, Quote
from judges.consult.authors import tier_by_rules

FORWARDS_KEPT = 100


def with_forwards_marked(inbound: ChannelInbound) -> ChannelInbound:
    """Note in the inbound's text that it forwards something.

    A forward that names neither its author's ID nor its original is written into that text whole, since no
    rule, recall or erasure could single it out.
    """
    if not inbound.forwards:
        return inbound
    traceable = tuple(copy for copy in inbound.forwards if copy.participant or copy.key)
    others = [copy for copy in inbound.forwards if not (copy.participant or copy.key)]
    lines = [inbound.content, *(quotes.as_forward(copy.sender_name, copy.content) for copy in others)]
    return dataclasses.replace(
        inbound,
        content="\n".join(filter(None, [*lines, quotes.FORWARD_NOTE if traceable else ""])),
        attachments=(*inbound.attachments, *(file for copy in others for file in copy.attachments)),
        forwards=traceable,
    )


def forward_origins(inbound: ChannelInbound) -> dict[str, Mapping[str, Any]] | None:
    """Return where the authors of its forwards can be looked up, if any have to be."""
    kept = inbound.forwards[:FORWARDS_KEPT]
    return {
        storable(copy.key): storable(dict(copy.origin)) for copy in kept if copy.key and copy.origin
    } or None


def points_at_something(inbound: ChannelInbound) -> bool:
    return bool(inbound.forwards) or _replies(inbound)


def _replies(inbound: ChannelInbound) -> bool:
    return (
        bool(inbound.quoted or (inbound.reference and not inbound.reference_is_root)) and not inbound.action
    )


def record_quotes(
    deployment: Deployment, message: Message, inbound: ChannelInbound, quoted: Referent | None
) -> None:
    drafts = []
    # An answer to the Agent's question follows that question in the history anyway.
    if _replies(inbound) and not message.facts.question_id:
        drafts.append(_reply(deployment, message, inbound.quoted, quoted))
    forwards = inbound.forwards[:FORWARDS_KEPT]
    originals = originals_of(message, [copy.key or "" for copy in forwards])
    drafts += [_forward(deployment, message, copy, originals.get(copy.key or "")) for copy in forwards]
    if len(inbound.forwards) > FORWARDS_KEPT:
        drafts.append(quotes.bare(message, Quote.Kind.FORWARD, Quote.State.CUT))
    quotes.save(message, drafts)


def _reply(
    deployment: Deployment, message: Message, copy: ChannelCopy | None, quoted: Referent | None
) -> quotes.Draft:
    """Draft the Quote for a reply. The platform's copy is kept only if we have not stored the original."""
    key = quoted.key if quoted else ""
    if copy is None or not copy.content or originals_of(message, [key]):
        return quotes.bare(message, Quote.Kind.REPLY, Quote.State.NAMED, key)
    copy = dataclasses.replace(copy, key=key)
    return quotes.copied(message, Quote.Kind.REPLY, copy, tier_by_rules(deployment, message, copy))


def _forward(
    deployment: Deployment, message: Message, copy: ChannelCopy, original: Original | None
) -> quotes.Draft:
    """Draft the Quote for a forward.

    It is copied even if we have the original, which may be in another chat.
    """
    if not copy.content or (original and original.is_barred):
        return quotes.bare(message, Quote.Kind.FORWARD, Quote.State.NAMED, copy.key)
    if original and not copy.participant:
        copy = dataclasses.replace(copy, participant=original.participant)
    if copy.key and copy.origin:  # It has no tier, and so is hidden, until its author has been looked up.
        return quotes.copied(message, Quote.Kind.FORWARD, copy, "")
    # With no known author, it counts as its forwarder's.
    tier = tier_by_rules(deployment, message, copy) if copy.participant else "member"
    return quotes.copied(message, Quote.Kind.FORWARD, copy, tier)
