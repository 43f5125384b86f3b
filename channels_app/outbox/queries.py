"""The compiled queries that route, order and send Deliveries."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from astrabox.db.statements import compiled
from channels_app.models import Delivery, Subscription
from inbox.models import Conversation, Message, Stage


@compiled
def subscription(session_id: int, conversation_id: int) -> QuerySet[Subscription]:
    return Subscription.objects.filter(session=session_id, conversation=conversation_id)


@compiled
def delivery_by_id(delivery_id: int) -> QuerySet[Delivery]:
    return Delivery.objects.select_related("conversation__channel", "turn").filter(pk=delivery_id)


@compiled
def blocking_delivery_ids(
    deployment_id: UUID, pk: int, conversation_id: int, channel_id: int, now: datetime
) -> QuerySet[Delivery, int]:
    unfinished = Delivery.objects.filter(deployment=deployment_id, due_at__isnull=False)
    earlier = unfinished.filter(conversation=conversation_id, pk__lt=pk)
    return (earlier | unfinished.pausing(channel_id, now)).values_list("pk", flat=True)


@compiled
def conversation_by_id(conversation_id: int) -> QuerySet[Conversation]:
    return Conversation.objects.select_related("channel").filter(pk=conversation_id)


@compiled
def due_delivery_ids(now: datetime) -> QuerySet[Any, int]:
    """Select the Deliveries that can be sent now. Blocked ones would fill a sweep's batch."""
    unfinished = Delivery.objects.filter(due_at__isnull=False, deployment=OuterRef("deployment"))
    earlier = unfinished.filter(conversation=OuterRef("conversation"), pk__lt=OuterRef("pk"))
    pausing = unfinished.pausing(OuterRef("conversation__channel"), now)
    free = Q(leased=True) | (~Exists(earlier) & ~Exists(pausing))
    due = Delivery.objects.filter(free, due_at__lte=now, deployment__enabled=True)
    return due.order_by("due_at").values_list("pk", flat=True)


@compiled
def stale_draft_ids(now: datetime) -> QuerySet[Any, int]:
    return Delivery.objects.filter(stale_at__lte=now).order_by("stale_at").values_list("pk", flat=True)


@compiled
def unfinished_delivery_ids(deployment_id: UUID, conversation_id: int) -> QuerySet[Delivery, int]:
    unfinished = Delivery.objects.filter(
        due_at__isnull=False, deployment=deployment_id, conversation=conversation_id
    )
    return unfinished.order_by("id").values_list("pk", flat=True)


@compiled
def messages_awaiting_receipts() -> QuerySet[Message]:
    """Select the messages of every Deployment that wait for a quote, which takes a few seconds at most.

    Filtering by one Deployment would make the planner prefer the index of its whole history.
    """
    return Message.objects.filter(due_at__isnull=False, stage=Stage.QUOTE, leased=False)
