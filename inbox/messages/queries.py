"""The compiled queries that find a message, its Conversation and its event."""

from django.db.models import QuerySet

from astrabox.db.statements import compiled
from deployments.models import Deployment
from inbox.models import Alias, Channel, Conversation, Message, SourceEvent


@compiled
def alias_by_key(deployment: Deployment, key: str) -> QuerySet[Alias]:
    return Alias.objects.select_related("conversation__channel").filter(deployment=deployment, key=key)


@compiled
def message_with_conversation(deployment: Deployment, key: str) -> QuerySet[Message]:
    known = Message.objects.filter(deployment=deployment, dedup_key=key)
    return known.select_related("conversation__channel")


@compiled
def conversation_by_key(
    deployment: Deployment, key: str, lane: str, channel_key: str
) -> QuerySet[Conversation]:
    known = Conversation.objects.select_related("channel").filter(deployment=deployment, key=key)
    return known.filter(channel__lane=lane, channel__key=channel_key)


@compiled
def event_by_platform_id(channel: Channel, key: str) -> QuerySet[SourceEvent]:
    return SourceEvent.objects.filter(placement__channel=channel, placement__key=key)
