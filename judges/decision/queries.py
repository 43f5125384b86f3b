"""The compiled queries that find messages waiting for a decision.

Each reads one of the partial indexes of undecided messages, so its cost does not grow with how many wait.
"""

from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from astrabox.db.statements import compiled
from deployments.models import Deployment
from inbox.models import Message, Stage
from inbox.models.indexes import plus_zero
from inbox.models.messages import WAITING

ORDERED_STAGES = (Stage.QUOTE, Stage.SCREENING)
WAITING_STAGES = (Stage.OBSERVATION, *ORDERED_STAGES, Stage.PEOPLE, Stage.SEARCHING, Stage.JUDGING)

_BLOCKS_LATER = Q(due_at__isnull=False, stage__in=ORDERED_STAGES, error="")


def blocking_in(conversation: Any) -> QuerySet[Message]:
    return Message.objects.alias(place=plus_zero("conversation")).filter(_BLOCKS_LATER, place=conversation)


@compiled
def blocking_message_ids(conversation_id: int) -> QuerySet[Message, int]:
    """Select the Conversation's undecided messages that block its later ones."""
    return blocking_in(conversation_id).values_list("pk", flat=True)


@compiled
def waiting_of_asker(deployment: Deployment, channel_id: int, participant: str) -> QuerySet[Message]:
    waiting = Message.objects.alias(place=plus_zero("channel")).filter(WAITING)
    return waiting.filter(deployment=deployment, place=channel_id, participant=participant).order_by("-id")


@compiled
def due_message_ids(now: datetime) -> QuerySet[Any, int]:
    """Select the due messages, except those behind another, so that a long queue cannot fill a sweep."""
    earlier = blocking_in(plus_zero(OuterRef("conversation"))).filter(pk__lt=OuterRef("pk"))
    due = Message.objects.filter(~_BLOCKS_LATER | ~Exists(earlier), due_at__lte=now, deployment__enabled=True)
    # Listing the stages would make the planner read every waiting message through the index of stages.
    return due.exclude(stage=Stage.TRANSCRIPT).order_by("due_at").values_list("pk", flat=True)
