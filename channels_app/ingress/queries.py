"""The compiled query that recognises a message delivered twice."""

from django.db.models import QuerySet

from astrabox.db.statements import compiled
from deployments.models import Deployment
from inbox.models import Message


@compiled
def message_by_key(deployment: Deployment, key: str) -> QuerySet[Message]:
    return Message.objects.filter(deployment=deployment, dedup_key=key)
