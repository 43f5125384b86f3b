"""Answers that people gave an Agent, which its search finds ahead of the documents."""

from django.db import models
from django.utils import timezone

from astrabox.common import limits
from deployments.models.agents import Agent


class SavedAnswerQuerySet(models.QuerySet["SavedAnswer"]):
    def searched_in(self, channel_id: int | None) -> "SavedAnswerQuerySet":
        """The approved answers for every chat, and those that were made in this DM."""
        return self.filter(models.Q(dm_channel=None) | models.Q(dm_channel=channel_id), approved=True)


class SavedAnswer(models.Model):
    """An answer to one question, saved by a person.

    Its Channel and SourceEvents are plain IDs, because this package cannot import `inbox`.
    """

    DOCUMENT_PREFIX = "saved-answers/"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="answers")
    question = models.TextField(max_length=limits.SAVED_QUESTION_CHARS)
    answer = models.TextField(max_length=limits.SAVED_ANSWER_CHARS)
    approved = models.BooleanField(default=True, help_text="A suggestion reaches no prompt until it is.")
    dm_channel = models.BigIntegerField(null=True, editable=False)
    """The DM that it stays in. Empty if it is for every chat."""
    made_by = models.CharField(max_length=200, blank=True, editable=False)
    author = models.CharField(max_length=limits.KEY_CHARS, blank=True, editable=False)
    """The sender whose words the answer is. Empty if it was written in the console or the API."""
    question_event = models.BigIntegerField(null=True, editable=False, db_index=True)
    answer_event = models.BigIntegerField(null=True, editable=False, db_index=True)
    uses = models.PositiveIntegerField(default=0, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    changed_at = models.DateTimeField(auto_now=True)
    """Tells each process that its index of the answers is out of date."""

    objects = SavedAnswerQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Saved answer {self.pk}"

    @classmethod
    def id_in(cls, document: str, base_id: int | None) -> int | None:
        """The ID of the saved answer that a passage is, if it is one."""
        is_ours = base_id is None and document.startswith(cls.DOCUMENT_PREFIX)
        return int(document.removeprefix(cls.DOCUMENT_PREFIX)) if is_ours else None
