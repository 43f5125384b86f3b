"""Claiming a Delivery when its turn has come, and handing it to the adapter."""

import logging
from collections.abc import Awaitable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.db.models import BigIntegerField
from django.dispatch import receiver
from django.utils import timezone

from astrabox.common.logs import log_context
from astrabox.db.statements import insert
from astrabox.seams.channel import (
    ChannelDeliveryReceipt,
    DeliveryError,
    FileRefusedError,
    UnknownDeliveryOutcomeError,
)
from astrabox.seams.channel.checks import implements
from astrabox.work.leases import LeaseLost
from channels_app.models import Delivery
from channels_app.outbox import files, outcomes, queries
from channels_app.outbox.streaming import StreamIdle, stream_reply
from channels_app.tasks import deliveries
from deployments import cache
from deployments.models import Deployment
from deployments.signals import deployment_changed
from inbox.locks import assert_team_locked, in_batch, team_lock

logger = logging.getLogger(__name__)


def enqueue(rows: Sequence[Delivery]) -> None:
    """Store the parts of one message.

    A worker that is just finishing stores the first one as claimed, and goes on to send it.
    """
    assert_team_locked()
    if not rows:
        return
    for row in rows:
        row.due_at = timezone.now()
    deployment = _claim_unsaved(rows[0]) if deliveries.can_follow() else None
    for row in rows:
        insert(row)
    if deployment:
        deliveries.follow(rows[0].pk, partial(_send_claimed, deployment, rows[0]))
    else:
        deliveries.nudge(rows[0].pk)


def _claim_unsaved(delivery: Delivery) -> Deployment | None:
    """Claim a Delivery before it is stored. Returns its Deployment, or None if it must wait.

    The Deployment and the Conversation are read again, as either may have changed during a Turn.
    """
    deployment = cache.current().deployment(delivery.deployment_id)
    if deployment is None or not deployment.enabled:
        return None
    delivery.conversation = queries.conversation_by_id(delivery.conversation_id).first()
    return deployment if _claim(deployment, delivery) else None


def _send_claimed(deployment: Deployment, delivery: Delivery) -> None:
    with _logged(delivery):
        _attempt(deployment, delivery)


def deliver(delivery_id: int) -> None:
    current = cache.current()
    delivery = queries.delivery_by_id(delivery_id).first()
    deployment = current.deployment(delivery.deployment_id) if delivery else None
    if delivery is None or deployment is None or not deployment.enabled or not delivery.is_due:
        return
    with _logged(delivery):
        with team_lock(deployment.agent):
            claimed = _claim(deployment, delivery)
        if claimed:
            _attempt(deployment, delivery)


def _logged(delivery: Delivery) -> AbstractContextManager[None]:
    about = delivery.turn.message_id if delivery.turn else delivery.message_id
    return log_context(
        deployment=delivery.deployment_id, message=about, turn=delivery.turn_id, delivery=delivery.pk
    )


def _claim(deployment: Deployment, delivery: Delivery) -> bool:
    if delivery.leased:
        delivery.claim(attempts=delivery.attempts)
        outcomes.record_failure(
            deployment, delivery, UnknownDeliveryOutcomeError("The worker stopped while sending.")
        )
        return False
    if _must_wait(delivery):
        return False
    delivery.claim(
        state=Delivery.State.SENDING, pauses_chat=False, trying_since=delivery.trying_since or timezone.now()
    )
    return True


def _must_wait(delivery: Delivery) -> bool:
    """Whether an earlier Delivery in its Conversation, or a pause that the platform asked for, blocks it."""
    if delivery.conversation is None:
        return False
    place = (delivery.conversation_id, delivery.conversation.channel_id)
    pk = delivery.pk or BigIntegerField.MAX_BIGINT  # One that is not saved yet comes last.
    return (
        queries.blocking_delivery_ids(delivery.deployment_id, pk, *place, timezone.now()).first() is not None
    )


def _attempt(deployment: Deployment, delivery: Delivery) -> None:
    try:
        sending, timeout = _sending(deployment, delivery)
        receipt = delivery.wait_for(sending, timeout=timeout)
    except (LeaseLost, OperationalError, InterfaceError):
        raise
    except StreamIdle:
        with team_lock(deployment.agent):
            outcomes.park_stream(delivery)
    except Exception as error:
        if not isinstance(error, DeliveryError | TimeoutError):
            logger.exception("The adapter raised.")
        with team_lock(deployment.agent):
            if delivery.file and isinstance(error, FileRefusedError):
                files.replace_with_line(delivery, delivery.file, error)
            else:
                outcomes.record_failure(deployment, delivery, error)
    else:
        in_batch(deployment.agent, outcomes.record_success, deployment, delivery, receipt)
        logger.info("The %s was delivered.", delivery.kind)


def _sending(
    deployment: Deployment, delivery: Delivery
) -> tuple[Awaitable[ChannelDeliveryReceipt | None], float | None]:
    if delivery.file:
        return files.uploading(deployment, delivery, delivery.file)
    provider = deployment.provider
    if provider.supports_streaming_delivery and (
        delivery.stream or not implements(provider, "deliver_outbound")
    ):
        return stream_reply(deployment, delivery), None
    buttons = {"interaction": delivery.load_interaction()} if provider.supports_interaction_actions else {}
    sending = provider.deliver_outbound(
        reply_context=delivery.reply_context,
        text=delivery.text,
        binding=delivery.binding(deployment),
        **buttons,
    )
    return sending, settings.DELIVERY_TIMEOUT_SECONDS


@receiver(deployment_changed)
def _restart_retry_windows(deployment: Deployment, fields: list[str], **_: Any) -> None:
    """Restart the retry windows of a Deployment that is enabled again. Time spent disabled does not count."""
    if "enabled" in fields and deployment.enabled:
        Delivery.objects.filter(deployment=deployment, due_at__isnull=False).update(trying_since=None)
