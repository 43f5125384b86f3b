"""What an operator can do about a Delivery."""

import uuid
from typing import Any

from django.contrib.auth.models import User
from django.utils import timezone

from astrabox.common import limits
from astrabox.common.utils.errors import APIError
from channels_app.models import Delivery
from channels_app.outbox import drafts, relay, send
from channels_app.tasks import deliveries
from deployments.actions import audit
from inbox.locks import team_lock
from inbox.messages.reasons import Reason
from inbox.turns import guard


def why_not_resendable(delivery: Delivery, *, force: bool = False) -> str | None:
    """Return why `resend_delivery` would refuse, or None. `force` lets a delivered one go out again."""
    if not delivery.text:
        return "Its text has been removed."
    if delivery.is_draft:
        return "It is a draft, so approve it instead."
    if delivery.is_only_for_api:
        return "Its question came with no way to reply, so it is only in the API."
    if delivery.state in (Delivery.State.WITHDRAWN, Delivery.State.DISMISSED):
        return f"It has been {delivery.state}."
    if delivery.state == Delivery.State.SENDING:
        return "It is being sent."
    if delivery.state == Delivery.State.DELIVERED and not force:
        return "It has been delivered."
    return None


def resend_delivery(delivery: Delivery, *, actor: User | None, force: bool = False) -> None:
    """Send a Delivery again now, after any earlier parts of its reply that failed.

    It keeps its idempotency key, unless it was delivered and `force` repeats it.
    """
    with team_lock(delivery.deployment.agent):
        delivery.refresh_from_db()
        if problem := why_not_resendable(delivery, force=force):
            raise APIError("NOT_RESENDABLE", f"This Delivery cannot be resent. {problem}", 409)
        for part in [*_failed_parts_before(delivery), delivery]:
            _resend(part, actor)


def _failed_parts_before(delivery: Delivery) -> list[Delivery]:
    """Find the reply's earlier parts that failed. A held one is left out, as it may have arrived."""
    if not (delivery.part and delivery.response_id):
        return []
    failed = Delivery.objects.filter(state=Delivery.State.FAILED, delivered_at=None).exclude(text="")
    same_reply = failed.filter(conversation=delivery.conversation_id, response_id=delivery.response_id)
    return list(same_reply.filter(pk__lt=delivery.pk).order_by("pk"))


def _resend(delivery: Delivery, actor: User | None) -> None:
    audit(actor, "resent", delivery, was=delivery.state)
    changes: dict[str, Any] = {
        "state": Delivery.State.PENDING,
        "trying_since": None,
        "pauses_chat": False,
    }
    if delivery.state == Delivery.State.DELIVERED:
        changes |= {"key": uuid.uuid4(), "receipts": [], "delivered_at": None}
    elif delivery.state == Delivery.State.HELD:
        changes["possible_duplicate"] = True
    delivery.release(timezone.now(), **changes)
    deliveries.nudge(delivery.pk)


def is_dismissible(delivery: Delivery) -> bool:
    return delivery.state in (Delivery.State.FAILED, Delivery.State.HELD)


def dismiss_delivery(delivery: Delivery, *, actor: User | None) -> None:
    """Close a draft, or a failed or held Delivery, without sending it."""
    with team_lock(delivery.deployment.agent):
        delivery.refresh_from_db()
        if not is_dismissible(delivery):
            problem = f"Only a failed or held Delivery can be dismissed, and this one is {delivery.state}."
            raise APIError("NOT_DISMISSIBLE", problem, 409)
        audit(actor, "dismissed", delivery, was=delivery.state)
        if delivery.is_draft:
            drafts.close(delivery, Delivery.State.DISMISSED, Reason.DRAFT_DISMISSED)
        else:
            delivery.release(state=Delivery.State.DISMISSED)


def approve_draft(draft: Delivery, *, actor: User | None, text: str | None = None) -> None:
    """Send a draft, with `text` in place of the Agent's if it is given."""
    edited = None if text is None else _checked_text(text)
    with team_lock(draft.deployment.agent):
        draft.refresh_from_db()
        if problem := _why_not_approvable(draft):
            raise APIError("NOT_APPROVABLE", f"This Delivery cannot be approved. {problem}", 409)
        audit(actor, "approved", draft, edited=edited not in (None, draft.text))
        _send_draft(draft, edited or draft.text)


def _send_draft(draft: Delivery, text: str) -> None:
    if draft.turn and draft.is_only_for_api:
        drafts.publish(draft, draft.turn, text)
        return
    later_parts = drafts.release(draft, relay.split(draft.deployment, text))
    deliveries.nudge(draft.pk)
    send.enqueue(later_parts)


def _checked_text(text: str) -> str:
    text = text.replace("\r\n", "\n").strip()  # A browser's form sends CRLF.
    if not 0 < len(text) <= limits.REPLY_CHARS:
        problem = f"A reply needs 1 to {limits.REPLY_CHARS:,} characters. To send nothing, dismiss the draft."
        raise APIError("INVALID_REQUEST", problem)
    return text


def _why_not_approvable(draft: Delivery) -> str:
    if draft.state == Delivery.State.WITHDRAWN:
        return f"It has been withdrawn. {draft.error}"
    if draft.stale_at is None or draft.turn is None:
        return f"It is {draft.state}, and not a draft."
    if draft.stale_at <= timezone.now():
        return Reason.STALE.label
    return guard.may_run(draft.deployment, draft.turn.session, guard.messages_of(draft.turn)).sentence
