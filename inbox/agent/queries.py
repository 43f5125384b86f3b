"""The compiled queries that gather a Turn's history and context."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.db.models.fields.json import KT

from astrabox.db.statements import compiled
from inbox.models import Conversation, Exposure, Message, Session, SourceEvent, Stage, Turn

_EVENT_FIELDS = ("id", "kind", "participant", "sender_name", "agent_id", "text", "sent_at", "has_files")


_REPORT_FIELDS = ("assignment_id", "report_state")


@compiled
def turns_between(session: Session, after: int, before: int) -> QuerySet[Turn, Any]:
    earlier = Turn.objects.filter(session=session, pk__gt=after, pk__lt=before).order_by("-id")
    rows = earlier.annotate(context_from=KT("terms_data__context__from"))
    return rows.values_list("inputs", "asides", "text", "state", "context_from", "created_at", named=True)


@compiled
def events_with_text(ids: list[int]) -> QuerySet[SourceEvent, Any]:
    kept = SourceEvent.objects.filter(pk__in=ids, wiped_at=None)
    return kept.values_list(*_EVENT_FIELDS, "has_quotes", *_REPORT_FIELDS, named=True)


@compiled
def last_seen_positions(session: Session, conversation: Conversation) -> QuerySet[Turn, tuple[int, int]]:
    earlier = Turn.objects.filter(session=session, conversation=conversation).exclude(
        state=Turn.State.REPLACED
    )
    return earlier.order_by("-id").values_list("seen_message", "seen_reply")


@compiled
def context_messages(conversation: Conversation, after: int, until: int) -> QuerySet[Message, Any]:
    since = Message.objects.filter(conversation=conversation, pk__gt=after, pk__lte=until).order_by("-id")
    shown = since.filter(exposure=Exposure.CONTEXT, event__wiped_at=None)
    return shown.values_list("event", "pk", "tier", "event__agent")


@compiled
def due_transcript_ids(now: datetime) -> QuerySet[Any, int]:
    due = Message.objects.filter(due_at__lte=now, stage=Stage.TRANSCRIPT, deployment__enabled=True)
    return due.order_by("due_at").values_list("pk", flat=True)
