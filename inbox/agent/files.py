"""Reading a message's files for the model, or saying why one cannot be read."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from django.db.models import F, QuerySet

from astrabox.common import limits
from astrabox.seams.agent_runtime import TurnFile
from deployments.models import Deployment
from inbox.agent.cutting import keep_ends
from inbox.models import Attachment

# An Attachment's `error` starts with one of these. What follows may name a host, so the model is not told it.
UNREACHABLE = "The platform failed to send it, which may pass."
REFUSED = "The platform would not hand it over."
TOO_LARGE = f"It is larger than {limits.FILE_BYTES // limits.MIB} MiB."
NOT_STORED = "It could not be written to the server's disk."
NOT_TRANSCRIBED = "It could not be transcribed."
_REASONS = (UNREACHABLE, REFUSED, TOO_LARGE, NOT_STORED, NOT_TRANSCRIBED)

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_TEXT_CHARS = 200_000
_UNSUPPORTED = "This kind of file cannot be read. Text, PDF, DOCX, XLSX, PNG, JPEG, GIF and WebP can."


def text_of(data: bytes, name: str, media_type: str, parameters: str) -> tuple[str | None, str]:
    """Return a file's text, and a sentence on what is missing from it. `parameters` may name a charset."""
    from deployments.knowledge.convert import TEXT_CHARS, Unreadable, can_read, convert

    if media_type in _IMAGE_TYPES or media_type.startswith(("audio/", "video/")):
        return None, ""
    is_known = can_read(name, media_type)
    # Logs and code come under any name, so they are known by their content. Markup is shown as written.
    is_plain = not is_known or media_type.startswith("text/")
    try:
        if is_plain:
            read = convert(data, "", f"text/plain;{parameters}", max_chars=limits.FILE_BYTES)
        else:
            read = convert(data, name, f"{media_type};{parameters}", max_chars=max(len(data), TEXT_CHARS))
    except Unreadable as error:
        return None, str(error) if is_known else _UNSUPPORTED
    if not (read.text or is_plain):
        return None, "It holds no text. Scans and pictures in it are not read."
    text = keep_ends(read.text, _TEXT_CHARS)
    if read.is_cut:
        return text, f"Only its first {len(read.text):,} characters were read, and their middle was cut."
    return text, "" if text == read.text else f"It has {len(read.text):,} characters, so its middle was cut."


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
        refused = row.state != Attachment.State.FETCHED and bool(row.error)
        image = read(row) if stored else None
        found[row.owner].append(TurnFile(row.name, row.media_type, row.text, image, refused, _problem(row)))
    return found


def _problem(row: Attachment) -> str:
    """The part of a file's `error` that the model may see."""
    if reason := next((each for each in _REASONS if row.error.startswith(each)), None):
        return reason
    return row.error if row.state == Attachment.State.FETCHED else ""
