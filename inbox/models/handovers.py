"""Conversations that the Agent has left to a person."""

from collections.abc import Sequence

from django.db import models
from django.utils import timezone

from inbox.models.chats import Conversation
from inbox.models.messages import Message


class HandoverQuerySet(models.QuerySet["Handover"]):
    def open(self) -> "HandoverQuerySet":
        return self.filter(ends_at__gt=timezone.now())

    def about(self, event_ids: Sequence[int]) -> "HandoverQuerySet":
        """Those whose `need` may repeat one of these SourceEvents."""
        said = list(Message.objects.filter(event__in=event_ids).values_list("pk", flat=True))
        return self.filter(models.Q(message__in=said) | models.Q(question__in=said))


class Handover(models.Model):
    """One call for the helpers. The Agent is paused in its Conversation until `ends_at`."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="handovers")
    message = models.ForeignKey(Message, models.CASCADE, related_name="+")
    """The `/human`, or the message that the Agent was answering when it called `hand_over`."""
    question = models.ForeignKey(Message, models.SET_NULL, null=True, related_name="handovers")
    """What the person had asked. Empty if `/human` was all that they sent."""
    need = models.TextField(blank=True)
    """The line that tells the helpers what is needed."""
    created_at = models.DateTimeField(default=timezone.now)
    ends_at = models.DateTimeField(db_index=True)
    """When it ends by itself, or when somebody ended it."""

    objects = HandoverQuerySet.as_manager()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Handover {self.pk}"
