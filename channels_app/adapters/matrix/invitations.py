"""Joins the rooms that the bot is invited to, where the access rules allow it."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from astrabox.common.redaction import describe_error
from astrabox.seams.channel import (
    ChannelInbound,
    ChannelRoom,
    TransientDeliveryError,
    UnknownDeliveryOutcomeError,
)
from channels_app.adapters.matrix import keys
from channels_app.adapters.matrix.api import Homeserver, RefusedError
from channels_app.adapters.matrix.directory import mark_direct
from channels_app.adapters.matrix.payloads import InvitedRoom, SyncRooms, read_events

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 60


@dataclass(frozen=True)
class Invitation:
    room_id: str
    inviter: str
    direct: bool
    title: str | None
    since: str
    """The sync token from before the invitation. Messages from there on are read after joining."""
    due: float = 0

    def declined(self, why: str) -> ChannelInbound:
        """A record that tells the operator which room and person to allow."""
        subject = keys.room_subject(self.room_id)
        return ChannelInbound(
            dedup_key=f"{self.room_id}/invitation/{self.inviter}",
            conversation_key=subject,
            participant=keys.user_subject(self.inviter),
            room=ChannelRoom(subject, "dm" if self.direct else "group", self.title, self.room_id),
            shared_scope=keys.SHARED_SCOPE,
            ignore_reason=f"The bot was invited and did not join: {why}",
        )


def read_invitation(room_id: str, room: InvitedRoom, bot_id: str, since: str) -> Invitation | None:
    state = {(event.type, event.state_key): event for event in read_events(room.invite_state.events)}
    invite, name = state.get(("m.room.member", bot_id)), state.get(("m.room.name", ""))
    if invite is None:
        return None
    direct = invite.content.get("is_direct") is True
    return Invitation(room_id, invite.sender, direct, name.text("name") if name else None, since)


class Invitations:
    """The invitations that are waiting for an answer. One that fails does not delay other rooms."""

    def __init__(
        self, homeserver: Homeserver, bot_id: str, may_join: Callable[[str, str, bool], bool]
    ) -> None:
        self._homeserver = homeserver
        self._bot_id = bot_id
        self._may_join = may_join
        self._waiting: dict[str, Invitation] = {}

    def note(self, rooms: SyncRooms, since: str) -> None:
        for room_id in (*rooms.join, *rooms.leave):
            self._waiting.pop(room_id, None)
        for room_id, room in rooms.invite.items():
            if invitation := read_invitation(room_id, room, self._bot_id, since):
                self._waiting[room_id] = invitation

    async def settle(self) -> tuple[list[Invitation], list[ChannelInbound]]:
        """Answer the invitations that are due. Return those accepted, and a record of each one declined.

        A declined invitation stays open on the homeserver, so it can be accepted once the rules allow it.
        """
        accepted, declined = [], []
        for invitation in [waiting for waiting in self._waiting.values() if waiting.due <= time.monotonic()]:
            del self._waiting[invitation.room_id]
            try:
                refusal = await self._join(invitation)
            except (TransientDeliveryError, UnknownDeliveryOutcomeError) as error:
                self._postpone(invitation, error)
                continue
            if refusal:
                declined.append(invitation.declined(refusal))
            else:
                accepted.append(invitation)
        return accepted, declined

    async def _join(self, invitation: Invitation) -> str | None:
        """Join the room and return None, or return the reason for not joining."""
        room_id, inviter = invitation.room_id, invitation.inviter
        if not self._may_join(keys.room_subject(room_id), keys.user_subject(inviter), invitation.direct):
            return "the access rules do not allow it."
        try:
            if invitation.direct:
                await mark_direct(self._homeserver, room_id, bot_id=self._bot_id, partner=inviter)
            await self._homeserver.call("POST", "rooms", room_id, "join", json={})
        except RefusedError as error:
            return describe_error(error)
        return None

    def _postpone(self, invitation: Invitation, error: Exception) -> None:
        logger.warning("Could not join %r yet: %s", invitation.room_id, describe_error(error))
        wait = getattr(error, "retry_after", None) or _RETRY_SECONDS
        self._waiting[invitation.room_id] = replace(invitation, due=time.monotonic() + wait)
