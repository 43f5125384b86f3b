"""The other messages that a message points at."""

from django.db import models

from astrabox.common.limits import KEY_CHARS
from inbox.models.messages import Message


class Quote(models.Model):
    """A message that another one replies to or forwards, or that came earlier in its thread.

    If the original is in our own log, the row holds only its key, and the text is read from there.
    """

    class Kind(models.TextChoices):
        REPLY = "reply", "In reply to"
        FORWARD = "forward", "Forwarded from"
        THREAD = "thread", "Earlier in the thread"

    class State(models.TextChoices):
        """The labels of those without text say why, to the model and on the message's page."""

        COPIED = "copied"
        NAMED = "named", "it was never received here"
        FAILED = "failed", "it could not be fetched"
        REFUSED = "refused", "its author is not heard in this chat"
        REMOVED = "removed", "it has been removed"
        CUT = "cut", "there are more messages than the limit allows"

    message = models.ForeignKey(Message, models.CASCADE, related_name="quotes")
    kind = models.CharField(max_length=10, choices=Kind)
    state = models.CharField(max_length=10, choices=State)
    key = models.CharField(max_length=KEY_CHARS, blank=True)
    """The original's `dedup_key` or receipt, where the platform gives it."""
    participant = models.CharField(max_length=KEY_CHARS, blank=True)
    sender_name = models.CharField(max_length=200, blank=True)
    is_own = models.BooleanField(default=False)
    """Whether the Deployment's own bot wrote it."""
    tier = models.CharField(max_length=10, blank=True)
    """Its author's. While it is empty, a chat policy or the platform is yet to be asked."""
    text = models.TextField(blank=True)
    error = models.TextField(blank=True)
    """Why a fetch failed. Only operators see it."""

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["key"], name="quote_by_key")]

    def __str__(self) -> str:
        return f"Quote {self.pk}"
