"""Compiled queries: whether the cached configuration is current, and which knowledge bases are due."""

from datetime import datetime

from django.db.models import QuerySet

from astrabox.db.statements import compiled
from deployments.models import Installation, KnowledgeBase


@compiled
def configuration_stamp() -> QuerySet[Installation, str]:
    return Installation.objects.filter(pk=1).values_list("configuration_stamp", flat=True)


@compiled
def due_base_ids(now: datetime) -> QuerySet[KnowledgeBase, int]:
    return KnowledgeBase.objects.filter(due_at__lte=now).order_by("due_at").values_list("pk", flat=True)
