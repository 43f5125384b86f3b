"""Admissions, which track what an Agent has done about each thing that was said."""

from django.db import models
from django.db.models import Q

from deployments.models import Agent
from inbox.models.chats import SourceEvent
from inbox.models.indexes import where_set
from inbox.models.messages import Message


class InboxState(models.TextChoices):
    PENDING = "pending"
    PROCESSING = "processing"
    HANDLED = "handled"
    IGNORED = "ignored"
    NEEDS_REPAIR = "needs_repair", "Needs repair"


_OPEN = Q(ignored_at__isnull=True, handled_at__isnull=True, failed_at__isnull=True)
IN_STATE = {
    InboxState.PENDING: _OPEN & Q(turn__isnull=True),
    InboxState.PROCESSING: _OPEN & Q(turn__isnull=False),
    InboxState.HANDLED: Q(ignored_at__isnull=True, handled_at__isnull=False),
    InboxState.IGNORED: Q(ignored_at__isnull=False),
    InboxState.NEEDS_REPAIR: Q(ignored_at__isnull=True, handled_at__isnull=True, failed_at__isnull=False),
}
_INBOX_ORDER = ["agent", "event_created_at", "event", "id"]


class Admission(models.Model):
    """One Agent's record of one SourceEvent.

    It stores no text, and the Inbox's five states are derived from its other fields.
    """

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="admissions", db_index=False)
    event = models.ForeignKey(SourceEvent, models.CASCADE, related_name="admissions")
    event_created_at = models.DateTimeField()
    """Repeated here so that one index orders a page of the Inbox."""
    message = models.OneToOneField(Message, models.SET_NULL, null=True, related_name="admission")
    listed = models.BooleanField(default=True)
    """False for what the Agent tells its own Assignments, which is no item of its Inbox."""

    session = models.ForeignKey("Session", models.SET_NULL, null=True, related_name="queue", db_index=False)
    """The Session that it is queued in, until a Turn takes it."""
    due_at = models.DateTimeField(null=True)
    """When it starts a Turn. Without one it only joins the next."""

    turn = models.ForeignKey("Turn", models.SET_NULL, null=True, related_name="admissions", db_index=False)
    observed_at = models.DateTimeField(null=True)
    handled_at = models.DateTimeField(null=True)
    failed_at = models.DateTimeField(null=True)
    ignored_at = models.DateTimeField(null=True)
    ignored_by = models.ForeignKey("Session", models.SET_NULL, null=True, related_name="+", db_index=False)

    class Meta:
        default_permissions = ["view"]
        permissions = [("repair_admission", "Can retry or dismiss an item that needs repair")]
        indexes = [
            models.Index(fields=_INBOX_ORDER, name="inbox_all"),
            *(
                models.Index(fields=_INBOX_ORDER, name=f"inbox_{state}", condition=q)
                for state, q in IN_STATE.items()
            ),
            where_set("session", name="admission_queued"),
            where_set("due_at", name="admission_due"),
            where_set("turn", name="admission_by_turn"),
            where_set("ignored_by", name="admission_by_ignorer"),
        ]

    def __str__(self) -> str:
        return f"Admission {self.pk}"

    @property
    def state(self) -> InboxState:
        if self.ignored_at:
            return InboxState.IGNORED
        if self.handled_at:
            return InboxState.HANDLED
        if self.failed_at:
            return InboxState.NEEDS_REPAIR
        return InboxState.PROCESSING if self.turn_id else InboxState.PENDING
