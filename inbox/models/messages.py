"""One Deployment's record of each inbound."""

import uuid
from typing import Any

from django.db import models
from django.utils import timezone

from astrabox.common import values
from astrabox.common.limits import KEY_CHARS
from astrabox.work.leases import Leased
from deployments.models import Deployment
from inbox.messages.facts import Facts, Terms
from inbox.messages.reasons import Outcome, Reason
from inbox.models.chats import Channel, Conversation, SourceEvent
from inbox.models.indexes import plus_zero, where_set

_UNDECIDED = models.Q(due_at__isnull=False)
WAITING = _UNDECIDED & models.Q(waits_until__isnull=False)
"""The questions that people may answer first, and that are not decided yet."""


class Stage(models.TextChoices):
    """What a Message that has a `due_at` is waiting for."""

    OBSERVATION = "observation"
    QUOTE = "quote"
    SCREENING = "screening"
    PEOPLE = "people"
    SEARCHING = "searching"
    JUDGING = "judging"
    TRANSCRIPT = "transcript"


class Exposure(models.TextChoices):
    """How a message's text may reach a prompt, other than by being answered."""

    NONE = "none", "Never"
    ON_REQUEST = "on_request", "Only through channel_read"
    CONTEXT = "context", "As context"


class Message(Leased):
    """What was decided about one `dedup_key`, and the route of its reply. The text is on its event."""

    deployment = models.ForeignKey(Deployment, models.CASCADE, related_name="messages", db_index=False)
    dedup_key = models.CharField(max_length=KEY_CHARS)
    participant = models.CharField(max_length=KEY_CHARS, blank=True)
    channel = models.ForeignKey(Channel, models.SET_NULL, null=True, related_name="messages", db_index=False)
    conversation = models.ForeignKey(
        Conversation, models.SET_NULL, null=True, related_name="messages", db_index=False
    )
    event = models.ForeignKey(SourceEvent, models.SET_NULL, null=True, related_name="messages")
    reply_context = models.JSONField(null=True)
    private_reply_context = models.JSONField(null=True)
    received_at = models.DateTimeField(default=timezone.now)
    recalled_at = models.DateTimeField(null=True)

    facts_data = models.JSONField(null=True)
    """Empty while only a recall or an ignored event has named this key."""
    revision = models.PositiveIntegerField(default=0)
    frame = models.JSONField(null=True)
    """The rules as they stood on arrival. Only `judges` reads this, and `findings`."""
    findings = models.JSONField(null=True)
    terms_data = models.JSONField(null=True)
    judge_usage = models.JSONField(null=True)
    """The `Usage` of every call to the judge about it, whether or not that gave a verdict."""

    stage = models.CharField(max_length=12, choices=Stage, blank=True)
    stage_since = models.DateTimeField(null=True)
    tier = models.CharField(max_length=10, blank=True)
    exposure = models.CharField(max_length=10, choices=Exposure, default=Exposure.NONE)
    outcome = models.CharField(max_length=10, choices=Outcome, default=Outcome.PENDING)
    reason_code = models.CharField(max_length=30, choices=[(code, code) for code in Reason.values])
    reason = models.TextField()
    steps = models.JSONField(default=list)
    """How it was decided, as pairs of a step's name and a sentence."""
    decided_at = models.DateTimeField(null=True)
    turn = models.ForeignKey("Turn", models.SET_NULL, null=True, related_name="messages", db_index=False)
    """The Turn that ran it. Being shown as context is not running."""
    waits_until = models.DateTimeField(null=True)
    """Set on a question that people may answer first: when the wait for them ends, or ended."""
    answered_by = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+", db_index=False)
    """For such a question, the first line by another person that answered it, during the wait or after."""
    should_answer = models.BooleanField(null=True)
    """An administrator's mark, which backtests score against."""

    class Meta:
        default_permissions = ["view"]
        permissions = [
            ("run_message", "Can have a message answered"),
            ("mark_message", "Can mark a decision"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["deployment", "dedup_key"], name="one_message_per_key")
        ]
        indexes = [
            models.Index(fields=["deployment", "id"], name="message_by_deployment"),
            models.Index(fields=["conversation", "id"], name="message_by_conversation"),
            models.Index(fields=["channel", "id"], name="message_by_channel"),
            where_set("turn", name="message_by_turn"),
            where_set("due_at", name="message_due"),
            where_set("answered_by", name="message_by_answer"),
            models.Index(
                "stage", plus_zero("conversation"), "id", name="message_by_stage", condition=_UNDECIDED
            ),
            models.Index(
                plus_zero("channel"), "participant", "id", name="message_waiting_by_asker", condition=WAITING
            ),
        ]

    def __str__(self) -> str:
        return f"Message {self.pk}"

    @property
    def facts(self) -> Facts:
        return values.load(Facts, self.facts_data or {"chat": ""})

    @property
    def terms(self) -> Terms:
        return values.load(Terms, self.terms_data or {})

    @property
    def text(self) -> str:
        """The message's text.

        It is empty until the sender and the chat are known to be served, and for a refused message.
        """
        return self.event.text if self.event and self.tier else ""

    @staticmethod
    def ending(outcome: Outcome, reason: Reason, detail: str = "") -> dict[str, Any]:
        return {"outcome": outcome, "reason_code": reason, "reason": reason.sentence(detail)}


def _file_name(attachment: "Attachment", name: str) -> str:
    """Make a random storage path for a file. Senders choose file names, so those never become paths."""
    name = uuid.uuid4().hex
    return f"{name[:2]}/{name}"


class Attachment(models.Model):
    """A file that a message carries. It is fetched when the message runs."""

    class State(models.TextChoices):
        LISTED = "listed"
        FETCHED = "fetched"
        REFUSED = "refused"

    message = models.ForeignKey(Message, models.CASCADE, null=True, related_name="attachments")
    quote = models.ForeignKey("Quote", models.CASCADE, null=True, related_name="attachments")
    """Set in place of `message` for a file of a quoted message that we never received."""
    src = models.TextField(blank=True)
    kind = models.CharField(max_length=10)
    media = models.CharField(max_length=10)
    name = models.CharField(max_length=255)
    state = models.CharField(max_length=10, choices=State, default=State.LISTED)
    error = models.TextField(blank=True)
    file = models.FileField(upload_to=_file_name, blank=True)
    media_type = models.CharField(max_length=100, blank=True)
    text = models.TextField(null=True)  # noqa: DJ001  (an empty file differs from an unreadable one)

    def __str__(self) -> str:
        return self.name
