"""The compiled query that finds due schedules."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from astrabox.db.statements import compiled
from inbox.models import Schedule


@compiled
def due_schedule_ids(now: datetime) -> QuerySet[Any, Any]:
    due = Schedule.objects.filter(due_at__lte=now, deployment__enabled=True)
    return due.order_by("due_at").values_list("pk", flat=True)
