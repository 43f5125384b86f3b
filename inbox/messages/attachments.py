"""Listing the files of a message or a quote, and deleting them."""

from collections.abc import Iterable, Sequence

from django.core.files.storage import Storage
from django.db import transaction

from astrabox.common import limits
from astrabox.common.payloads import storable
from astrabox.seams.channel import ChannelAttachment
from inbox.models import Attachment, Message, Quote

_FILES_NAMED = 50


def list_files(files: Sequence[tuple[Message | Quote, ChannelAttachment]]) -> None:
    """Store a row for each file, to be fetched later. Those past the limit are refused."""
    rows = [
        Attachment(
            message=owner if isinstance(owner, Message) else None,
            quote=owner if isinstance(owner, Quote) else None,
            src=storable(str(file.src)),
            kind="image" if file.kind == "image" else "file",
            media=file.media_kind,
            name=storable(file.title or file.kind)[:255],
        )
        for owner, file in files[:_FILES_NAMED]
    ]
    for row in rows[limits.FILES_PER_MESSAGE :]:
        row.src, row.state = "", Attachment.State.REFUSED
        row.error = f"A message may carry at most {limits.FILES_PER_MESSAGE} files."
    Attachment.objects.bulk_create(rows)


def drop_files(attachments: Iterable[Attachment]) -> None:
    for attachment in attachments:
        if name := attachment.file.name:
            _delete_on_commit(attachment.file.storage, name)
        attachment.delete()


def _delete_on_commit(storage: Storage, name: str) -> None:
    # Not a `partial`: Django logs a failing hook by its name, and raises if it has none.
    transaction.on_commit(lambda: storage.delete(name), robust=True)
