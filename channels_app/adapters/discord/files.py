"""Downloads a message's files. Their addresses are signed, so the bot token is never sent."""

import re
import time

import httpx2

from astrabox.common import http
from astrabox.seams.channel import (
    AttachmentRefusedError,
    ChannelAttachment,
    FetchedAttachment,
    PermanentDeliveryError,
)
from channels_app.adapters.discord.api import Api
from channels_app.adapters.discord.payloads import Attachment, Message

_FILE_HOSTS = {"cdn.discordapp.com", "media.discordapp.net"}
_EXPIRY = re.compile(r"[?&]ex=([0-9a-f]+)")


def source_of(channel_id: str, message_id: str, attachment: Attachment) -> str:
    """Build an attachment's `src`: its address, then the IDs needed to renew that address when it expires."""
    return f"{attachment.url}#{channel_id}/{message_id}/{attachment.id}"


async def fetch(api: Api, attachment: ChannelAttachment, max_bytes: int) -> FetchedAttachment:
    url, _, origin = attachment.src.partition("#")
    if (expiry := _EXPIRY.search(url)) and int(expiry[1], 16) < time.time() + 60:
        url = await _renew(api, *origin.split("/")[-3:])
    data, media_type = await http.download(
        url, allowed=lambda target: is_own(target, api.base_url), max_bytes=max_bytes, with_charset=True
    )
    return FetchedAttachment(data, attachment.title, media_type)


def is_own(url: httpx2.URL, api_base_url: str) -> bool:
    base = httpx2.URL(api_base_url)
    on_cdn = url.scheme == "https" and url.netloc.decode() in _FILE_HOSTS
    return on_cdn or (url.scheme, url.netloc) == (base.scheme, base.netloc)


async def _renew(api: Api, channel_id: str, message_id: str, attachment_id: str) -> str:
    try:
        message = Message.model_validate(await api.get(f"/channels/{channel_id}/messages/{message_id}"))
    except PermanentDeliveryError as error:
        raise AttachmentRefusedError(f"The file's address has expired. {error}") from None
    for attachment in (attachment for body in message.bodies for attachment in body.attachments):
        if attachment.id == attachment_id:
            return attachment.url
    raise AttachmentRefusedError("The file was removed from its message.")
