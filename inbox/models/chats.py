"""Where things are said, and the one stored copy of each."""

from django.db import models
from django.utils import timezone

from astrabox.common.limits import KEY_CHARS
from deployments.models import Agent, Deployment
from inbox.models.indexes import where_set


class Channel(models.Model):
    """A DM or a group."""

    class Kind(models.TextChoices):
        DM = "dm", "Direct"
        GROUP = "group"

    lane = models.CharField(max_length=64)
    """Who sees the same message IDs here: one Deployment, or a Team on one server."""
    key = models.CharField(max_length=KEY_CHARS)
    kind = models.CharField(max_length=5, choices=Kind)
    title = models.CharField(max_length=200, blank=True)
    deployment = models.ForeignKey(Deployment, models.CASCADE, null=True, related_name="+")
    """Empty when a Team shares it."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["lane", "key"], name="one_channel_per_key")]

    def __str__(self) -> str:
        return self.title or self.key

    @property
    def roomless(self) -> bool:
        """Whether its adapter named no room, so that it stands for one Conversation."""
        return self.lane.startswith("roomless:")


class Conversation(models.Model):
    """A Channel, thread or reply chain, as one Deployment sees it."""

    deployment = models.ForeignKey(Deployment, models.CASCADE, related_name="conversations", db_index=False)
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="conversations")
    key = models.CharField(max_length=KEY_CHARS)
    answered_revision = models.PositiveIntegerField(default=0)
    """The Deployment's revision under which the Agent last answered here."""
    handed_over_until = models.DateTimeField(null=True)
    """The `ends_at` of its open Handover, repeated here so that deciding needs no further query."""
    has_unasked_posts = models.BooleanField(default=False)
    """A schedule or an event hook posts here, outside the Session that answers here."""

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["deployment", "key", "channel"], name="one_conversation_per_key")
        ]

    def __str__(self) -> str:
        return self.key


class ReportState(models.TextChoices):
    PROGRESS = "progress"
    COMPLETED = "completed"
    BLOCKED = "blocked"
    WAITING_HUMAN = "waiting-human", "Waiting for a person"
    FAILED = "failed"


class SourceEvent(models.Model):
    """Something that was said. Prompts are rendered from these rows, so wiping one reaches them all."""

    class Kind(models.TextChoices):
        PERSON = "person"
        AGENT = "agent"
        REPORT = "report"
        WAKE = "wake"
        BRIEF = "brief"
        EVENT = "event"

    kind = models.CharField(max_length=10, choices=Kind, default=Kind.PERSON)
    participant = models.CharField(max_length=KEY_CHARS, blank=True)
    sender_name = models.CharField(max_length=200, blank=True)
    agent = models.ForeignKey(Agent, models.SET_NULL, null=True, related_name="+", db_index=False)
    """The author of a reply."""
    text = models.TextField(blank=True)
    has_files = models.BooleanField(default=False)
    has_quotes = models.BooleanField(default=False)
    """Whether a Message of it has Quotes, so that no other pays for looking."""
    transcript = models.TextField(blank=True)
    transcript_posted = models.BooleanField(default=False)
    assignment = models.ForeignKey(
        "Assignment", models.SET_NULL, null=True, related_name="reports", db_index=False
    )
    report_state = models.CharField(max_length=15, choices=ReportState, blank=True)
    sent_at = models.DateTimeField(default=timezone.now)
    created_at = models.DateTimeField(default=timezone.now)
    wiped_at = models.DateTimeField(null=True)
    """When its text and files were removed: by a recall, an erasure or pruning."""

    class Meta:
        indexes = [where_set("assignment", name="event_by_assignment")]

    def __str__(self) -> str:
        return f"Event {self.pk}"


class ChannelPlacement(models.Model):
    """Where a SourceEvent appeared, and under which of the platform's IDs."""

    event = models.OneToOneField(SourceEvent, models.CASCADE, primary_key=True, related_name="placement")
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="placements", db_index=False)
    key = models.CharField(max_length=KEY_CHARS)
    reply_in = models.CharField(max_length=KEY_CHARS, null=True)  # noqa: DJ001  (null keeps its index small)
    """For an Agent's reply, the key of its Conversation. Teammates find it by that."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["channel", "key"], name="one_event_per_platform_id")]
        indexes = [where_set("channel", "reply_in", "event", on="reply_in", name="replies_by_conversation")]

    def __str__(self) -> str:
        return self.key


class Alias(models.Model):
    """A platform ID that is no `dedup_key`: the receipt of something we sent, or a second name for an ID."""

    deployment = models.ForeignKey(Deployment, models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=KEY_CHARS)
    same_as = models.CharField(max_length=KEY_CHARS, blank=True)
    conversation = models.ForeignKey(Conversation, models.CASCADE, null=True, related_name="+")
    turn = models.ForeignKey("Turn", models.SET_NULL, null=True, related_name="receipts")
    question = models.ForeignKey("Question", models.SET_NULL, null=True, related_name="+", db_index=False)

    class Meta:
        verbose_name_plural = "aliases"
        constraints = [models.UniqueConstraint(fields=["deployment", "key"], name="one_alias_per_key")]
        indexes = [where_set("question", name="alias_by_question")]

    def __str__(self) -> str:
        return self.key
