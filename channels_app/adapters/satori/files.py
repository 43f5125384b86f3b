"""Downloads a message's files through the gateway."""

import re
from urllib.parse import quote, unquote, urlsplit

import httpx2

from astrabox.common import http
from astrabox.seams.channel import AttachmentRefusedError, ChannelAttachment, FetchedAttachment
from channels_app.adapters.satori.api import Gateway

# A gateway's `_api` path calls the platform with the bot's own credentials.
_NOT_A_FILE = re.compile(r"(?:^|[/\\])\.\.(?:[/\\?#]|$)|^internal:[^/]*/[^/]*/+_api\b")


async def fetch(gateway: Gateway, attachment: ChannelAttachment, max_bytes: int) -> FetchedAttachment:
    src = attachment.src
    if _NOT_A_FILE.search(_fully_decoded(src)) or not await _is_served(gateway, src):
        raise AttachmentRefusedError("The file is neither an internal: link nor under a proxy prefix.")
    proxy = str(httpx2.URL(gateway.url("proxy/")))
    data, media_type = await http.download(
        proxy + quote(src, safe=":/"),
        allowed=lambda url: str(url).startswith(proxy),
        max_bytes=max_bytes,
        headers=gateway.headers,
        with_charset=True,
    )
    return FetchedAttachment(data, attachment.title, media_type)


async def _is_served(gateway: Gateway, src: str) -> bool:
    if src.startswith("internal:"):
        return True
    return any(_is_under(_fully_decoded(src), prefix) for prefix in (await gateway.meta()).proxy_urls)


def _is_under(src: str, prefix: str) -> bool:
    """Whether `src` starts with `prefix` and has the same host, not just one that begins alike."""
    try:
        return bool(prefix) and src.startswith(prefix) and urlsplit(src)[:2] == urlsplit(prefix)[:2]
    except ValueError:
        return False


def _fully_decoded(src: str) -> str:
    """Undo percent-encoding until none is left, since gateways differ in how often they decode."""
    while (decoded := unquote(src)) != src:
        src = decoded
    return src
