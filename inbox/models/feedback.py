"""What people say about the Agent's replies, and what they ask it to keep."""

from django.db import models
from django.utils import timezone

from astrabox.common.limits import KEY_CHARS
from deployments.models import Agent
from inbox.models.chats import Channel, SourceEvent
from inbox.models.indexes import where_set
from inbox.models.sessions import Turn


class Vote(models.Model):
    """One thumb on a part of a Turn's reply. A person's thumbs on a reply point one way, and count once."""

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="votes", db_index=False)
    participant = models.CharField(max_length=KEY_CHARS)
    up = models.BooleanField()
    receipt = models.CharField(max_length=KEY_CHARS)
    emoji = models.CharField(max_length=64)
    key = models.CharField(max_length=KEY_CHARS, null=True)  # noqa: DJ001  (null keeps its index small)
    """The platform's ID of the reaction itself, where a recall of that takes it back."""
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                fields=["turn", "participant", "receipt", "emoji"], name="one_vote_per_reaction"
            )
        ]
        indexes = [where_set("key", name="vote_by_key")]

    def __str__(self) -> str:
        return f"Vote {self.pk}"


class AnswerUse(models.Model):
    """Says that a Turn was given a saved answer, so that removing the answer finds the Turn's copy."""

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="answer_uses", db_index=False)
    answer_id = models.BigIntegerField(db_index=True)
    """No foreign key, as erasing its author must still find the Turn once the answer is gone."""
    author = models.CharField(max_length=KEY_CHARS, blank=True)
    """Set once the Turn's reply rests on the answer: the sender whose words it is."""

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["turn", "answer_id"], name="one_use_per_answer")]

    def __str__(self) -> str:
        return f"Use of saved answer {self.answer_id}"


class Memory(models.Model):
    """A short fact that somebody asked the Agent to keep for one chat."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="memories")
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="memories")
    # Unenforced, so that deleting a refused message's event need not look here.
    event = models.ForeignKey(SourceEvent, models.DO_NOTHING, related_name="+", db_constraint=False)
    """The message that asked for it, which says who did."""
    turn = models.ForeignKey(Turn, models.CASCADE, related_name="+")
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ["view", "delete"]
        verbose_name_plural = "memories"

    def __str__(self) -> str:
        return f"Memory {self.pk}"
