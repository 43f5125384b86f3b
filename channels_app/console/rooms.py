"""Telling the guard when a console room has been closed, or an Agent has left it."""

from typing import Any

from django.dispatch import receiver

from channels_app.models import Room
from deployments.models import Deployment
from inbox.models import Session
from inbox.signals import checking_chat


@receiver(checking_chat)
def why_closed(deployment: Deployment, session: Session, **_: Any) -> str | None:
    if deployment.provider_name != "console" or session.channel is None:
        return None
    kind, _colon, room_id = session.channel.key.partition(":")
    if kind != "room" or Room.objects.filter(pk=room_id, agents=deployment.agent_id).exists():
        return None
    return "The room is closed, or the Agent has left it."
