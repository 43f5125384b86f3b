"""Downloads a message's files. The bot token goes only to Slack's own hosts."""

import re

import httpx2

from astrabox.common import http
from astrabox.seams.channel import (
    AttachmentRefusedError,
    ChannelAttachment,
    FetchedAttachment,
    PermanentDeliveryError,
)
from channels_app.adapters.slack.api import Api
from channels_app.adapters.slack.config import API_BASE_URL
from channels_app.adapters.slack.payloads import File

_FILE_HOSTS = {"files.slack.com", "files-origin.slack.com"}


async def fetch(api: Api, attachment: ChannelAttachment, max_bytes: int) -> FetchedAttachment:
    url = await _look_up(api, attachment.src) if re.fullmatch(r"\w+", attachment.src) else attachment.src
    data, media_type = await http.download(
        url,
        allowed=lambda target: is_own(target, api.base_url),
        max_bytes=max_bytes,
        headers=api.authorization,
        with_charset=True,
    )
    is_page = (attachment.title or "").lower().endswith((".htm", ".html"))
    if media_type.startswith("text/html") and not is_page:
        raise AttachmentRefusedError("Slack sent its sign-in page instead. Give the app files:read.")
    return FetchedAttachment(data, attachment.title, media_type)


def is_own(url: httpx2.URL, api_base_url: str) -> bool:
    if url.scheme == "https" and url.netloc.decode() in _FILE_HOSTS:
        return True
    base = httpx2.URL(api_base_url)
    # slack.com serves no files, and a GET with the token there would be an API call.
    return api_base_url != API_BASE_URL and (url.scheme, url.netloc) == (base.scheme, base.netloc)


async def _look_up(api: Api, file_id: str) -> str:
    """The address of a file whose event named none, as happens in Slack Connect channels."""
    try:
        file = File.model_validate((await api.read("files.info", file=file_id)).get("file"))
    except PermanentDeliveryError as error:
        raise AttachmentRefusedError(str(error)) from None
    if file.hosted_url is None:
        raise AttachmentRefusedError("The file is not stored in Slack.")
    return file.hosted_url
