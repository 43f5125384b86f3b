"""Packs a file that came inside a request into its attachment, and unpacks it."""

import base64

from astrabox.seams.channel import AttachmentRefusedError, ChannelAttachment, FetchedAttachment, media_kind_of
from channels_app.adapters.generic_json.payloads import File


def attachment_of(file: File) -> ChannelAttachment:
    return ChannelAttachment.of(f"{file.media_type},{file.data}", file.name, media_kind_of(file.media_type))


def unpack(attachment: ChannelAttachment) -> FetchedAttachment:
    media_type, _, data = attachment.src.rpartition(",")
    try:
        return FetchedAttachment(
            base64.b64decode("".join(data.split()), validate=True), attachment.title, media_type
        )
    except ValueError:
        raise AttachmentRefusedError("Its data is not base64.") from None
