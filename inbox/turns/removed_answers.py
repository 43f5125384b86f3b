"""Keeping a Turn that is under way from posting a saved answer which has just been removed."""

from typing import Any

from django.db.models import QuerySet
from django.dispatch import receiver

from inbox.feedback.answers import REMOVED_MEANWHILE
from inbox.locks import team_lock
from inbox.models import Turn
from inbox.signals import answers_removed
from inbox.turns import finish


@receiver(answers_removed)
def interrupt(turns: QuerySet[Turn], **_: Any) -> None:
    """Take each running Turn from its worker, so that it searches again if it safely can.

    A deferred one ends, as its runtime could still post the first result. Any other searches when it resumes.
    """
    under_way = turns.filter(state__in=(Turn.State.RUNNING, Turn.State.DEFERRED))
    for turn in under_way.select_related("session__deployment__agent"):
        deployment = turn.session.deployment
        with team_lock(deployment.agent):
            finish.fail(deployment, turn, REMOVED_MEANWHILE, retry=turn.state == Turn.State.RUNNING)
