"""Downloads and uploads files. The bot token goes only to Slack's own hosts."""

import re

import httpx2

from astrabox.common import http
from astrabox.seams.channel import (
    AttachmentRefusedError,
    ChannelAttachment,
    FetchedAttachment,
    FileRefusedError,
    PermanentDeliveryError,
)
from channels_app.adapters.slack.api import Api, RefusedError
from channels_app.adapters.slack.config import API_BASE_URL
from channels_app.adapters.slack.payloads import File

_FILE_HOSTS = {"files.slack.com", "files-origin.slack.com"}
_UPLOAD_REFUSALS = {
    "file_type_not_allowed": "This workspace does not allow its type.",
    "file_upload_size_restricted": "It is too large for this workspace.",
    "file_uploads_disabled": "This workspace does not allow uploads.",
    "file_uploads_except_images_disabled": "This workspace allows only images.",
    "missing_scope": "The Slack app lacks the scope files:write.",
    "storage_limit_reached": "This workspace's storage is full.",
}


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


async def upload(api: Api, name: str, data: bytes) -> str:
    """Hand Slack a file, and return its ID. Nobody sees it until `files.completeUploadExternal`."""
    with http.repeatable():
        try:
            offer = await api.read("files.getUploadURLExternal", filename=name, length=len(data))
        except RefusedError as refusal:
            if refusal.code in _UPLOAD_REFUSALS:
                raise FileRefusedError(_UPLOAD_REFUSALS[refusal.code]) from None
            raise
        if not is_own(httpx2.URL(offer["upload_url"]), api.base_url):
            raise PermanentDeliveryError("The address for the upload is not on one of Slack's own hosts.")
        response = await http.request("POST", offer["upload_url"], content=data, timeout=http.UPLOAD_TIMEOUT)
        http.raise_for_status(response, "Slack did not accept the file.")
    return str(offer["file_id"])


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
