"""The parts of a gateway's signals and answers that the adapter reads."""

from contextlib import suppress
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any

from pydantic import ConfigDict, model_validator

from astrabox.common.payloads import PlatformPayload

_DIRECT_CHANNEL = 1
_ONLINE = 1


class Opcode(IntEnum):
    EVENT = 0
    PING = 1
    PONG = 2
    IDENTIFY = 3
    READY = 4
    META = 5


class Payload(PlatformPayload):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class User(Payload):
    id: str
    name: str | None = None
    nick: str | None = None
    is_bot: bool = False


class Login(Payload):
    """One platform account behind the gateway. It has no user until it has signed in."""

    platform: str | None = None
    user: User | None = None
    status: int = _ONLINE
    features: list[str] = []

    @property
    def name(self) -> str | None:
        return f"{self.platform}:{self.user.id}" if self.platform and self.user else None

    @property
    def is_online(self) -> bool:
        return self.status == _ONLINE and self.name is not None

    @property
    def can_edit(self) -> bool:
        return "message.update" in self.features


class Meta(Payload):
    logins: list[Login] = []
    proxy_urls: list[str] = []


class Named(Payload):
    id: str = ""
    name: str | None = None


class Channel(Payload):
    id: str
    type: int = 0
    name: str | None = None

    @property
    def is_direct(self) -> bool:
        return self.type == _DIRECT_CHANNEL


class Member(Payload):
    nick: str | None = None


class Message(Payload):
    id: str = ""
    content: str = ""
    user: User | None = None
    member: Member | None = None
    quote: "Message | None" = None
    """What it replies to, from a gateway that does not put that into `content`."""


class Position(Payload):
    """An event's place in the gateway's stream. Numbers start over when the gateway restarts."""

    sn: int
    timestamp: float = 0


class Event(Payload):
    type: str
    login: Login
    timestamp: float | None = None
    channel: Channel | None = None
    guild: Named | None = None
    user: User | None = None
    operator: User | None = None
    member: Member | None = None
    message: Message | None = None
    button: Named | None = None
    emoji: Named | None = None
    referrer: Any = None

    @model_validator(mode="before")
    @classmethod
    def _login_of_older_gateways(cls, data: Any) -> Any:
        if isinstance(data, dict) and not data.get("login") and "self_id" in data:
            return data | {"login": {"platform": data.get("platform"), "user": {"id": data["self_id"]}}}
        return data

    @property
    def sent_at(self) -> datetime | None:
        if self.timestamp:
            with suppress(OverflowError, ValueError, OSError):
                return datetime.fromtimestamp(self.timestamp / 1000, UTC)
        return None
