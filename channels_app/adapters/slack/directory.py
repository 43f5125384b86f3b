"""Looks up the names of people and channels, and a member's role."""

import asyncio
import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from astrabox.seams.channel import DeliveryError, MemberStatus
from channels_app.adapters.slack import content
from channels_app.adapters.slack.api import Api, RefusedError
from channels_app.adapters.slack.payloads import Channel, User

# Give up on a name quickly: Slack resends an event that is not acknowledged within three seconds.
_LOOKUP_SECONDS = 1
_LOOKUPS_PER_EVENT = 8


class Directory:
    """Remembers names for one connection. Each is looked up once; if that fails, the ID is shown."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self.names: dict[str, str] = {}

    async def learn_from(self, payload: Mapping[str, Any]) -> None:
        await self.learn(_ids_in(payload), most=_LOOKUPS_PER_EVENT)

    async def learn(self, ids: Iterable[str], *, most: int) -> None:
        unknown = [id_ for id_ in dict.fromkeys(ids) if id_ not in self.names]
        await asyncio.gather(*map(self._learn, unknown[:most]))

    async def _learn(self, id_: str) -> None:
        self.names[id_] = ""
        with contextlib.suppress(DeliveryError, ValidationError, TimeoutError):
            async with asyncio.timeout(_LOOKUP_SECONDS):
                self.names[id_] = await self._name(id_) or ""

    async def _name(self, id_: str) -> str | None:
        if id_.startswith(("U", "W")):
            user = await _user(self._api, id_)
            return user.profile.display_name or user.profile.real_name or user.name
        if id_.startswith(("C", "G")):
            answer = await self._api.read("conversations.info", channel=id_)
            return Channel.model_validate(answer.get("channel")).name
        return None


async def member_status(api: Api, user_id: str) -> MemberStatus | None:
    """Look up a user's role in the workspace, which is the same in every channel."""
    try:
        user = await _user(api, user_id)
    except RefusedError:
        return None
    if user.deleted:
        return "left"
    if user.is_owner:
        return "creator"
    if user.is_admin:
        return "admin"
    return "restricted" if user.is_restricted else "member"


async def _user(api: Api, user_id: str) -> User:
    return User.model_validate((await api.read("users.info", user=user_id)).get("user"))


def _ids_in(payload: Mapping[str, Any]) -> list[str]:
    match payload:
        case {"event": {"channel": str(channel), "user": str(user), "text": str(text)}}:
            return [channel, user, *content.named_ids(text)]
        case {"channel": {"id": str(channel)}, "user": {"id": str(user)}}:
            return [channel, user]
    return []
