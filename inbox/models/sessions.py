"""The Agent's histories, and the runs in them."""

import uuid

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from astrabox.common import values
from astrabox.common.limits import KEY_CHARS
from astrabox.seams.agent_runtime import Ask
from astrabox.work.leases import Leased
from deployments.models import Agent, Deployment
from inbox.messages.facts import Terms
from inbox.models.chats import Channel, Conversation, SourceEvent
from inbox.models.indexes import where_set
from inbox.models.messages import Message

UNASKED_PREFIX = "unasked:"


class Session(models.Model):
    """What the Agent remembers of one Conversation, or a whole Channel, under one account."""

    deployment = models.ForeignKey(Deployment, models.CASCADE, related_name="sessions", db_index=False)
    key = models.CharField(max_length=100)
    channel = models.ForeignKey(Channel, models.SET_NULL, null=True, related_name="sessions")
    conversation = models.ForeignKey(Conversation, models.SET_NULL, null=True, related_name="sessions")
    """The Conversation that it began in."""
    account = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    is_assignment = models.BooleanField(default=False)
    history_after = models.BigIntegerField(default=0)
    """The last Turn before `/new`."""
    attached = models.JSONField(default=dict)
    """Feature contexts by name, each with its entity, the Turns that it has left and its source event."""
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ["view"]
        permissions = [("wake_session", "Can wake the Agent in a session")]
        constraints = [models.UniqueConstraint(fields=["deployment", "key"], name="one_session_per_key")]

    def __str__(self) -> str:
        return f"Session {self.pk}"

    @property
    def posts_unasked(self) -> bool:
        """Whether it belongs to a schedule or an event hook."""
        return self.key.startswith(UNASKED_PREFIX)


class Turn(Leased):
    """One run of the Agent. It is unfinished for as long as it has a `due_at`.

    An unfinished Turn keeps its Session from starting another, except while it waits for a person's answer.
    """

    class State(models.TextChoices):
        RUNNING = "running"
        READY = "ready", "Waiting to run again"
        ASKING = "asking", "Waiting for an answer"
        DEFERRED = "deferred", "Waiting for the runtime"
        SETTLED = "settled"
        STOPPED = "stopped"
        FAILED = "failed"
        REPLACED = "replaced", "Replaced by a later Turn"

    uid = models.UUIDField(default=uuid.uuid4)
    """Its ID outside this database."""
    response_id = models.UUIDField(default=uuid.uuid4)
    """Names the reply being written. A retry keeps it; an answered question starts the next."""
    session = models.ForeignKey(Session, models.CASCADE, related_name="turns", db_index=False)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+", db_index=False)
    conversation = models.ForeignKey(Conversation, models.SET_NULL, null=True, related_name="turns")
    message = models.ForeignKey(Message, models.SET_NULL, null=True, related_name="+")
    """Its latest message that has a route, which the reply takes. Empty when no inbound started it."""
    state = models.CharField(max_length=10, choices=State, default=State.RUNNING)

    terms_data = models.JSONField(default=dict)
    contexts = models.JSONField(default=dict)
    """The attached feature contexts, each with its entity."""
    inputs = models.JSONField(default=dict)
    """IDs of the SourceEvents under `messages` and `context`, and the context block's `header`."""
    seen_message = models.BigIntegerField(default=0)
    seen_reply = models.BigIntegerField(default=0)
    """With `seen_message`, the Session's position in the Conversation after this Turn."""

    retryable = models.BooleanField(default=True)
    """False once a tool that may change something has started, or a report was observed."""
    saved = models.JSONField(null=True)
    """The runtime's state while the Turn is suspended."""
    has_progress = models.BooleanField(default=False)
    asides = models.JSONField(default=list)
    """For each question: what the Agent `said`, and the SourceEvent of the `answer`."""
    text = models.TextField(blank=True)
    searches = models.JSONField(null=True)
    """Each search of the Agent's knowledge, with the passages found. Null when there was none."""
    citations = models.JSONField(null=True)
    """The `document`, `title` and `url` of each source of the reply. Null when it names none."""
    file_ids = models.JSONField(null=True)
    """The ReplyFiles that go with its reply. Null when there are none."""
    no_answer = models.BooleanField(default=False)
    """The runtime said that it has no answer."""
    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)
    cost = models.FloatField(null=True)
    """Empty until it has made a call whose price is known."""
    fallbacks = models.JSONField(null=True)
    """A sentence for each fallback model that took over."""
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ["view"]
        constraints = [
            models.UniqueConstraint(fields=["session"], condition=Q(state="running"), name="one_running_turn")
        ]
        indexes = [
            models.Index(fields=["session", "id"], name="turn_by_session"),
            where_set("agent", "due_at", on="due_at", name="turn_unfinished"),
        ]

    def __str__(self) -> str:
        return f"Turn {self.pk}"

    @property
    def terms(self) -> Terms:
        return values.load(Terms, self.terms_data)


