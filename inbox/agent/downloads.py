"""Fetching a message's files when it runs, and storing each with its text."""

import asyncio
import logging
import mimetypes
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from django.conf import settings
from django.core.files.base import ContentFile
from django.db import InterfaceError, OperationalError

from astrabox.common import limits
from astrabox.common.http import FileTooLargeError
from astrabox.common.payloads import storable
from astrabox.common.redaction import describe_error
from astrabox.seams.channel import ChannelAttachment, FetchedAttachment
from astrabox.work.leases import Leased, LeaseLost
from deployments.bindings import trusted_binding
from deployments.models import Deployment
from inbox.agent import files
from inbox.agent.retrying import TRANSIENT, with_retries
from inbox.locks import team_lock
from inbox.models import Attachment, Message, Quote

logger = logging.getLogger(__name__)

_COLUMNS = ("src", "state", "error", "file", "name", "media_type", "text")


def fetch_all(deployment: Deployment, message: Message | Quote, *, lease: Leased) -> None:
    """Fetch the files that are only listed so far.

    One that can never be had is marked refused. After a failure that may pass, it stays listed.
    """
    for attachment in message.attachments.filter(state=Attachment.State.LISTED).order_by("id"):
        try:
            fetched = with_retries(partial(_fetch, deployment, attachment, lease), lease)
        except (LeaseLost, OperationalError, InterfaceError):
            raise
        except (*TRANSIENT, TimeoutError) as error:
            _note(attachment, files.UNREACHABLE, error)
        except Exception as error:
            attachment.state, attachment.src = Attachment.State.REFUSED, ""
            _note(
                attachment, files.TOO_LARGE if isinstance(error, FileTooLargeError) else files.REFUSED, error
            )
        else:
            _keep(attachment, fetched, lease)
        _save(deployment, attachment)


def fetch_missed(deployment: Deployment, event_ids: Collection[int], *, lease: Leased) -> None:
    """Try again for the files that an earlier Turn had to do without."""
    messages = Message.objects.filter(deployment=deployment, event__in=event_ids)
    for message in messages.filter(attachments__state=Attachment.State.LISTED).distinct():
        fetch_all(deployment, message, lease=lease)


def _fetch(deployment: Deployment, attachment: Attachment, lease: Leased) -> FetchedAttachment:
    listed = ChannelAttachment(attachment.src, attachment.kind, attachment.name, attachment.media)  # type: ignore[arg-type]
    fetching = deployment.provider.fetch_attachment(
        binding=trusted_binding(deployment), attachment=listed, max_bytes=limits.FILE_BYTES
    )
    fetched = lease.wait_for(fetching, timeout=settings.PLUGIN_TIMEOUT_SECONDS)
    if len(fetched.data) > limits.FILE_BYTES:
        raise FileTooLargeError(f"It has {len(fetched.data):,} bytes.")
    return fetched


def _note(attachment: Attachment, reason: str, error: Exception) -> None:
    attachment.error = f"{reason} {describe_error(error)}"
    logger.warning("A file was not read: %s", attachment.error)


def _keep(attachment: Attachment, fetched: FetchedAttachment, lease: Leased) -> None:
    attachment.name = storable(fetched.name or attachment.name)[:255]
    declared, _, parameters = storable(fetched.media_type or "").lower().partition(";")
    declared = declared.strip()[:100]
    vague = declared in ("", "application/octet-stream")
    attachment.media_type = (mimetypes.guess_type(attachment.name)[0] or declared) if vague else declared
    reading = asyncio.to_thread(
        files.text_of, fetched.data, attachment.name, attachment.media_type, parameters
    )
    text, note = lease.wait_for(reading, timeout=None)
    try:
        _write(attachment, fetched.data)
    except OSError as error:
        _note(attachment, files.NOT_STORED, error)
    else:
        attachment.state, attachment.src = Attachment.State.FETCHED, ""
        attachment.text, attachment.error = text, note


def _write(attachment: Attachment, data: bytes) -> None:
    storage = attachment.file.storage
    path = attachment.file.field.generate_filename(attachment, attachment.name)
    try:
        attachment.file = storage.save(path, ContentFile(data))
    except OSError:
        with suppress(OSError):
            storage.delete(path)
        raise


def _save(deployment: Deployment, attachment: Attachment) -> None:
    """Update the row. If that fails, or the message was recalled meanwhile, delete the stored file."""
    is_saved = False
    try:
        with team_lock(deployment.agent):
            row = Attachment.objects.filter(pk=attachment.pk)
            updated = row.update(**{name: getattr(attachment, name) for name in _COLUMNS})
        is_saved = bool(updated)
    finally:
        if not is_saved:
            attachment.file.delete(save=False)
