"""Recording the first content of a message: its place, its text and the decision on it."""

import dataclasses

from django.conf import settings
from django.utils import timezone

from astrabox.common import values
from astrabox.common.payloads import storable
from astrabox.seams.channel import ChannelInbound, ChannelThread
from astrabox.work.leases import after
from channels_app.ingress import clean, queries, quoting
from channels_app.models import Delivery
from deployments.frame import frame_for
from deployments.models import Deployment
from inbox.messages import chats, events
from inbox.messages.attachments import list_files
from inbox.messages.facts import Facts
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Conversation, Message, SourceEvent, Stage
from judges.decision import quotes
from judges.decision.apply import apply
from judges.decision.decide import decide
from judges.decision.lookups import case_of
from judges.tasks import decisions


def record(
    deployment: Deployment, message: Message, inbound: ChannelInbound, *, authorized: Facts | None = None
) -> None:
    """Place the message in its Conversation, store its text and decide on it.

    `message` is new, or holds only the facts of the authorization that came first.
    """
    quoted = chats.resolve(deployment, inbound.reference) if inbound.reference else None
    facts = clean.facts_of(inbound)
    followed = (
        quotes.followed_conversation(deployment, facts, message.participant, quoted) if quoted else None
    )
    conversation = followed or _own_conversation(deployment, inbound, facts)
    [rare] = queries.rare_cases(conversation.pk, message.dedup_key, timezone.now()).all()
    shared = events.placed_event(conversation.channel, message.dedup_key) if rare.is_placed else None
    ours = rare.is_alias and chats.is_receipt(deployment, message.dedup_key)
    facts = quotes.with_quote(facts, quoted) if quoted else facts
    facts = _with_placement(deployment, facts, conversation, shared, ours=ours)
    if authorized:
        facts = _with_authorization(facts, authorized, conversation)
    _freeze(deployment, message, inbound, facts, conversation)
    if shared and shared.wiped_at:  # A teammate has already been told of its recall.
        _store(message, Outcome.REFUSED, Reason.RECALLED, stage="", due_at=None, recalled_at=timezone.now())
        return

    event = shared or _new_event(inbound)
    case = case_of(deployment, message, has_questions=rare.has_questions)
    decision = decide(dataclasses.replace(case, text=event.text, sent_at=event.sent_at))
    if decision.keeps_text:
        if shared is None:
            events.place(event, conversation.channel, message.dedup_key)
        message.event = event
    if authorized:
        message.save()

    if decision.keeps_text and quoted and quoted.is_unknown and _is_sending(deployment, conversation):
        # People can answer a reply before its receipt reaches us.
        _postpone(message, Stage.QUOTE, Reason.AWAITING_QUOTE, settings.QUOTE_WAIT_SECONDS)
    elif (decision.keeps_text and facts.forward_origins) or (decision.engages and rare.is_blocked):
        _postpone(message, Stage.SCREENING, Reason.SCREENING, 0)
    else:
        apply(deployment, message, decision)
    if message.event and inbound.attachments:
        list_files([(message, file) for file in inbound.attachments])
    if message.event and quoting.points_at_something(inbound):
        quoting.record_quotes(deployment, message, inbound, quoted)


def _own_conversation(deployment: Deployment, inbound: ChannelInbound, facts: Facts) -> Conversation:
    key, scope = clean.conversation_key(inbound), inbound.shared_scope
    return chats.conversation_for(deployment, key, room=inbound.room, direct=facts.direct, shared_scope=scope)


def _freeze(
    deployment: Deployment,
    message: Message,
    inbound: ChannelInbound,
    facts: Facts,
    conversation: Conversation,
) -> None:
    message.conversation, message.channel = conversation, conversation.channel
    message.reply_context = _first(message.reply_context, inbound.reply_context)
    message.private_reply_context = _first(message.private_reply_context, inbound.private_reply_context)
    message.facts_data, message.revision = values.dump(facts), deployment.revision
    message.frame = values.dump(frame_for(deployment, facts.chat, message.participant, direct=facts.direct))


def _first(*routes: object) -> object:
    return next((route for route in routes if route is not None), None)


def _with_placement(
    deployment: Deployment,
    facts: Facts,
    conversation: Conversation,
    shared: SourceEvent | None,
    *,
    ours: bool,
) -> Facts:
    return dataclasses.replace(
        facts,
        chat=conversation.channel.key,
        echo_of="self" if ours else "teammate" if shared and shared.agent_id else None,
        thread_root=facts.thread_root and _with_root_origin(deployment, facts.thread_root),
    )


def _with_root_origin(deployment: Deployment, thread: ChannelThread) -> ChannelThread:
    """Add the origin of the thread's root from our own log. A reply deep in a thread does not carry it."""
    unknown = thread.key and thread.sender_chat is None
    root = deployment.messages.filter(dedup_key=thread.key).only("facts_data").first() if unknown else None
    if root is None or root.facts.sender_chat is None:
        return thread
    return dataclasses.replace(
        thread, sender_chat=root.facts.sender_chat, channel_post=root.facts.automatic_forward
    )


def _with_authorization(facts: Facts, authorized: Facts, conversation: Conversation) -> Facts:
    return dataclasses.replace(
        facts.addressed_as(authorized),
        observation=authorized.wait_expired,
        wait_expired=authorized.wait_expired,
        arrived_after=conversation.messages.order_by("-id").values_list("pk", flat=True).first() or 0,
    )


def _new_event(inbound: ChannelInbound) -> SourceEvent:
    sender = inbound.sender
    return SourceEvent(
        participant=inbound.participant or "",
        sender_name=storable((sender and (sender.name or sender.username)) or "")[:200],
        text=inbound.content,
        has_files=bool(inbound.attachments),
        has_quotes=quoting.points_at_something(inbound),
        sent_at=clean.sent_at(inbound),
    )


def _is_sending(deployment: Deployment, conversation: Conversation) -> bool:
    sending = Delivery.objects.filter(deployment=deployment, due_at__isnull=False, leased=True)
    # Without a room, a chain's Channel is not known until its quote is.
    return (
        sending
        if conversation.channel.roomless
        else sending.filter(conversation__channel=conversation.channel)
    ).exists()


def _postpone(message: Message, stage: Stage, reason: Reason, seconds: float) -> None:
    _store(message, Outcome.PENDING, reason, stage=stage, stage_since=timezone.now(), due_at=after(seconds))
    decisions.nudge(message.pk, message.due_at)


def _store(message: Message, outcome: Outcome, reason: Reason, **fields: object) -> None:
    for name, value in (fields | Message.ending(outcome, reason)).items():
        setattr(message, name, value)
    message.save()
