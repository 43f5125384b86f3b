"""What an operator can do about a Delivery."""

import uuid
from typing import Any

from django.contrib.auth.models import User
from django.utils import timezone

from astrabox.common.utils.errors import APIError
from channels_app.models import Delivery
from channels_app.tasks import deliveries
from deployments.actions import audit
from inbox.locks import team_lock


def why_not_resendable(delivery: Delivery, *, force: bool = False) -> str | None:
    """Return why `resend_delivery` would refuse, or None. `force` lets a delivered one go out again."""
    if not delivery.text:
        return "Its text has been removed."
    if delivery.state == Delivery.State.SENDING:
        return "It is being sent."
    if delivery.state == Delivery.State.DELIVERED and not force:
        return "It has been delivered."
    return None


def resend_delivery(delivery: Delivery, *, actor: User | None, force: bool = False) -> None:
    """Send a Delivery again now.

    It keeps its idempotency key, unless it was delivered and `force` repeats it.
    """
    with team_lock(delivery.deployment.agent):
        delivery.refresh_from_db()
        if problem := why_not_resendable(delivery, force=force):
            raise APIError("NOT_RESENDABLE", f"This Delivery cannot be resent. {problem}", 409)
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
