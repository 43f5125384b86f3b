"""Storing what was said, admitting it, and taking it back."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils import timezone

from astrabox.db.statements import insert
from deployments.models import Agent, Deployment
from inbox.locks import assert_team_locked
from inbox.messages import chats, queries, quotes
from inbox.messages.attachments import drop_files
from inbox.messages.reasons import Outcome, Reason
from inbox.models import (
    Admission,
    Alias,
    Attachment,
    Channel,
    ChannelPlacement,
    Conversation,
    Exposure,
    Message,
    SourceEvent,
    Turn,
)
from inbox.privacy import stores
from inbox.turns import queue


def placed_event(channel: Channel, key: str) -> SourceEvent | None:
    """The event that a teammate's copy, or a receipt, has already stored under this platform ID."""
    return queries.event_by_platform_id(channel, key).first()


def place(event: SourceEvent, channel: Channel, key: str, *, reply_in: str | None = None) -> None:
    assert_team_locked()
    insert(event)
    insert(ChannelPlacement(event_id=event.pk, channel_id=channel.pk, key=key, reply_in=reply_in))


def new_admission(agent: Agent, event: SourceEvent, message: Message | None = None) -> Admission:
    """Build an unsaved Admission, so that a caller who queues it at once writes it only once."""
    return Admission(agent=agent, event=event, event_created_at=event.created_at, message=message)


def record_receipts(
    deployment: Deployment,
    conversation: Conversation | None,
    keys: Iterable[str],
    *,
    turn_id: int | None,
    question_id: int | None,
) -> None:
    """Make the IDs of something that we sent quotable."""
    assert_team_locked(deployment.agent)
    about = {"deployment": deployment, "conversation": conversation, "turn_id": turn_id}
    for key in keys:
        # A stream's message is known from its first words, and may only end in a question.
        if not insert(Alias(**about, key=key, question_id=question_id), unless_present=True) and question_id:
            Alias.objects.filter(deployment=deployment, key=key).update(question=question_id)


def record_reply(deployment: Deployment, conversation: Conversation, key: str, text: str) -> None:
    """Store a delivered reply as an event. If the platform's echo of it came first, that event is used."""
    assert_team_locked(deployment.agent)
    authored = {"kind": SourceEvent.Kind.AGENT, "agent": deployment.agent, "text": text}
    echo = placed_event(conversation.channel, key)
    if echo is None:
        place(SourceEvent(**authored), conversation.channel, key, reply_in=conversation.key)
    elif not (echo.wiped_at or echo.agent_id or echo.messages.filter(turn__isnull=False).exists()):
        SourceEvent.objects.filter(pk=echo.pk).update(**authored)
        ChannelPlacement.objects.filter(event=echo).update(reply_in=conversation.key)


def recall(deployment: Deployment, key: str) -> Message | None:
    """Take a message back. One that has not arrived yet is refused when it does."""
    assert_team_locked(deployment.agent)
    referent = chats.resolve(deployment, key)
    quotes.recall(deployment, referent.key)
    if referent.receipt:
        _recall_reply(referent.receipt)
        return None
    message = referent.message or Message.objects.create(
        deployment=deployment, dedup_key=referent.key, **Message.ending(Outcome.REFUSED, Reason.RECALLED)
    )
    if message.recalled_at:
        return message
    # Teammates who stored the same event lose it too, whether or not the platform tells them.
    copies = list(Message.objects.filter(event=message.event_id)) if message.event_id else [message]
    for copy in copies:
        _withdraw(copy)
    if message.event_id:
        stores.recall([message.event_id])
    for copy in copies:
        if copy.reason_code == Reason.AWAITING_REVIEW:
            _draft_again(copy)
    return message


def _draft_again(recalled: Message) -> None:
    """Queue a question again if its draft was withdrawn only because a follow-up was recalled."""
    turn = recalled.turn
    if turn is None or turn.message_id == recalled.pk or not (turn.terms.volunteered and turn.retryable):
        return
    rest = turn.messages.filter(reason_code=Reason.RECALLED, recalled_at=None)
    for line in rest.order_by("id"):
        line.write(turn=None, **Message.ending(Outcome.PENDING, Reason.BURST))
        queue.enqueue(line.admission, turn.session, timezone.now())
    turn.write(state=Turn.State.REPLACED)


def _withdraw(message: Message) -> None:
    changes: dict[str, Any] = {"recalled_at": timezone.now(), "exposure": Exposure.NONE, "stage": ""}
    if message.turn_id is None and message.outcome in (Outcome.PENDING, Outcome.CONTEXT):
        changes |= Message.ending(Outcome.REFUSED, Reason.RECALLED)
        queue.dequeue(Admission.objects.filter(message=message))
    message.release(**changes)


def _recall_reply(receipt: Alias) -> None:
    """Remove a reply's text. History holds a Turn's reply whole, so recalling any part removes all of it."""
    if receipt.turn is None or receipt.conversation is None:
        return
    asides = [{**aside, "said": ""} for aside in receipt.turn.asides]
    Turn.objects.filter(pk=receipt.turn.pk).update(text="", citations=None, asides=asides)
    parts = ChannelPlacement.objects.filter(
        channel=receipt.conversation.channel_id, key__in=receipt.turn.receipts.values("key")
    )
    stores.recall(list(parts.values_list("event", flat=True)))


def wipe(event_ids: Sequence[int]) -> None:
    """Remove the events' text and files. The rows stay, so nothing is mistaken for new."""
    SourceEvent.objects.filter(pk__in=event_ids).update(
        text="", transcript="", has_files=False, wiped_at=timezone.now()
    )
    drop_files(Attachment.objects.filter(message__event__in=event_ids))


def forget_text(message: Message) -> None:
    """Drop the text of a message that turned out to be refused, unless a teammate heard it too."""
    assert_team_locked()
    drop_files(message.attachments.all())
    if message.event and message.event.has_quotes:
        quotes.clear(message.quotes.all())
    event_id = message.event_id
    message.write(event=None)
    SourceEvent.objects.filter(pk=event_id, messages=None, admissions=None, agent=None).delete()  # type: ignore[misc]


@receiver(pre_delete, sender=Deployment)
def _drop_work(instance: Deployment, **_: Any) -> None:
    """Empty a deleted Deployment's queues and remove its files. Its Admissions stay, as Inbox items."""
    queue.dequeue(Admission.objects.filter(session__deployment=instance))
    for owner in ("message__deployment", "quote__message__deployment"):
        drop_files(Attachment.objects.filter(**{owner: instance}).exclude(file=""))
