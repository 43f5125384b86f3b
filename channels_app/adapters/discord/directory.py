"""Looks up channels, roles and members, which messages name only by ID."""

from dataclasses import dataclass

from astrabox.seams.channel import MemberStatus
from channels_app.adapters.discord.api import Api
from channels_app.adapters.discord.payloads import Channel, Guild, Member, Role

_ADMINISTRATOR = 1 << 3
_MANAGE_GUILD = 1 << 5


@dataclass(frozen=True)
class Place:
    """Where something was said."""

    room: Channel
    guild_id: str | None = None
    """None in a direct message."""
    thread_id: str | None = None

    @property
    def channel_id(self) -> str:
        return self.thread_id or self.room.id


class Directory:
    """Remembers channels and roles from events, and fetches those that no event has described."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self.channels: dict[str, Channel] = {}
        self.roles: dict[str, Role] = {}

    def remember(self, *channels: Channel) -> None:
        self.channels.update((channel.id, channel) for channel in channels)

    def remember_guild(self, guild: Guild) -> None:
        self.remember(*guild.channels, *guild.threads)
        self.roles.update((role.id, role) for role in guild.roles)

    async def place(self, channel_id: str, guild_id: str | None) -> Place:
        if guild_id is None:
            return Place(Channel(id=channel_id))
        channel = await self._channel(channel_id)
        if channel.is_thread and channel.parent_id:
            return Place(await self._channel(channel.parent_id), guild_id, thread_id=channel_id)
        return Place(channel, guild_id)

    async def learn_roles(self, guild_id: str | None, role_ids: list[str]) -> None:
        if guild_id and any(role_id not in self.roles for role_id in role_ids):
            roles = await self.api.find(f"/guilds/{guild_id}/roles")
            self.remember_guild(Guild.model_validate({"id": guild_id, "roles": roles}))

    async def _channel(self, channel_id: str) -> Channel:
        if channel_id not in self.channels and (found := await self.api.find(f"/channels/{channel_id}")):
            self.remember(Channel.model_validate(found))
        return self.channels.get(channel_id) or Channel(id=channel_id)


async def member_status(api: Api, channel_id: str, user_id: str) -> MemberStatus | None:
    """Look up a user's standing in the channel's server. An `admin` is anyone who may manage that server."""
    channel = await api.find(f"/channels/{channel_id}")
    guild_id = Channel.model_validate(channel).guild_id if channel else None
    if guild_id is None:
        return None
    guild = Guild.model_validate(await api.get(f"/guilds/{guild_id}"))
    if guild.owner_id == user_id:
        return "creator"
    member = await api.find(f"/guilds/{guild_id}/members/{user_id}")
    if member is None:
        return "left"
    held = {guild_id, *Member.model_validate(member).roles}  # @everyone has the server's ID.
    manages = any(
        role.permissions & (_ADMINISTRATOR | _MANAGE_GUILD) for role in guild.roles if role.id in held
    )
    return "admin" if manages else "member"
