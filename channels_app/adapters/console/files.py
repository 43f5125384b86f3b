"""Packs an upload into its attachment, and unpacks it."""

import base64

from astrabox.seams.channel import ChannelAttachment, FetchedAttachment


def attachment_of(name: str, media_type: str, data: bytes) -> ChannelAttachment:
    """Put the file itself in the attachment's `src`, since there is no platform to fetch it from later."""
    family = media_type.partition("/")[0]
    return ChannelAttachment(
        src=f"{media_type},{base64.b64encode(data).decode()}",
        kind="image" if family == "image" else "file",
        title=name,
        media="audio" if family == "audio" else "video" if family == "video" else None,
    )


def unpack(src: str) -> FetchedAttachment:
    media_type, _, data = src.rpartition(",")
    return FetchedAttachment(base64.b64decode(data), media_type=media_type)
