"""The inbox's background work, and the rows that its sweeps look for."""

from datetime import datetime
from typing import Any

from django.conf import settings
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Window
from django.db.models.functions import RowNumber
from django.db.models.signals import pre_delete
from django.dispatch import receiver

from astrabox.work.runner import Work
from deployments.models import Deployment
from inbox.agent.voice import post_transcript
from inbox.messages import events
from inbox.models import Admission, Attachment, Message, Stage, Turn
from inbox.turns import queue
from inbox.turns.run import advance_session, advance_turn


def _agents_at_their_limit() -> QuerySet[Any, Any]:
    """Their backlog cannot start, and would fill a sweep's batch ahead of work that can."""
    running = Turn.objects.filter(due_at__isnull=False, leased=True).values("agent").annotate(n=Count("pk"))
    return running.filter(n__gte=F("agent__max_concurrent_turns")).values("agent")


def _sessions_due(now: datetime) -> QuerySet[Any, int]:
    busy = Turn.objects.filter(session=OuterRef("session"), due_at__isnull=False)
    due = Admission.objects.filter(~Exists(busy), due_at__lte=now, session__deployment__enabled=True).exclude(
        session__deployment__agent__in=_agents_at_their_limit()
    )
    # Deployments take turns, so that one's backlog cannot fill the batch.
    place = Window(RowNumber(), partition_by="session__deployment", order_by="due_at")
    return due.order_by(place, "due_at").values_list("session", flat=True)


def _turns_due(now: datetime) -> QuerySet[Any, int]:
    blocked = Q(session__deployment__enabled=False) | Q(agent__in=_agents_at_their_limit())
    paused = Q(blocked, state=Turn.State.READY)
    return Turn.objects.filter(~paused, due_at__lte=now).order_by("due_at").values_list("pk", flat=True)


def _transcripts_due(now: datetime) -> QuerySet[Any, int]:
    due = Message.objects.filter(due_at__lte=now, stage=Stage.TRANSCRIPT, deployment__enabled=True)
    return due.order_by("due_at").values_list("pk", flat=True)


sessions = Work("session", advance_session, _sessions_due, slots=settings.WORKER_TURNS, urgent=True)
turns = Work("turn", advance_turn, _turns_due, slots=settings.WORKER_TURNS)
transcripts = Work("transcript", post_transcript, _transcripts_due, slots=4)


@receiver(pre_delete, sender=Deployment)
def _drop_work(instance: Deployment, **_: Any) -> None:
    """Admissions outlive their Deployment, as Inbox items with nothing left to run."""
    queue.dequeue(Admission.objects.filter(session__deployment=instance))
    events.drop_files(Attachment.objects.filter(message__deployment=instance).exclude(file=""))
