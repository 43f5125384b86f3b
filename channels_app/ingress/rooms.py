"""Following a room to its new ID."""

from django.db.models import F

from astrabox.seams.channel import ChannelRoomMove
from deployments.actions import audit
from deployments.models import Deployment
from inbox.locks import assert_team_locked
from inbox.messages import chats


def follow_move(deployment: Deployment, move: ChannelRoomMove) -> None:
    """Carry the room's Sessions and its rule over."""
    assert_team_locked(deployment.agent)
    chats.move_room(deployment, move)
    stored = Deployment.objects.filter(pk=deployment.pk)
    access = stored.values_list("access", flat=True).get()
    rules = access.get("chats") or {}
    if move.old_id in rules and move.new_id not in rules:
        rules[move.new_id] = rules.pop(move.old_id)
        stored.update(access=access, revision=F("revision") + 1)
        audit(None, "room moved", deployment, old=move.old_id, new=move.new_id)