class OutputEvent(models.Model):
    """An entry in a Session's output log. Its ID is its position."""

    class Type(models.TextChoices):
        TURN_STARTED = "turn_started"
        PROGRESS = "progress"
        TOOL = "tool"
        QUESTION = "question"
        QUESTION_CLOSED = "question_closed"
        SETTLED = "settled"
        STOPPED = "stopped"
        FAILED = "failed"

    session = models.ForeignKey(Session, models.CASCADE, related_name="output", db_index=False)
    turn = models.ForeignKey(Turn, models.CASCADE, related_name="output")
    response_id = models.UUIDField()
    type = models.CharField(max_length=20, choices=Type)
    text = models.TextField(blank=True)
    data = models.JSONField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["session", "id"], name="output_by_session")]

    def __str__(self) -> str:
        return f"{self.type} {self.pk}"


class ToolCall(models.Model):
    """One call of a tool, written before it runs.

    One that stays `started` may or may not have taken effect.
    """

    class State(models.TextChoices):
        STARTED = "started"
        FINISHED = "finished"
        FAILED = "failed"
        REFUSED = "refused"

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="tool_calls", db_index=False)
    call_id = models.CharField(max_length=200)
    name = models.CharField(max_length=200)
    arguments = models.JSONField(default=dict)
    read_only = models.BooleanField(default=False)
    state = models.CharField(max_length=10, choices=State, default=State.STARTED)
    result = models.TextField(blank=True)
    started_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["turn", "call_id"], name="one_run_per_tool_call")]

    def __str__(self) -> str:
        return self.name


class StoredQuote(models.Model):
    """Says that a ToolCall's result copies a SourceEvent, so that a recall or an erasure finds it."""

    # Unenforced, so that deleting a refused message's event need not look here.
    event = models.ForeignKey(SourceEvent, models.DO_NOTHING, related_name="+", db_constraint=False)
    tool_call = models.ForeignKey(ToolCall, models.CASCADE, related_name="quotes")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Quote of event {self.event_id}"


class Question(models.Model):
    """Something that a Turn waits for a person to answer."""

    class State(models.TextChoices):
        OPEN = "open"
        ANSWERED = "answered"
        EXPIRED = "expired"
        WITHDRAWN = "withdrawn"
        MOVED_ON = "moved_on", "The sender moved on"

    uid = models.UUIDField(default=uuid.uuid4, unique=True)
    deployment = models.ForeignKey(Deployment, models.CASCADE, related_name="+", db_index=False)
    turn = models.ForeignKey(Turn, models.CASCADE, related_name="questions", db_index=False)
    key = models.CharField(max_length=300)
    ask_data = models.JSONField()
    asker = models.CharField(max_length=KEY_CHARS, null=True)  # noqa: DJ001  (empty is an unnamed sender)
    """Whose message started the Turn. Null when no person did."""
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    answer = models.JSONField(null=True)
    answer_event = models.ForeignKey(
        SourceEvent, models.DO_NOTHING, null=True, related_name="+", db_constraint=False
    )
    """The message that `answer` was read from."""
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    """Set while it is open."""
    closed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["turn", "key"], name="one_question_per_key")]
        indexes = [where_set("deployment", on="expires_at", name="question_open")]

    def __str__(self) -> str:
        return f"Question {self.pk}"

    @property
    def ask(self) -> Ask:
        return values.load(Ask, self.ask_data)

    @property
    def is_open(self) -> bool:
        return self.expires_at is not None and self.expires_at > timezone.now()


class Assignment(models.Model):
    """Background work in a Session of its own, which reports to the Session that started it."""

    class State(models.TextChoices):
        RUNNING = "running"
        COMPLETED = "completed"
        BLOCKED = "blocked"
        WAITING_HUMAN = "waiting-human", "Waiting for a person"
        FAILED = "failed"
        CANCELLED = "cancelled"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="assignments")
    parent = models.ForeignKey(Session, models.CASCADE, related_name="assignments")
    session = models.OneToOneField(Session, models.CASCADE, related_name="assignment")
    title = models.CharField(max_length=200)
    state = models.CharField(max_length=15, choices=State, default=State.RUNNING)
    terms_data = models.JSONField(default=dict)
    """Those of the Turn that started it, so that it can do no more than that Turn could."""
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ["view"]

    def __str__(self) -> str:
        return self.title


class DailyUsage(models.Model):
    """What the model calls made for an Agent used and cost on one UTC day."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="usage", db_index=False)
    day = models.DateField()
    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)
    cost = models.FloatField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "day"], name="one_usage_per_day")]

    def __str__(self) -> str:
        return f"Usage on {self.day}"
