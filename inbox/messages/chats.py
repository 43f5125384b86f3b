"""Finding the Channel and Conversation that a message belongs to."""

import hashlib
from dataclasses import dataclass

from astrabox.seams.channel import ChannelRoom, ChannelRoomMove
from deployments.models import Deployment
from inbox.locks import assert_team_locked
from inbox.messages import queries
from inbox.models import Alias, Channel, Conversation, EventHook, Memory, Message, Schedule, Session

_MAX_ALIAS_HOPS = 5


@dataclass(frozen=True)
class Referent:
    """What a platform ID names: a message that we received, or something that we sent."""

    key: str
    message: Message | None = None
    receipt: Alias | None = None

    @property
    def is_unknown(self) -> bool:
        return self.message is None and self.receipt is None

    @property
    def conversation(self) -> Conversation | None:
        named = self.receipt or self.message
        return named.conversation if named else None


def resolve(deployment: Deployment, key: str) -> Referent:
    """Follow `key` through its alias links. A key that names nothing gives an empty Referent."""
    for _ in range(_MAX_ALIAS_HOPS):
        alias = queries.alias_by_key(deployment, key).first()
        if alias is None:
            break
        if not alias.same_as:
            return Referent(key, receipt=alias)
        key = alias.same_as
    return Referent(key, message=queries.message_with_conversation(deployment, key).first())


def is_receipt(deployment: Deployment, key: str) -> bool:
    """Whether `key` names something that we sent."""
    return resolve(deployment, key).receipt is not None


def link_alias(deployment: Deployment, *, existing: str, new: str) -> None:
    """Record `new` as another ID for `existing`.

    The link is kept even when `existing` is unknown, as its receipt may still be on the way.
    """
    assert_team_locked()
    taken = Message.objects.filter(deployment=deployment, dedup_key=new, facts_data__isnull=False)
    if new != existing and (is_receipt(deployment, existing) or not taken.exists()):
        Alias.objects.get_or_create(deployment=deployment, key=new, defaults={"same_as": existing})


def conversation_for(
    deployment: Deployment, key: str, *, room: ChannelRoom | None, direct: bool, shared_scope: str | None
) -> Conversation:
    """Find or create the Conversation with this key. Without a room, it gets a Channel of its own."""
    scope = shared_scope if room and room.kind == "group" else None
    lane, channel_key = _lane(deployment, room, scope), room.id if room else key
    conversation = queries.conversation_by_key(deployment, key, lane, channel_key).first()
    if conversation is None:
        channel = _channel(deployment, lane, channel_key, direct=direct, shared=bool(scope))
        conversation = Conversation.objects.create(deployment=deployment, channel=channel, key=key)
    if room and room.title and conversation.channel.title != room.title[:200]:
        conversation.channel.title = room.title[:200]
        conversation.channel.save(update_fields=["title"])
    return conversation


def move_room(deployment: Deployment, move: ChannelRoomMove) -> None:
    """Carry a room's Conversations and Sessions over to its new ID."""
    moving = list(deployment.conversations.select_related("channel").filter(channel__key=move.old_id))
    if not moving:
        return
    lane = _lane(deployment, ChannelRoom(move.new_id), move.shared_scope)
    old, new = (
        moving[0].channel,
        _channel(deployment, lane, move.new_id, direct=False, shared=bool(move.shared_scope)),
    )
    Memory.objects.filter(agent=deployment.agent_id, channel=old).update(channel=new)
    taken = set(deployment.conversations.filter(channel=new).values_list("key", flat=True))
    for conversation in moving:
        key = conversation.key.replace(move.old_id, move.new_id, 1)
        if key not in taken:
            Conversation.objects.filter(pk=conversation.pk).update(channel=new, key=key)
            conversation.messages.update(channel=new)
            for model in (Schedule, EventHook):
                model.objects.filter(conversation=conversation).update(room=move.new_id)
    for session in deployment.sessions.filter(channel=old):
        key = session.key.replace(f"channel:{old.pk}/", f"channel:{new.pk}/")
        if key == session.key or not deployment.sessions.filter(key=key).exists():
            Session.objects.filter(pk=session.pk).update(channel=new, key=key)


def _channel(deployment: Deployment, lane: str, key: str, *, direct: bool, shared: bool) -> Channel:
    kind = Channel.Kind.DM if direct else Channel.Kind.GROUP
    defaults = {"kind": kind, "deployment": None if shared else deployment}
    return Channel.objects.get_or_create(lane=lane, key=key, defaults=defaults)[0]


def _lane(deployment: Deployment, room: ChannelRoom | None, shared_scope: str | None) -> str:
    if shared_scope:
        shared = "\n".join((deployment.agent.team_key, deployment.scene, shared_scope))
        return f"shared:{hashlib.sha256(shared.encode()).hexdigest()[:32]}"
    # A room and a sender may have the same ID, and must not share a history.
    return f"{room.kind if room else 'roomless'}:{deployment.pk.hex}"
