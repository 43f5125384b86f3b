"""The compiled queries that find messages waiting for a decision."""

from datetime import datetime
from typing import Any

from django.db.models import F, Min, Q, QuerySet

from astrabox.db.statements import compiled
from inbox.models import Message, Stage

ORDERED_STAGES = (Stage.QUOTE, Stage.SCREENING)


WAITING_STAGES = (Stage.OBSERVATION, Stage.QUOTE, Stage.SCREENING, Stage.JUDGING)


_IN_LINE = Q(due_at__isnull=False, stage__in=ORDERED_STAGES, error="")


@compiled
def messages_in_line() -> QuerySet[Message, tuple[int, int | None]]:
    """Of every Conversation, so that no planner prefers an index of one's whole history."""
    return Message.objects.filter(_IN_LINE).values_list("pk", "conversation")


def _not_held_up() -> Q:
    """Leaves out the messages that wait behind another, so that a long line cannot fill a sweep."""
    # Adding 0 keeps the planner off the index of each Conversation's whole history.
    lines = Message.objects.filter(_IN_LINE).values(place=F("conversation") + 0)
    return ~_IN_LINE | Q(pk__in=lines.annotate(head=Min("pk")).values("head"))


@compiled
def due_message_ids(now: datetime) -> QuerySet[Any, int]:
    due = Message.objects.filter(
        _not_held_up(), due_at__lte=now, stage__in=WAITING_STAGES, deployment__enabled=True
    )
    return due.order_by("due_at").values_list("pk", flat=True)
