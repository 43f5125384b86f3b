"""Removing the text that is older than the retention period."""

import logging
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from astrabox.db.locks import release_connection, unhurried
from channels_app.models import Delivery
from deployments.actions import audit
from deployments.models import Installation
from inbox.models import Admission, Assignment, InboxState, Message, SourceEvent, Turn
from inbox.models.admissions import IN_STATE
from inbox.privacy import stores

logger = logging.getLogger(__name__)

DELIVERIES = stores.Store(
    "deliveries",
    lambda: Delivery.objects.exclude(text=""),
    ("deployment__agent",),
    lambda rows: rows.update(text="", interaction=None),
)
_OPEN_ADMISSION = (
    Q(session__isnull=False) | IN_STATE[InboxState.PROCESSING] | IN_STATE[InboxState.NEEDS_REPAIR]
)


def prune(days: int, *, dry_run: bool = False) -> dict[str, int]:
    """Remove the text and files of finished work that is older than `days`. Counts the rows by kind."""
    wiped = stores.carry_out(_older_than(timezone.now() - timedelta(days=days)), dry_run=dry_run)
    if any(wiped.values()) and not dry_run:
        audit(None, "pruned", Installation.load(), days=days, **wiped)
    return wiped


def _older_than(cutoff: datetime) -> stores.Plan:
    open_admissions = Admission.objects.filter(_OPEN_ADMISSION)
    undecided = Message.objects.filter(due_at__isnull=False)
    in_work = Exists(open_admissions.filter(event=OuterRef("pk"))) | Exists(
        undecided.filter(event=OuterRef("pk"))
    )
    broken = Admission.objects.filter(IN_STATE[InboxState.NEEDS_REPAIR], turn=OuterRef("pk"))
    old_turn = Q(~Exists(broken), due_at=None, finished_at__lt=cutoff)
    of_old_turn = Q(Exists(Turn.objects.filter(old_turn, pk=OuterRef("turn"))))
    textless = Q(event=None) | Q(event__wiped_at__isnull=False) | Q(Exists(_old_event(cutoff, in_work)))
    at_rest = Q(~Exists(open_admissions.filter(message=OuterRef("pk"))), due_at=None)
    in_use = Turn.objects.filter(Q(finished_at=None) | Q(finished_at__gte=cutoff), session=OuterRef("pk"))
    return [
        (stores.EVENTS, Q(~in_work, created_at__lt=cutoff)),
        (stores.MESSAGES, Q(textless, at_rest, received_at__lt=cutoff)),
        (stores.SESSIONS, Q(~Exists(in_use), created_at__lt=cutoff)),
        (stores.TURNS, old_turn),
        (stores.OUTPUT, of_old_turn),
        (stores.TOOL_CALLS, of_old_turn),
        (stores.QUESTIONS, of_old_turn),
        (stores.ASSIGNMENTS, Q(~Q(state=Assignment.State.RUNNING), created_at__lt=cutoff)),
        (DELIVERIES, Q(delivered_at__lt=cutoff)),
    ]


def _old_event(cutoff: datetime, in_work: Q) -> QuerySet[SourceEvent]:
    return SourceEvent.objects.filter(~in_work, pk=OuterRef("event"), created_at__lt=cutoff)


def prune_by_setting() -> None:
    if not settings.RETENTION_DAYS:
        return
    try:
        with unhurried():
            count = sum(prune(settings.RETENTION_DAYS).values())
        if count:
            logger.info("Removed the text of %d rows older than %d days.", count, settings.RETENTION_DAYS)
    finally:
        release_connection()
