"""Builds the keys of messages, and the route that a reply takes."""

from dataclasses import asdict, dataclass
from typing import Any
from urllib.parse import quote


@dataclass(frozen=True)
class Route:
    """Where the answer to a message goes, and through which login."""

    platform: str
    self_id: str
    channel_id: str
    quote_id: str | None = None
    sealed_referrer: str | None = None
    """The gateway's own note on the message. Some platforms accept a reply only with it."""
    can_edit: bool = False

    def as_context(self) -> dict[str, Any]:
        return asdict(self)

    def key(self, message_id: str) -> str:
        """Build a message's key. It includes the login and channel, since numbers may repeat between them."""
        scope = (quote(part, safe=":@") for part in (self.platform, self.self_id, self.channel_id))
        return "/".join([*scope, message_id])
