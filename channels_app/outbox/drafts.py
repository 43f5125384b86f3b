"""Drafts: unasked replies that are held until a person approves them. See docs/help-channel.md.

A draft's text is only on its Delivery. Its Turn, the output log and later prompts get it once it is sent.
"""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.utils import timezone

from channels_app.models import Delivery
from channels_app.outbox import files
from deployments.models import Deployment
from inbox.locks import assert_team_locked, team_lock
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Conversation, Message, OutputEvent, Turn
from inbox.turns.finish import end_review


def hold(deployment: Deployment, turn: Turn, event: OutputEvent, text: str, reply_context: Any) -> None:
    """Store a whole reply as a draft. It is split into parts only when it is approved."""
    assert turn.message is not None
    Delivery.objects.create(
        deployment=deployment,
        conversation_id=turn.conversation_id,
        turn=turn,
        response_id=event.response_id,
        seq=event.pk,
        text=text,
        reply_context=reply_context,
        state=Delivery.State.HELD,
        stale_at=turn.message.received_at + timedelta(seconds=settings.MESSAGE_STALE_SECONDS),
    )


def release(draft: Delivery, parts: Sequence[str]) -> list[Delivery]:
    """Make the draft due as the first of `parts`. Returns unsaved Deliveries for the others and its files."""
    assert_team_locked()
    draft.release(timezone.now(), state=Delivery.State.PENDING, stale_at=None, text=parts[0])
    _end_messages(draft, Outcome.ANSWERED, Reason.DRAFT_APPROVED)
    shared = ("deployment", "conversation", "turn", "response_id", "seq", "reply_context")
    route = {name: getattr(draft, name) for name in shared}
    later = [Delivery(**route, part=index, text=text) for index, text in enumerate(parts[1:], 1)]
    return [*later, *files.rows(route, first_part=len(parts))]


def publish(draft: Delivery, turn: Turn, text: str) -> None:
    """Approve a draft that has no route. Its platform reads replies from the API, where it now appears."""
    draft.release(state=Delivery.State.DELIVERED, stale_at=None, text=text, delivered_at=timezone.now())
    _end_messages(draft, Outcome.ANSWERED, Reason.DRAFT_APPROVED)
    record_sent(turn)


def close(draft: Delivery, state: Delivery.State, reason: Reason) -> None:
    """End a draft that will not be sent, and give its messages the reason."""
    draft.release(state=state, stale_at=None, error=reason.label)
    Turn.objects.filter(deliveries=draft).update(citations=None)
    _end_messages(draft, Outcome.SILENT, reason)


def withdraw_stale(draft_id: int) -> None:
    stale = Delivery.objects.filter(pk=draft_id, stale_at__lte=timezone.now())
    if found := stale.select_related("deployment__agent").first():
        with team_lock(found.deployment.agent):
            for draft in stale:  # Read again, as somebody may have dismissed it meanwhile.
                close(draft, Delivery.State.WITHDRAWN, Reason.STALE)


def record_sent(turn: Turn) -> None:
    """Give the Turn and its log the parts of its approved draft that are now in the chat."""
    sent = turn.deliveries.filter(kind=Delivery.Kind.REPLY, delivered_at__isnull=False).order_by("part")
    text = "\n\n".join(sent.values_list("text", flat=True))
    Turn.objects.filter(pk=turn.pk).update(text=text)
    turn.output.filter(type=OutputEvent.Type.SETTLED).update(text=text)
    if turn.message and turn.conversation_id:
        revision = turn.message.revision
        behind = Conversation.objects.filter(pk=turn.conversation_id, answered_revision__lt=revision)
        behind.update(answered_revision=revision)


def _end_messages(draft: Delivery, outcome: Outcome, reason: Reason) -> None:
    if draft.turn_id:
        waiting = Message.objects.filter(turn=draft.turn_id, reason_code=Reason.AWAITING_REVIEW)
        waiting.update(**Message.ending(outcome, reason))
        end_review(draft.turn_id)
