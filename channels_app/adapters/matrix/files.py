"""Downloads a message's files. The access token goes only to the bot's own homeserver."""

import re

import httpx2

from astrabox.common import http
from astrabox.seams.channel import AttachmentRefusedError, ChannelAttachment, FetchedAttachment
from channels_app.adapters.matrix.api import Homeserver, path_segment

_MEDIA_ADDRESS = re.compile(r"mxc://([\w\[][\w.:\[\]-]*)/([\w-]+)", re.ASCII)


async def fetch(homeserver: Homeserver, attachment: ChannelAttachment, max_bytes: int) -> FetchedAttachment:
    """Download an `mxc://` address through our own homeserver, whichever server holds the file."""
    media = _MEDIA_ADDRESS.fullmatch(attachment.src)
    if not media:
        raise AttachmentRefusedError("The file is encrypted, or has no mxc:// address.")
    home = httpx2.URL(homeserver.url)
    data, media_type = await http.download(
        f"{homeserver.url}/_matrix/client/v1/media/download/{path_segment(media[1])}/{media[2]}",
        allowed=lambda url: (url.scheme, url.netloc) == (home.scheme, home.netloc),
        max_bytes=max_bytes,
        headers=homeserver.headers,
        with_charset=True,
    )
    return FetchedAttachment(data, attachment.title, media_type)
