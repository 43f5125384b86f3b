"""Downloads a message's files."""

from astrabox.seams.channel import (
    AttachmentRefusedError,
    ChannelAttachment,
    FetchedAttachment,
    PermanentDeliveryError,
)
from channels_app.adapters.telegram import content
from channels_app.adapters.telegram.api import BotApi


async def fetch(api: BotApi, attachment: ChannelAttachment, max_bytes: int) -> FetchedAttachment:
    file = content.file_in(attachment)
    try:
        found = await api.call("getFile", {"file_id": file.file_id})
    except PermanentDeliveryError as error:
        raise AttachmentRefusedError(str(error)) from None
    if "file_path" not in found:
        raise AttachmentRefusedError("Telegram offers no download of this file.")
    data, media_type = await api.download(found["file_path"], max_bytes=max_bytes)
    return FetchedAttachment(data, file.file_name, file.mime_type or media_type)
