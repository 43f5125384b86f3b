import uuid
from datetime import datetime
from typing import Any

from django.db import models
from django.utils import timezone

from astrabox.common import values
from astrabox.seams.channel import Binding, ChannelInteraction
from astrabox.work.leases import Leased
from deployments.bindings import trusted_binding
from deployments.models import Agent, Deployment
from inbox.models import Conversation, Message, Question, ReplyFile, Session, Turn
from inbox.models.indexes import where_set


class Subscription(models.Model):
    """A Conversation that a Session's output goes to, whether or not a message asked for it."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="subscriptions", db_index=False)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="+")
    reply_context = models.JSONField()
    position = models.BigIntegerField(default=0)
    """The last entry of the Session's log that was turned into Deliveries."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "conversation"], name="one_subscription")]

    def __str__(self) -> str:
        return f"Subscription {self.pk}"


class DeliveryQuerySet(models.QuerySet["Delivery"]):
    def pausing(self, channel: Any, now: datetime) -> "DeliveryQuerySet":
        """The Deliveries for which the platform asked us to send the Channel nothing until after `now`."""
        return self.filter(pauses_chat=True, conversation__channel=channel, due_at__gt=now)

    def drafts(self) -> "DeliveryQuerySet":
        """The held replies that wait for a person to approve them."""
        return self.filter(stale_at__isnull=False)

    def without_drafts(self) -> "DeliveryQuerySet":
        return self.filter(stale_at=None)


class Delivery(Leased):
    """One message to send. While it has a `due_at` it blocks the later ones in its Conversation."""

    class State(models.TextChoices):
        PENDING = "pending"
        SENDING = "sending"
        DELIVERED = "delivered"
        HELD = "held"
        FAILED = "failed"
        WITHDRAWN = "withdrawn"
        DISMISSED = "dismissed"

    class Kind(models.TextChoices):
        REPLY = "reply"
        FAILURE = "failure"
        NOTICE = "notice"
        TRANSCRIPT = "transcript"
        HANDOVER = "handover"

    class Stream(models.TextChoices):
        OPEN = "open", "Still being written"
        COMPLETE = "complete"

    key = models.UUIDField(default=uuid.uuid4)
    """The idempotency key."""
    deployment = models.ForeignKey(Deployment, models.CASCADE, related_name="deliveries")
    conversation = models.ForeignKey(Conversation, models.SET_NULL, null=True, related_name="deliveries")
    turn = models.ForeignKey(Turn, models.SET_NULL, null=True, related_name="deliveries")
    message = models.ForeignKey(Message, models.SET_NULL, null=True, related_name="notices", db_index=False)
    """What a notice is about. A reply is found through its Turn."""
    question = models.ForeignKey(Question, models.SET_NULL, null=True, related_name="+", db_index=False)
    response_id = models.UUIDField(null=True)
    seq = models.BigIntegerField(default=0)
    """The position in the output log that its text comes from."""
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.REPLY)
    stream = models.CharField(max_length=10, choices=Stream, blank=True)
    part = models.PositiveIntegerField(default=0)
    text = models.TextField()
    file = models.ForeignKey(ReplyFile, models.SET_NULL, null=True, related_name="+", db_index=False)
    """The file that it uploads. `text` is then only a label, and is not sent."""
    interaction = models.JSONField(null=True)
    mentions = models.JSONField(null=True)
    """The sender IDs of the people whom it is to notify."""
    reply_context = models.JSONField()

    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    receipts = models.JSONField(default=list)
    history = models.JSONField(default=list)
    """Its latest attempts, each with `at`, `result` and `error`."""
    possible_duplicate = models.BooleanField(default=False)
    pauses_chat = models.BooleanField(default=False)
    """The platform asked us to send this chat nothing until `due_at`."""
    stale_at = models.DateTimeField(null=True)
    """Set while it is a draft: when it is withdrawn unless somebody has approved it."""
    created_at = models.DateTimeField(default=timezone.now)
    trying_since = models.DateTimeField(null=True)
    delivered_at = models.DateTimeField(null=True)

    objects = DeliveryQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "deliveries"
        default_permissions = ["view"]
        permissions = [("resend_delivery", "Can resend a delivery")]
        indexes = [
            where_set("deployment", "conversation", "id", on="due_at", name="delivery_unfinished"),
            where_set("message", name="delivery_by_message"),
            where_set("file", name="delivery_by_file"),
            where_set("question", name="delivery_by_question"),
            where_set("stale_at", name="delivery_draft"),
            models.Index(
                fields=["state", "id"], condition=models.Q(delivered_at=None), name="delivery_undelivered"
            ),
        ]

    def __str__(self) -> str:
        return f"Delivery {self.pk}"

    @property
    def is_draft(self) -> bool:
        return self.stale_at is not None

    @property
    def is_only_for_api(self) -> bool:
        """Whether it is or was a draft with nowhere to go, as on a webhook that had no callback."""
        if self.reply_context:
            return False
        if self.is_draft:  # An adapter with only one place to post may give an empty route.
            return bool(self.turn and self.turn.message and self.turn.message.reply_context is None)
        return self.state == self.State.DELIVERED and not self.attempts

    def binding(self, deployment: Deployment) -> Binding:
        """The Deployment's settings and this Delivery's keys, as the adapter gets them."""
        return trusted_binding(
            deployment,
            delivery_key=str(self.key),
            delivery_kind="reply" if self.kind == self.Kind.REPLY else "notice",
            delivery_part=self.part,
            conversation_key=self.conversation.key if self.conversation else None,
            citations=self._citations(),
            mentions=self.mentions or [],
        )

    def _citations(self) -> list[dict[str, str]]:
        is_answer = self.kind == self.Kind.REPLY and self.question_id is None
        return (self.turn.citations or []) if is_answer and self.turn else []

    def load_interaction(self) -> ChannelInteraction | None:
        """The question and buttons that go with the text, if any."""
        return values.load(ChannelInteraction, self.interaction) if self.interaction else None


class SourceConnection(Leased):
    """A Deployment's connection to its platform: who holds it, where it has got to, and how it is doing."""

    deployment = models.OneToOneField(Deployment, models.CASCADE, related_name="source")
    cursor = models.JSONField(null=True)
    cursor_revision = models.PositiveIntegerField(default=0)
    """The Deployment's revision when the connection that saved the cursor was opened."""
    account_revision = models.PositiveIntegerField(default=0)
    """The revision at which the account may last have changed. An older cursor is not used."""
    last_received_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ["view"]

    def __str__(self) -> str:
        return f"Connection {self.pk}"


class Room(models.Model):
    """A group chat in the console. What is said there is stored as for any platform."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    title = models.CharField(max_length=200)
    agents = models.ManyToManyField(Agent, related_name="+")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.title
