"""What makes an Agent post unasked, and the record of each time that it was due to."""

import uuid
from typing import Any
from zoneinfo import ZoneInfo

from django.db import models
from django.utils import timezone

from astrabox.common import limits
from deployments.fields import EncryptedJSONField
from deployments.models import Deployment, Role
from deployments.models.base import new_secret
from deployments.models.deployments import validate_timezone
from inbox.models.admissions import Admission
from inbox.models.chats import Conversation
from inbox.models.indexes import where_set
from inbox.models.messages import Message
from inbox.models.sessions import Session


class Poster(models.Model):
    """Something that posts into one room with no message to answer."""

    name = models.CharField(max_length=100, blank=True)
    deployment = models.ForeignKey(Deployment, models.CASCADE, related_name="%(class)ss")
    room = models.CharField(max_length=limits.KEY_CHARS, help_text="Its ID, as in access rules.")
    enabled = models.BooleanField(default=True)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="+", blank=True)
    reply_context = models.JSONField(default=dict, blank=True)
    """The adapter's route into `conversation`."""
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name or f"{str(self._meta.verbose_name).capitalize()} for {self.room}"


class Schedule(Poster):
    """Posts `text`, or runs `instruction`, once or by cron. One with a `message` is a reminder."""

    instruction = models.TextField(blank=True, max_length=limits.INSTRUCTION_CHARS)
    text = models.TextField(blank=True, max_length=limits.REPLY_CHARS)
    at = models.DateTimeField(null=True, blank=True)
    cron = models.CharField(max_length=200, blank=True)
    timezone = models.CharField("time zone", max_length=64, blank=True, validators=[validate_timezone])
    due_at = models.DateTimeField(null=True, blank=True, editable=False)
    """Its next time. Empty when it is disabled, or has none left."""
    message = models.ForeignKey(
        Message, models.CASCADE, null=True, blank=True, related_name="reminders", db_index=False
    )
    """The message that asked for the reminder."""

    class Meta:
        indexes = [
            where_set("due_at", name="schedule_due"),
            where_set("message", name="schedule_by_message"),
        ]

    def __str__(self) -> str:
        return f"Reminder in {self.room}" if self.message_id else super().__str__()

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)


class EventHook(Poster):
    """An address that another service posts JSON to, for the Agent to act on in a room."""

    class Verification(models.TextChoices):
        BEARER = "bearer", "Bearer token"
        STANDARD_WEBHOOKS = "standard_webhooks", "Standard Webhooks"
        GITHUB = "github", "GitHub"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    instruction = models.TextField(max_length=limits.INSTRUCTION_CHARS)
    verification = models.CharField(max_length=20, choices=Verification, default=Verification.BEARER)
    secret: Any = EncryptedJSONField(default=new_secret)
    role = models.ForeignKey(Role, models.PROTECT, null=True, blank=True, related_name="+")
    """The role whose tools its Turns get. Without one they get none."""


class Run(models.Model):
    """One time that a schedule fell due, or one event that a hook received."""

    uid = models.UUIDField(default=uuid.uuid4)
    """The `response_id` of the Deliveries of a fixed text."""
    schedule = models.ForeignKey(Schedule, models.CASCADE, null=True, related_name="runs")
    hook = models.ForeignKey(EventHook, models.CASCADE, null=True, related_name="runs")
    key = models.CharField(max_length=100, null=True)  # noqa: DJ001  (nulls never collide)
    """What a repeat would share with it: a schedule's time, or a digest of the sender's ID for the event."""
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="+")
    cause = models.CharField(max_length=300)
    """A sentence that says why it ran."""
    payload = models.TextField(blank=True)
    admission = models.OneToOneField(Admission, models.SET_NULL, null=True, related_name="run")
    """Its place in the queue, and then its Turn. Empty for a fixed text."""
    useful_until = models.DateTimeField()
    skip_code = models.CharField(max_length=30, blank=True)
    skip_reason = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ["view"]
        constraints = [
            models.UniqueConstraint(fields=["schedule", "key"], name="one_run_per_time"),
            models.UniqueConstraint(fields=["hook", "key"], name="one_run_per_event"),
        ]

    def __str__(self) -> str:
        return f"{'Event' if self.hook_id else 'Run'} {self.pk}"

    @property
    def poster(self) -> Schedule | EventHook:
        found = self.hook or self.schedule
        assert found is not None
        return found


class Wake(models.Model):
    """A wake-up call's idempotency key, and the one Conversation that its reply goes to."""

    admission = models.OneToOneField(Admission, models.CASCADE, related_name="wake")
    session = models.ForeignKey(Session, models.CASCADE, related_name="+")
    key = models.CharField(max_length=limits.KEY_CHARS, null=True)  # noqa: DJ001  (nulls never collide)
    conversation = models.ForeignKey(Conversation, models.CASCADE, null=True, related_name="+")

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["session", "key"], name="one_wake_per_key")]

    def __str__(self) -> str:
        return f"Wake {self.pk}"
