"""The compiled queries that find what is already known about an inbound."""

from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from astrabox.db.statements import compiled
from deployments.models import Deployment
from inbox.models import Alias, ChannelPlacement, Conversation, Message, Question
from inbox.models.indexes import plus_zero
from judges.decision.queries import blocking_in


@compiled
def message_by_key(deployment: Deployment, key: str) -> QuerySet[Message]:
    return Message.objects.filter(deployment=deployment, dedup_key=key)


@compiled
def rare_cases(conversation_id: int, key: str, now: datetime) -> QuerySet[Any, Any]:
    """Select, in one statement, which of four lookups would find anything for a new message. Few do."""
    deployment = OuterRef("deployment")
    cases = {
        "is_placed": Exists(ChannelPlacement.objects.filter(channel=OuterRef("channel"), key=key)),
        "is_alias": Exists(Alias.objects.filter(deployment=deployment, key=key)),
        "has_questions": Exists(Question.objects.filter(deployment=deployment, expires_at__gt=now)),
        "is_blocked": Exists(blocking_in(plus_zero(OuterRef("pk")))),
    }
    return Conversation.objects.filter(pk=conversation_id).annotate(**cases).values_list(*cases, named=True)
