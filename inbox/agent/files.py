"""Fetching a message's files when it runs, and reading them for the model."""

import io
import logging
import mimetypes
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from django.conf import settings
from django.core.files.base import ContentFile
from django.db import InterfaceError, OperationalError
from django.db.models import F, QuerySet

from astrabox.common import limits
from astrabox.common.payloads import storable
from astrabox.common.redaction import describe_error
from astrabox.seams.agent_runtime import TurnFile
from astrabox.seams.channel import AttachmentRefusedError, ChannelAttachment, FetchedAttachment
from astrabox.work.leases import Leased, LeaseLost
from deployments.bindings import trusted_binding
from deployments.models import Deployment
from inbox.locks import team_lock
from inbox.models import Attachment, Message, Quote

logger = logging.getLogger(__name__)

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_TEXT_TYPES = ("text/", "application/json", "application/xml", "application/yaml", "application/x-yaml")
_TEXT_CHARS = 200_000
_PDF_PAGES = 200


def fetch_all(deployment: Deployment, message: Message | Quote, *, lease: Leased) -> None:
    """Fetch the files that are only listed so far. One that cannot be had is marked refused."""
    for attachment in message.attachments.filter(state=Attachment.State.LISTED).order_by("id"):
        try:
            _keep(attachment, _fetch(deployment, attachment, lease), lease)
        except (LeaseLost, OperationalError, InterfaceError):
            raise
        except Exception as error:
            attachment.state, attachment.error = Attachment.State.REFUSED, describe_error(error)
            logger.warning("A file was refused: %s", attachment.error)
        changes = {
            name: getattr(attachment, name)
            for name in ("state", "error", "file", "name", "media_type", "text")
        }
        with team_lock(deployment.agent):
            kept = Attachment.objects.filter(pk=attachment.pk).update(src="", **changes)
        if not kept:  # The message was recalled meanwhile.
            attachment.file.delete(save=False)


def _fetch(deployment: Deployment, attachment: Attachment, lease: Leased) -> FetchedAttachment:
    listed = ChannelAttachment(attachment.src, attachment.kind, attachment.name, attachment.media)  # type: ignore[arg-type]
    fetching = deployment.provider.fetch_attachment(
        binding=trusted_binding(deployment), attachment=listed, max_bytes=limits.FILE_BYTES
    )
    fetched = lease.wait_for(fetching, timeout=settings.PLUGIN_TIMEOUT_SECONDS)
    if len(fetched.data) > limits.FILE_BYTES:
        raise AttachmentRefusedError(f"The file is larger than {limits.FILE_BYTES // limits.MIB} MiB.")
    return fetched


def _keep(attachment: Attachment, fetched: FetchedAttachment, lease: Leased) -> None:
    attachment.name = storable(fetched.name or attachment.name)[:255]
    declared = storable(fetched.media_type or "").partition(";")[0].strip().lower()[:100]
    vague = declared in ("", "application/octet-stream")
    attachment.media_type = (mimetypes.guess_type(attachment.name)[0] or declared) if vague else declared
    if attachment.media_type == "application/pdf":
        attachment.text = _pdf_text(fetched.data, lease)
    elif attachment.media_type.startswith(_TEXT_TYPES):
        attachment.text = storable(fetched.data.decode("utf-8-sig", errors="replace")[:_TEXT_CHARS])
    attachment.file.save(attachment.name, ContentFile(fetched.data), save=False)
    attachment.state = Attachment.State.FETCHED


def _pdf_text(data: bytes, lease: Leased) -> str | None:
    from pypdf import PdfReader

    text = ""
    for page in PdfReader(io.BytesIO(data)).pages[:_PDF_PAGES]:
        text += page.extract_text() + "\n"
        lease.renew()
        if len(text) > _TEXT_CHARS:
            break
    return storable(text[:_TEXT_CHARS].strip()) or None


def read(attachment: Attachment) -> bytes:
    with attachment.file.open("rb") as file:
        return file.read()


def for_events(
    deployment: Deployment, event_ids: Collection[int], *, with_images: Collection[int]
) -> dict[int, list[TurnFile]]:
    """Load the files that this Deployment received with each event.

    Images are costly, so only the events in `with_images` get their bytes.
    """
    if not event_ids:
        return {}
    rows = Attachment.objects.filter(message__deployment=deployment, message__event__in=event_ids)
    return _by_owner(rows.annotate(owner=F("message__event")), with_images)


def for_quotes(quote_ids: Collection[int], *, with_images: Collection[int]) -> dict[int, list[TurnFile]]:
    """Like `for_events`, for the copies of messages that we never received."""
    return _by_owner(Attachment.objects.filter(quote__in=quote_ids).annotate(owner=F("quote")), with_images)


def _by_owner(rows: QuerySet[Any], with_images: Collection[int]) -> dict[int, list[TurnFile]]:
    found: dict[int, list[TurnFile]] = defaultdict(list)
    for row in rows.order_by("id"):
        shown = row.media_type in _IMAGE_TYPES and row.owner in with_images
        stored = shown and row.file.storage.exists(row.file.name or "")
        refused = row.state == Attachment.State.REFUSED
        found[row.owner].append(
            TurnFile(row.name, row.media_type, row.text, read(row) if stored else None, refused)
        )
    return found
