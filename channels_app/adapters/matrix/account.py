"""Helps to set up the bot's Matrix account, and finds rooms that it cannot read."""

from astrabox.seams.channel import Binding, ChannelDiagnosis, ChannelSetupAid
from channels_app.adapters.matrix import directory
from channels_app.adapters.matrix.api import Homeserver
from channels_app.adapters.matrix.payloads import JoinedRooms

_LOGIN_COMMAND = """curl https://matrix.example.org/_matrix/client/v3/login -d '{
  "type": "m.login.password", "device_id": "ASTRABOX",
  "identifier": {"type": "m.id.user", "user": "BOT_NAME"}, "password": "BOT_PASSWORD"
}'"""


def setup_aids(binding: Binding | None) -> list[ChannelSetupAid]:
    user_id = binding["channel_config"].get("user_id") if binding else None
    if user_id:
        return [ChannelSetupAid("Invite this account to a room without encryption", text=user_id)]
    return [ChannelSetupAid("Get an access token", text=_LOGIN_COMMAND)]


async def diagnose(binding: Binding) -> ChannelDiagnosis:
    homeserver = Homeserver.of(binding)
    problems = []
    for room_id in (await homeserver.read(JoinedRooms, "GET", "joined_rooms")).joined_rooms:
        if await directory.is_encrypted(homeserver, room_id):
            title = await directory.room_title(homeserver, room_id)
            problems.append(
                f"The room {f'{title} ({room_id})' if title else room_id} is end-to-end encrypted, so "
                "the bot cannot read it. Encryption cannot be turned off: use a new room without it."
            )
    return ChannelDiagnosis(problems=tuple(problems))
