"""The console's DMs and rooms, and writing in them."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.urls import reverse

from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import ChannelRoom
from channels_app.adapters.console.inbound import Post
from channels_app.console.watch.timeline import turns_in
from channels_app.ingress.receive import ingest
from channels_app.models import Delivery, Room
from deployments.actions import audit, save_deployment
from deployments.actions.records import Draft, change, set_related
from deployments.models import Agent, Deployment
from inbox.models import Conversation, Message

SCENE = "channel:console"


@dataclass(frozen=True)
class Chat:
    """One user's DM with an Agent, or a room that every user shares."""

    place: ChannelRoom
    agents: Sequence[Agent]
    url: str
    room: Room | None = None

    @classmethod
    def direct(cls, user: User, agent: Agent) -> "Chat":
        url = reverse("admin:console_chat_agent", args=[agent.pk])
        return cls(ChannelRoom(participant_of(user), "dm", user.get_username()), [agent], url)

    @classmethod
    def group(cls, room: Room) -> "Chat":
        url = reverse("admin:console_chat_room", args=[room.pk])
        place = ChannelRoom(f"room:{room.pk}", "group", room.title)
        return cls(place, list(room.agents.order_by("name")), url, room)

    @property
    def title(self) -> str:
        return self.room.title if self.room else self.agents[0].name

    def conversations(self) -> list[Conversation]:
        """Return the chat's Conversations, including those of Agents that have left the room."""
        deployments = Deployment.objects.filter(scene=SCENE)
        if self.room is None:
            deployments = deployments.filter(agent=self.agents[0])
        return list(Conversation.objects.filter(deployment__in=deployments, key=self.place.id))


def participant_of(user: User) -> str:
    return f"user:{user.pk}"


def chat_of(message: Message, user: User) -> Chat | None:
    """The chat of this user's that the message is in, if it is in one."""
    if message.deployment.scene != SCENE or message.channel is None:
        return None
    if message.channel.key == participant_of(user):
        return Chat.direct(user, message.deployment.agent)
    kind, _, room_id = message.channel.key.partition(":")
    room = Room.objects.filter(pk=room_id).first() if kind == "room" else None
    return Chat.group(room) if room else None


def is_anothers_dm(message: Message, user: User) -> bool:
    in_dm = message.deployment.scene == SCENE and message.facts.direct
    return in_dm and message.participant != participant_of(user)


def say(chat: Chat, user: User, **content: Any) -> None:
    """Hand a `Post` to each Agent in the chat, as a platform would."""
    deployments = [deployment_for(agent, actor=user) for agent in chat.agents]
    _post(chat, user, deployments, **content)


def answer(chat: Chat, user: User, question: Delivery, *, action: str | None, text: str) -> None:
    """Post an answer to a question, to only the Agent that asked it."""
    quotes = None if action else str(question.key)
    _post(chat, user, [question.deployment], action=action, text=text, quotes=quotes)


def stop(chat: Chat, user: User, turn_id: int) -> None:
    """Say `/stop` to only the Agent whose Turn this is. A Turn that has ended meanwhile needs nothing."""
    unfinished = turns_in(chat.conversations()).filter(pk=turn_id, due_at__isnull=False)
    if turn := unfinished.select_related("session__deployment").first():
        _post(chat, user, [turn.session.deployment], text="/stop")


def _post(chat: Chat, user: User, deployments: Sequence[Deployment], **content: Any) -> None:
    listening = [deployment for deployment in deployments if deployment.enabled]
    if not listening:
        problem = "Nothing was sent: no Agent here has its console Deployment enabled."
        raise APIError("DEPLOYMENT_DISABLED", problem, 409)
    names = [agent.name for agent in chat.agents]
    post = Post(chat.place, participant_of(user), user.get_username(), names, **content)
    for deployment in listening:
        ingest(deployment, post.as_inbound(deployment.agent.name))


def deployment_for(agent: Agent, *, actor: User) -> Deployment:
    """Return the Agent's console Deployment, creating it for the first message.

    Its ID follows from the Agent's, so that racing senders make only one.
    """
    existing = agent.deployments.filter(scene=SCENE).order_by("created_at")
    if found := existing.first():
        return found
    name = f"{agent.name[:70]} in the console"
    if Deployment.objects.filter(name=name).exists():
        name += f" ({agent.pk.hex[:8]})"
    fields = {"id": uuid.uuid5(agent.pk, SCENE), "name": name, "agent": agent, "scene": SCENE}
    try:
        return save_deployment(None, fields, actor=actor)
    except APIError:
        if found := existing.first():
            return found
        raise


@transaction.atomic
def save_room(room: Room | None, title: str, agents: Sequence[Agent], *, actor: User) -> Room:
    before = sorted(agent.name for agent in room.agents.all()) if room else []
    saved = Draft(room or Room(), {"title": title}).commit(actor)
    if set_related(room or saved, "agents", agents):
        audit(actor, "changed", saved, agents=change(before, sorted(agent.name for agent in agents)))
    return saved
