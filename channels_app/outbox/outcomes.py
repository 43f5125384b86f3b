"""Recording the result of an attempt to send, and deciding on a retry."""

import logging
from datetime import datetime
from typing import Any

from django.conf import settings
from django.utils import timezone

from astrabox.common import limits
from astrabox.common.payloads import storable
from astrabox.common.redaction import describe_error
from astrabox.seams.channel import (
    ChannelDeliveryReceipt,
    PermanentDeliveryError,
    TransientDeliveryError,
    UnknownDeliveryOutcomeError,
)
from astrabox.work.leases import after, backoff
from channels_app.ingress import rooms
from channels_app.models import Delivery
from channels_app.outbox import drafts, queries
from channels_app.outbox.withdrawing import nudge_next, withdraw_if_overtaken
from channels_app.tasks import deliveries
from deployments.models import Deployment
from inbox.locks import assert_team_locked
from inbox.messages import events
from judges.tasks import decisions

logger = logging.getLogger(__name__)

_EAGER_SECONDS = 600
_EAGER_CAP_SECONDS = 20
_PATIENT_CAP_SECONDS = 300
_ATTEMPTS_KEPT = 20


def new_ids(delivery: Delivery, receipt: ChannelDeliveryReceipt | None) -> list[str]:
    named = (storable(str(each))[: limits.KEY_CHARS] for each in getattr(receipt, "message_ids", None) or ())
    return [key for key in dict.fromkeys(named) if key and key not in delivery.receipts]


def record_partial(deployment: Deployment, delivery: Delivery, receipt: ChannelDeliveryReceipt) -> None:
    assert_team_locked()
    delivery.write(receipts=[*delivery.receipts, *new_ids(delivery, receipt)])
    _make_quotable(deployment, delivery, receipt, delivery.receipts)


def record_success(
    deployment: Deployment, delivery: Delivery, receipt: ChannelDeliveryReceipt | None
) -> None:
    receipts = [*delivery.receipts, *new_ids(delivery, receipt)]
    _end_attempt(delivery, Delivery.State.DELIVERED, None, "", receipts=receipts, delivered_at=timezone.now())
    keys = receipts or [f"delivery:{delivery.key}"]
    _make_quotable(deployment, delivery, receipt, keys)
    if delivery.kind == Delivery.Kind.REPLY and delivery.conversation:
        events.record_reply(deployment, delivery.conversation, keys[0], delivery.text)
    if delivery.turn and delivery.turn.terms_data.get("reviewed"):
        drafts.record_sent(delivery.turn)
    nudge_next(delivery)


def park_stream(delivery: Delivery) -> None:
    """Pause an idle stream, so that it blocks no later Delivery.

    The Turn's next output, or its end, makes it due again.
    """
    assert_team_locked()
    delivery.release(timezone.now() if _has_grown(delivery) else None, state=Delivery.State.PENDING)
    nudge_next(delivery)


def _has_grown(stream: Delivery) -> bool:
    return Delivery.objects.filter(pk=stream.pk, seq__gt=stream.seq).exists()


def _refused_only_a_draft(delivery: Delivery) -> bool:
    """Whether the platform refused only partial text, and the whole reply has come since."""
    completed = Delivery.objects.filter(pk=delivery.pk, stream=Delivery.Stream.COMPLETE)
    return delivery.stream == Delivery.Stream.OPEN and completed.exists()


def record_failure(deployment: Deployment, delivery: Delivery, error: Exception) -> None:
    problem = "No answer came in time." if isinstance(error, TimeoutError) else describe_error(error)
    logger.warning("Delivery %s was not confirmed: %s", delivery.pk, problem)
    tried_for = (timezone.now() - (delivery.trying_since or delivery.created_at)).total_seconds()
    asked = error.retry_after if isinstance(error, TransientDeliveryError) else None
    pause = max(
        asked or 0,
        backoff(
            delivery.attempts, _EAGER_CAP_SECONDS if tried_for < _EAGER_SECONDS else _PATIENT_CAP_SECONDS
        ),
    )
    risky = _could_post_twice(deployment, delivery, error, tried_for + pause)
    if isinstance(error, PermanentDeliveryError) and not _refused_only_a_draft(delivery):
        _end_attempt(delivery, Delivery.State.FAILED, None, problem)
    elif risky and deployment.on_unknown_delivery == Deployment.OnUnknown.HOLD:
        _end_attempt(delivery, Delivery.State.HELD, None, f"{problem} It may have been posted.")
    elif tried_for + pause > settings.DELIVERY_RETRY_SECONDS:
        _end_attempt(
            delivery, Delivery.State.FAILED, None, f"Gave up after {delivery.attempts} attempts. {problem}"
        )
    else:
        flags = {"pauses_chat": bool(asked), "possible_duplicate": delivery.possible_duplicate or risky}
        _end_attempt(delivery, Delivery.State.PENDING, after(pause), problem, **flags)
        deliveries.nudge(delivery.pk, delivery.due_at)
        withdraw_if_overtaken(turn=delivery.turn)  # A person may have answered during the attempt.
        return
    nudge_next(delivery)


def _could_post_twice(
    deployment: Deployment, delivery: Delivery, error: Exception, age_at_retry: float
) -> bool:
    if not isinstance(error, UnknownDeliveryOutcomeError | TimeoutError):
        return False
    only_edits = bool(delivery.stream and delivery.receipts)
    remembered = deployment.provider_installed and age_at_retry < deployment.provider.idempotency_seconds
    return not (only_edits or remembered)


def _end_attempt(
    delivery: Delivery, state: Delivery.State, due_at: datetime | None, error: str, **changes: Any
) -> None:
    assert_team_locked()
    result = "retrying" if due_at else state.value
    attempt = {"at": timezone.now().isoformat(), "result": result, "error": error}
    delivery.release(
        due_at, state=state, error=error, history=[*delivery.history, attempt][-_ATTEMPTS_KEPT:], **changes
    )


def _make_quotable(
    deployment: Deployment, delivery: Delivery, receipt: ChannelDeliveryReceipt | None, keys: list[str]
) -> None:
    if move := getattr(receipt, "room_move", None):
        rooms.follow_move(deployment, move)
        delivery.refresh_from_db(fields=["conversation"])
    events.record_receipts(
        deployment, delivery.conversation, keys, turn_id=delivery.turn_id, question_id=delivery.question_id
    )
    for message in (
        each for each in queries.messages_awaiting_receipts().all() if each.deployment_id == deployment.pk
    ):
        if message.facts.reference in keys or not _others_sending(delivery):
            message.write(due_at=timezone.now())
            decisions.nudge(message.pk, message.due_at)


def _others_sending(delivery: Delivery) -> bool:
    sending = Delivery.objects.filter(deployment=delivery.deployment_id, due_at__isnull=False, leased=True)
    return sending.exclude(pk=delivery.pk).exists()
