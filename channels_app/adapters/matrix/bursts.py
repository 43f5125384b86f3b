"""Finds messages that belong together. Matrix has no albums: each file is an event of its own."""

from dataclasses import dataclass, replace

from astrabox.seams.channel import ChannelInbound
from channels_app.adapters.matrix.payloads import Event

_ALBUM_GAP_MS = 10_000
# Clients do not cut a paste, but a bridge passes on its own platform's pieces, of 2,000 characters or more.
_NEARLY_FULL = 1900
_HOLD_SECONDS = 2


@dataclass(frozen=True)
class _Album:
    id: str
    sender: str
    last_sent_ms: int


class Bursts:
    """Takes the files that one person sends in a row as an album."""

    def __init__(self) -> None:
        self._open_albums: dict[str, _Album] = {}

    def mark(self, inbound: ChannelInbound, event: Event, room_id: str) -> ChannelInbound:
        if inbound.attachments:
            return replace(inbound, album_id=self._album_of(event, room_id), hold_seconds=_HOLD_SECONDS)
        return (
            replace(inbound, hold_seconds=_HOLD_SECONDS) if len(inbound.content) >= _NEARLY_FULL else inbound
        )

    def _album_of(self, event: Event, room_id: str) -> str:
        album, sent_ms = self._open_albums.get(room_id), event.origin_server_ts or 0
        if album is None or album.sender != event.sender or sent_ms - album.last_sent_ms > _ALBUM_GAP_MS:
            album = _Album(event.event_id, event.sender, sent_ms)
        self._open_albums[room_id] = replace(album, last_sent_ms=sent_ms)
        return album.id
