"""Looks up a member's standing in a chat, and their name."""

from collections.abc import Sequence
from contextlib import suppress

from astrabox.seams.channel import ChannelRoom, DeliveryError, MemberStatus
from channels_app.adapters.telegram.api import BotApi, RefusedError

_STATUSES: dict[str, MemberStatus] = {
    "creator": "creator",
    "administrator": "admin",
    "member": "member",
    "restricted": "restricted",
    "left": "left",
    "kicked": "left",
}


async def member_status(api: BotApi, room: ChannelRoom, participant: str) -> MemberStatus | None:
    if participant == room.id:
        return "admin"  # Only administrators can write in the chat's own name.
    if not participant.startswith("tg:user:"):
        return None
    chat_id, user_id = (
        room.id.removeprefix("tg:chat:").partition("/")[0],
        participant.removeprefix("tg:user:"),
    )
    try:
        member = await api.call("getChatMember", {"chat_id": int(chat_id), "user_id": int(user_id)})
    except (RefusedError, ValueError):
        return None
    return _STATUSES.get(member["status"]) if member.get("is_member", True) else "left"


async def first_names(api: BotApi, chat_id: int, participants: Sequence[str]) -> dict[int, str]:
    """Name each of these users, by ID. One whom Telegram does not describe is called "helper"."""
    user_ids = (each.removeprefix("tg:user:") for each in participants)
    names = {int(user_id): "helper" for user_id in user_ids if user_id.isdecimal()}
    for user_id in names:
        with suppress(DeliveryError, KeyError):
            member = await api.call("getChatMember", {"chat_id": chat_id, "user_id": user_id})
            names[user_id] = member["user"]["first_name"]
    return names
