"""Work that has failed and will be tried again. It is not due, so the gauges of due work leave it out."""

from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Count, Min, QuerySet

from channels_app.queries import not_delivered
from inbox.models import Admission, Message, Turn


class Backlog(NamedTuple):
    rows: int
    since: datetime | None
    """When the oldest began."""


def retrying_work() -> dict[str, Backlog]:
    turns = Turn.objects.filter(due_at__isnull=False, state__in=(Turn.State.READY, Turn.State.RUNNING))
    failing = turns.exclude(error="")
    behind = Admission.objects.filter(due_at__isnull=False, session__in=failing.values("session"))
    return {
        "decision": _backlog(Message.objects.filter(due_at__isnull=False).exclude(error=""), "received_at"),
        "turn": _backlog(failing, "created_at"),
        "queued": _backlog(behind, "event_created_at"),
        "delivery": _backlog(not_delivered().filter(due_at__isnull=False), "created_at"),
    }


def _backlog(rows: QuerySet[Any], began: str) -> Backlog:
    return Backlog(**rows.aggregate(rows=Count("pk"), since=Min(began)))
