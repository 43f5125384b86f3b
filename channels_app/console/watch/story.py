"""One message's story: everything that happened to it, in order."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Prefetch

from astrabox.common import values
from channels_app.queries import deliveries_of
from deployments.models import AuditEntry
from inbox.models import Message, Question, ToolCall, Turn
from judges.decision.case import Findings

RUN_DETAIL: tuple[Any, ...] = (
    Prefetch("tool_calls", ToolCall.objects.order_by("id")),
    Prefetch("questions", Question.objects.order_by("id")),
)


@dataclass(frozen=True)
class Chapter:
    kind: str
    """Names its template."""
    at: datetime
    after: timedelta
    """Since the message was received."""
    subject: Any

    @property
    def key(self) -> str:
        return f"{self.kind}-{getattr(self.subject, 'pk', self.at.timestamp())}"

    @property
    def template(self) -> str:
        return f"console/watch/chapters/{self.kind}.html"


def story_of(message: Message) -> list[Chapter]:
    happenings = sorted(_happenings(message), key=lambda happening: happening[1])
    return [Chapter(kind, at, at - message.received_at, subject) for kind, at, subject in happenings]


def _happenings(message: Message) -> Iterator[tuple[str, datetime, Any]]:
    yield "received", message.received_at, message
    for earlier in values.load(Findings, message.findings or {}).overruled:
        yield "overruled", datetime.fromisoformat(earlier.at), earlier
    yield "decided", message.decided_at or message.stage_since or message.received_at, message
    if message.recalled_at:
        yield "recalled", message.recalled_at, message
    if message.answered_by:
        yield "answered", message.answered_by.received_at, message.answered_by
    deliveries = set(deliveries_of(message))
    for turn in _turns(message):
        yield "turn", turn.created_at, turn
        deliveries.update(turn.deliveries.all())
    for delivery in sorted(deliveries, key=lambda delivery: delivery.pk):
        yield "delivery", delivery.created_at, delivery
    admission = getattr(message, "admission", None)
    if admission and admission.observed_at and message.turn_id is None:
        yield "read", admission.observed_at, admission
    for entry in AuditEntry.objects.filter(target_type="message", target_id=str(message.pk)):
        yield "operator", entry.created_at, entry
    if admission:
        for entry in AuditEntry.objects.filter(target_type="admission", target_id=str(admission.pk)):
            yield "operator", entry.created_at, entry


def _turns(message: Message) -> list[Turn]:
    """The Turn that ran it, and the earlier ones that an operator ran again."""
    earlier = Turn.objects.filter(message=message).values_list("pk", flat=True)
    turns = Turn.objects.filter(pk__in=[*earlier, message.turn_id])
    return list(turns.prefetch_related(*RUN_DETAIL, "deliveries"))
