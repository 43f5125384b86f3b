"""Declares learning as background work."""

from typing import Any

from django.dispatch import receiver
from django.utils import timezone

from astrabox.signals import preparing
from astrabox.work.runner import Work
from deployments.knowledge import embedding
from deployments.models import KnowledgeBase
from deployments.queries import due_base_ids


def _learn(pk: int) -> None:
    from deployments.knowledge.learning import advance

    advance(pk)


learning = Work("learning", _learn, due_base_ids, slots=2)


@receiver(preparing)
def _follow_the_model(**_: Any) -> None:
    """Embed again what another model embedded, or none. The stored text is used, so no site is read."""
    idle = KnowledgeBase.objects.filter(passage_count__gt=0, leased=False, state__in=["ready", "failed"])
    outdated = idle.exclude(recipe=embedding.recipe(embedding.configured()))
    outdated.update(state=KnowledgeBase.State.LEARNING, error="", due_at=timezone.now())
