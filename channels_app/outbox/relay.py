"""Turning a Session's output, and notices, into Deliveries. This commits with the output itself."""

import logging
from collections.abc import Sequence
from typing import Any

from django.dispatch import receiver
from django.utils import timezone

from astrabox.db.statements import insert
from channels_app.models import Delivery, Subscription
from channels_app.outbox import drafts, files, queries
from channels_app.outbox.send import enqueue
from channels_app.tasks import deliveries
from deployments.models import Deployment
from inbox.models import Message, OutputEvent, Turn
from inbox.signals import draft_written, notice_posted, output_appended

logger = logging.getLogger(__name__)

_Type = OutputEvent.Type
_ENDS_A_REPLY = (_Type.SETTLED, _Type.QUESTION, _Type.FAILED, _Type.STOPPED)
# A stream that has shown something cannot be taken back, so it needs a closing text.
_CLOSING_TEXT = {
    _Type.STOPPED.value: "(stopped)",
    _Type.SETTLED.value: "(no reply)",
    _Type.FAILED.value: "(no reply)",
}


@receiver(output_appended)
def relay_output(deployment: Deployment, turn: Turn, event: OutputEvent, **_: Any) -> None:
    data = event.data or {}
    is_shown = event.type in _ENDS_A_REPLY or (event.type == _Type.PROGRESS and _streams(deployment))
    if not is_shown or "draft" in data:
        return
    subscriptions = _advance_subscriptions(turn, event)
    # The text of a reply of files alone is their names, which are posted only to close an open stream.
    skips_text = data.get("files_only") and not (turn.has_progress and _streams(deployment))
    for subscription in subscriptions:
        route = {
            "deployment": deployment,
            "conversation_id": subscription.conversation_id,
            "turn": turn,
            "response_id": event.response_id,
            "reply_context": _reply_context(deployment, turn, subscription),
        }
        rows = _rows(deployment, route, event, "" if skips_text else event.text)
        uploads = files.rows({**route, "seq": event.pk}, first_part=len(rows)) if "files" in data else []
        if _streams(deployment) or turn.has_progress:
            rows = _stream_first(deployment, route, event, rows)
        enqueue([*rows, *uploads])


@receiver(draft_written)
def hold_draft(deployment: Deployment, turn: Turn, event: OutputEvent, text: str, **_: Any) -> None:
    subscriptions = _advance_subscriptions(turn, event)
    reply_context = _reply_context(deployment, turn, subscriptions[0]) if subscriptions else {}
    drafts.hold(deployment, turn, event, text, reply_context)


@receiver(notice_posted)
def relay_notice(
    deployment: Deployment,
    message: Message,
    text: str,
    private: bool,
    kind: str,
    mentions: Sequence[str],
    **_: Any,
) -> None:
    route = message.private_reply_context if private and not message.facts.direct else message.reply_context
    if route is None:
        if kind != Delivery.Kind.TRANSCRIPT:
            Message.objects.filter(pk=message.pk).update(steps=[*message.steps, ["unposted notice", text]])
        return
    about = {"deployment": deployment, "conversation": message.conversation, "message": message, "kind": kind}
    if mentions and not (deployment.provider_installed and deployment.provider.supports_mentions):
        text = f"{', '.join(mentions)}: {text}"
    parts = enumerate(split(deployment, text))
    rows = [Delivery(**about, reply_context=route, part=index, text=part) for index, part in parts]
    rows[0].mentions = list(mentions) or None
    enqueue(rows)


def _advance_subscriptions(turn: Turn, event: OutputEvent) -> list[Subscription]:
    """Move the Subscriptions that get this output forward, and return them.

    That is the Turn's own Conversation, by its message's route, or all of the Session's if no message started
    it.
    """
    if turn.message is None:
        behind = Subscription.objects.filter(session=turn.session_id, position__lt=event.pk)
        if turn.conversation_id:  # A wake may name one.
            behind = behind.filter(conversation=turn.conversation_id)
        subscriptions = list(behind)
        behind.update(position=event.pk)
        return subscriptions
    if turn.message.reply_context is None or turn.conversation_id is None:
        return []
    latest = {"reply_context": turn.message.reply_context, "position": event.pk}
    subscription = Subscription(session_id=turn.session_id, conversation_id=turn.conversation_id, **latest)
    if not queries.subscription(turn.session_id, turn.conversation_id).update(**latest):
        insert(subscription)
    return [subscription]


def _reply_context(deployment: Deployment, turn: Turn, subscription: Subscription) -> Any:
    """Return the Subscription's route or, for a late reply, one that points at its question."""
    is_late = (
        turn.terms_data.get("people_first") and not turn.terms.unprompted and deployment.provider_installed
    )
    message_id = turn.message.facts.message_id if is_late and turn.message else None
    if message_id is None:
        return subscription.reply_context
    return dict(
        deployment.provider.late_reply_context(
            reply_context=subscription.reply_context, message_id=message_id
        )
    )


def _rows(deployment: Deployment, route: dict[str, Any], event: OutputEvent, text: str) -> list[Delivery]:
    """Build a Delivery for each part.

    Any part can be quoted to answer a question, and the last has the buttons.
    """
    data = event.data or {}
    kind = Delivery.Kind.FAILURE if event.type == _Type.FAILED else Delivery.Kind.REPLY
    rows = [
        Delivery(**route, kind=kind, seq=event.pk, part=index, text=part, question_id=data.get("question_id"))
        for index, part in enumerate(split(deployment, text) if text else ())
    ]
    if rows:
        rows[-1].interaction = data.get("interaction")
    return rows


def _stream_first(
    deployment: Deployment, route: dict[str, Any], event: OutputEvent, rows: list[Delivery]
) -> list[Delivery]:
    """Make the first part a stream, or hand it to the open one. Returns what is left to enqueue."""
    in_progress = event.type == _Type.PROGRESS
    state = Delivery.Stream.OPEN if in_progress else Delivery.Stream.COMPLETE
    rest = [] if in_progress else rows[1:]
    begun = Delivery.objects.filter(
        turn=event.turn_id, conversation=route["conversation_id"], stream=Delivery.Stream.OPEN
    )
    stream = begun.first() if event.turn.has_progress else None
    if stream is None:
        if not (rows and _streams(deployment)):
            return rows
        rows[0].stream = state
        return [rows[0], *rest]
    if in_progress and not rows:
        return []
    first = rows[0] if rows else _rows(deployment, route, event, _CLOSING_TEXT[event.type])[0]
    stream.write(
        stream=state,
        **{name: getattr(first, name) for name in ("kind", "seq", "text", "question_id", "interaction")},
    )
    parked = stream.state == Delivery.State.PENDING and stream.due_at is None
    # That the platform refused some partial text says nothing about the whole reply.
    if parked or (stream.state == Delivery.State.FAILED and not in_progress):
        stream.release(timezone.now(), state=Delivery.State.PENDING, trying_since=None)
        deliveries.nudge(stream.pk)
    return rest


def _streams(deployment: Deployment) -> bool:
    return deployment.provider_installed and deployment.provider.streams(config=deployment.channel_config)


def split(deployment: Deployment, text: str) -> Sequence[str]:
    """Split the text with the adapter, or keep it whole if that fails.

    An error here would roll the reply back with this transaction.
    """
    try:
        return list(deployment.provider.split_text(text=text, config=deployment.channel_config)) or [text]
    except Exception:
        logger.exception("The reply could not be split, so it is sent whole.")
        return [text]
