"""The judges' background work, and the rows that its sweep looks for."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from astrabox.work.runner import Work
from inbox.models import Message
from judges.consult.pending import WAITING_STAGES, decide_message
from judges.decision import order


def _decisions_due(now: datetime) -> QuerySet[Any, int]:
    due = Message.objects.filter(
        order.not_held_up(), due_at__lte=now, stage__in=WAITING_STAGES, deployment__enabled=True
    )
    return due.order_by("due_at").values_list("pk", flat=True)


decisions = Work("decision", decide_message, _decisions_due, slots=64)
