"""The compiled queries that queue, start and finish a Turn."""

from datetime import date, datetime
from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Window
from django.db.models.functions import RowNumber
from django.db.models.lookups import In

from astrabox.db.statements import compiled
from deployments.models import Agent, Deployment
from inbox.messages.reasons import Outcome
from inbox.models import (
    Admission,
    DailyUsage,
    InboxState,
    Message,
    Question,
    Session,
    Turn,
)
from inbox.models.admissions import IN_STATE

_QUEUE_WINDOW = 500
_KEEPS_SESSION_BUSY = Q(due_at__isnull=False) & ~Q(state=Turn.State.ASKING)


@compiled
def session_by_key(deployment: Deployment, key: str) -> QuerySet[Session]:
    return Session.objects.filter(deployment=deployment, key=key)


@compiled
def deployment_id_of_session(session_id: int) -> QuerySet[Session, UUID]:
    return Session.objects.filter(pk=session_id).values_list("deployment", flat=True)


@compiled
def session_with_account(session_id: int) -> QuerySet[Session]:
    return Session.objects.select_related("account").filter(pk=session_id)


@compiled
def busy_sessions(agent: Agent) -> QuerySet[Turn, tuple[int, bool]]:
    """Select each busy Session, and whether its Turn is running. For a Session with two, that one is last."""
    return (
        Turn.objects.filter(_KEEPS_SESSION_BUSY, agent=agent)
        .order_by("leased")
        .values_list("session", "leased")
    )


def turns_at_work(agent: Any, session: Any) -> QuerySet[Turn]:
    """Select the Session's Turns that a worker or a remote runtime is working on."""
    at_work = (Turn.State.RUNNING, Turn.State.DEFERRED)
    return Turn.objects.filter(agent=agent, session=session, due_at__isnull=False, state__in=at_work)


@compiled
def queued_admissions(session: Session) -> QuerySet[Admission]:
    waiting = Admission.objects.filter(session=session).select_related(
        "message__conversation__channel", "event"
    )
    return waiting.order_by("id")[:_QUEUE_WINDOW]


@compiled
def rows_by_id(model: type[Admission | Message], ids: list[int]) -> QuerySet[Admission | Message]:
    return model.objects.filter(pk__in=ids)


@compiled
def unseen_admissions(message_ids: list[int]) -> QuerySet[Admission]:
    return Admission.objects.filter(IN_STATE[InboxState.PENDING], In(F("message"), message_ids), session=None)


@compiled
def admissions_of_turn(turn: Turn) -> QuerySet[Admission]:
    return Admission.objects.filter(turn=turn)


@compiled
def pending_messages_of_turn(turn: Turn) -> QuerySet[Message]:
    return Message.objects.filter(turn=turn, outcome=Outcome.PENDING)


@compiled
def waiting_sessions_of_agent(
    agent: Agent, now: datetime
) -> QuerySet[Admission, tuple[int, UUID, int | None]]:
    due = Admission.objects.filter(
        due_at__lte=now, session__deployment__agent=agent, session__deployment__enabled=True
    )
    return due.order_by("due_at").values_list("session", "session__deployment", "session__channel")[:500]


@compiled
def places_served_since(agent: Agent, turn_id: int) -> QuerySet[Turn, tuple[int, UUID, int | None]]:
    """Select the Deployment and Channel of each of the Agent's later Turns, oldest first."""
    later = Turn.objects.filter(agent=agent, pk__gt=turn_id).order_by("pk")
    return later.values_list("pk", "session__deployment", "session__channel")


@compiled
def open_question_ids(deployment_id: UUID, now: datetime) -> QuerySet[Question, int]:
    return Question.objects.filter(deployment=deployment_id, expires_at__gt=now).values_list("pk", flat=True)


@compiled
def usage_on_day(agent: Agent, day: date) -> QuerySet[DailyUsage]:
    return DailyUsage.objects.filter(agent=agent, day=day)


def _agents_at_their_limit() -> QuerySet[Any, Any]:
    """Select the Agents that run as many Turns as they may.

    Their backlog cannot start, and would fill a sweep's batch ahead of work that can.
    """
    running = Turn.objects.filter(due_at__isnull=False, leased=True).values("agent").annotate(n=Count("pk"))
    return running.filter(n__gte=F("agent__max_concurrent_turns")).values("agent")


@compiled
def due_session_ids(now: datetime) -> QuerySet[Any, int]:
    busy = Turn.objects.filter(_KEEPS_SESSION_BUSY, agent=OuterRef("agent"), session=OuterRef("session"))
    due = Admission.objects.filter(~Exists(busy), due_at__lte=now, session__deployment__enabled=True).exclude(
        session__deployment__agent__in=_agents_at_their_limit()
    )
    # Channels and Deployments take turns, so that one's backlog cannot fill the batch.
    in_channel = Window(
        RowNumber(), partition_by=["session__deployment", "session__channel"], order_by="due_at"
    )
    in_deployment = Window(RowNumber(), partition_by="session__deployment", order_by="due_at")
    return due.order_by(in_channel, in_deployment, "due_at").values_list("session", flat=True)


@compiled
def due_turn_ids(now: datetime) -> QuerySet[Any, int]:
    blocked = Q(session__deployment__enabled=False) | Q(agent__in=_agents_at_their_limit())
    blocked |= Q(Exists(turns_at_work(OuterRef("agent"), OuterRef("session"))))
    paused = Q(blocked, state=Turn.State.READY)
    return Turn.objects.filter(~paused, due_at__lte=now).order_by("due_at").values_list("pk", flat=True)
