"""Choosing the rows that are old enough to prune, and that no unfinished work needs."""

from datetime import datetime

from django.db.models import Exists, OuterRef, Q

from inbox.models import Admission, InboxState, Message, SourceEvent, Turn
from inbox.models.admissions import IN_STATE

_OPEN_ADMISSION = (
    Q(session__isnull=False) | IN_STATE[InboxState.PROCESSING] | IN_STATE[InboxState.NEEDS_REPAIR]
)


def old_events(cutoff: datetime) -> Q:
    admitted = Admission.objects.filter(_OPEN_ADMISSION, event=OuterRef("pk"))
    undecided = Message.objects.filter(due_at__isnull=False, event=OuterRef("pk"))
    return Q(~Exists(admitted), ~Exists(undecided), created_at__lt=cutoff)


def old_messages(cutoff: datetime) -> Q:
    old_event = SourceEvent.objects.filter(old_events(cutoff), pk=OuterRef("event"))
    textless = Q(event=None) | Q(event__wiped_at__isnull=False) | Q(Exists(old_event))
    admitted = Admission.objects.filter(_OPEN_ADMISSION, message=OuterRef("pk"))
    return Q(textless, ~Exists(admitted), due_at=None, received_at__lt=cutoff)


def old_sessions(cutoff: datetime) -> Q:
    in_use = Turn.objects.filter(Q(finished_at=None) | Q(finished_at__gte=cutoff), session=OuterRef("pk"))
    return Q(~Exists(in_use), created_at__lt=cutoff)


def old_turns(cutoff: datetime) -> Q:
    broken = Admission.objects.filter(IN_STATE[InboxState.NEEDS_REPAIR], turn=OuterRef("pk"))
    return Q(~Exists(broken), due_at=None, finished_at__lt=cutoff)


def of_old_turns(cutoff: datetime) -> Q:
    """Match the rows whose `turn` is old enough to prune."""
    return Q(Exists(Turn.objects.filter(old_turns(cutoff), pk=OuterRef("turn"))))
