"""Reading the Bot Inbox, which is built from Admissions, SourceEvents and placements. It writes nothing."""

from dataclasses import dataclass
from datetime import datetime

from django.core import signing
from django.db.models import Q, QuerySet

from astrabox.api.pagination import PAGE_SIZE, invalid_cursor
from deployments.models import Agent
from inbox.models import Admission, InboxState, SourceEvent
from inbox.models.admissions import IN_STATE

COUNT_CAP = 1000

_SUMMARY_CHARS = 200


@dataclass(frozen=True)
class InboxItem:
    id: int
    source_event_id: int
    state: InboxState
    kind: str
    sender: str
    summary: str
    created_at: datetime
    source_available: bool
    channel_id: int | None
    message_id: int | None
    assignment_id: int | None
    assignment_session_id: int | None
    report_state: str | None
    turn_id: int | None
    observed_at: datetime | None
    ignored_at: datetime | None
    ignored_by_session_id: int | None


@dataclass(frozen=True)
class InboxPage:
    items: list[InboxItem]
    next_cursor: str | None


def inbox_page(
    agent: Agent, *, state: InboxState | None = None, cursor: str | None = None, limit: int = PAGE_SIZE
) -> InboxPage:
    """Return a page of the Inbox, newest first.

    A cursor is signed for its Agent, and refused for any other.
    """
    rows = _admissions(agent, state).select_related("event__placement", "event__assignment")
    if cursor:
        rows = rows.filter(_older_than(agent, cursor))
    found = list(rows.order_by("-event_created_at", "-event_id", "-id")[: limit + 1])
    next_cursor = _cursor_after(agent, found[limit - 1]) if len(found) > limit else None
    return InboxPage([item_of(admission) for admission in found[:limit]], next_cursor)


def inbox_counts(agent: Agent) -> dict[InboxState, int]:
    """Count the items in each state, up to `COUNT_CAP`, so that it costs the same in a large Inbox."""
    return {state: _admissions(agent, state).values("id")[:COUNT_CAP].count() for state in InboxState}


def item_of(admission: Admission) -> InboxItem:
    event = admission.event
    placement = getattr(event, "placement", None) if admission.message_id and not event.wiped_at else None
    return InboxItem(
        id=admission.pk,
        source_event_id=event.pk,
        state=admission.state,
        kind=event.kind,
        sender=event.sender_name or event.participant,
        summary=_summary(event),
        created_at=event.created_at,
        source_available=bool(placement or event.assignment),
        channel_id=placement.channel_id if placement else None,
        message_id=admission.message_id if placement else None,
        assignment_id=event.assignment_id,
        assignment_session_id=event.assignment.session_id if event.assignment else None,
        report_state=event.report_state or None,
        turn_id=admission.turn_id,
        observed_at=admission.observed_at,
        ignored_at=admission.ignored_at,
        ignored_by_session_id=admission.ignored_by_id,
    )


def _summary(event: SourceEvent) -> str:
    if event.wiped_at:
        return "(removed)"
    text = " ".join(event.text[: _SUMMARY_CHARS * 4].split())
    return text if len(text) <= _SUMMARY_CHARS else text[: _SUMMARY_CHARS - 1] + "…"


def _admissions(agent: Agent, state: InboxState | None) -> QuerySet[Admission]:
    return Admission.objects.filter(IN_STATE[state] if state else Q(), agent=agent, listed=True)


def _cursor_after(agent: Agent, last: Admission) -> str:
    position = [last.event_created_at.isoformat(), last.event_id, last.pk]
    return signing.Signer(salt=f"inbox:{agent.pk}").sign_object(position)


def _older_than(agent: Agent, cursor: str) -> Q:
    try:
        created_at, event_id, pk = signing.Signer(salt=f"inbox:{agent.pk}").unsign_object(cursor)
    except signing.BadSignature:
        raise invalid_cursor() from None
    earlier = Q(event_created_at__lt=created_at) | Q(event__lt=event_id) | Q(event=event_id, pk__lt=pk)
    return Q(event_created_at__lte=created_at) & earlier
