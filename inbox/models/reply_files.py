"""The files that runtimes and tools return."""

from typing import Any

from django.db import models, transaction
from django.db.models.signals import post_delete
from django.dispatch import receiver

from inbox.models.sessions import Turn


class ReplyFile(models.Model):
    """A file that was returned in a Turn. It is posted only if the Turn's `file_ids` names it."""

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="files")
    name = models.CharField(max_length=255, default="")
    media_type = models.CharField(max_length=100)
    size = models.PositiveBigIntegerField()
    digest = models.CharField(max_length=64, default="")
    file = models.FileField(default="")
    """Empty if it was refused, or has been erased or pruned."""
    problem = models.CharField(max_length=200, blank=True)
    """Why it was refused, in words for the chat."""

    class Meta:
        default_permissions = ()
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    @property
    def label(self) -> str:
        """The Markdown that stands for it in a history or a log."""
        return f"File: `{self.name}`"

    def delete_content(self) -> None:
        """Delete the stored bytes when the transaction commits."""
        storage, path = self.file.storage, self.file.name
        if path:
            transaction.on_commit(lambda: storage.delete(path), robust=True)


@receiver(post_delete, sender=ReplyFile)
def _delete_content(instance: ReplyFile, **_: Any) -> None:
    instance.delete_content()
