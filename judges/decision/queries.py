"""The compiled queries that find messages waiting for a decision."""

from datetime import datetime
from typing import Any

from django.db.models import F, Min, Q, QuerySet

from astrabox.db.statements import compiled
from inbox.models import Message, Stage

ORDERED_STAGES = (Stage.QUOTE, Stage.SCREENING)


WAITING_STAGES = (Stage.OBSERVATION, Stage.QUOTE, Stage.SCREENING, Stage.JUDGING)


_BLOCKS_LATER = Q(due_at__isnull=False, stage__in=ORDERED_STAGES, error="")


@compiled
def blocking_messages() -> QuerySet[Message, tuple[int, int | None]]:
    """Select the undecided messages of every Conversation that block later ones.

    Filtering by one Conversation would make the planner prefer the index of its whole history.
    """
    return Message.objects.filter(_BLOCKS_LATER).values_list("pk", "conversation")


def _not_held_up() -> Q:
    """Filter out the messages that wait behind another, so that a long queue cannot fill a sweep."""
    # Adding 0 keeps the planner off the index of each Conversation's whole history.
    queues = Message.objects.filter(_BLOCKS_LATER).values(place=F("conversation") + 0)
    return ~_BLOCKS_LATER | Q(pk__in=queues.annotate(head=Min("pk")).values("head"))


@compiled
def due_message_ids(now: datetime) -> QuerySet[Any, int]:
    due = Message.objects.filter(
        _not_held_up(), due_at__lte=now, stage__in=WAITING_STAGES, deployment__enabled=True
    )
    return due.order_by("due_at").values_list("pk", flat=True)
