"""The overview's figures for votes: the share that helped, and the replies to correct."""

from datetime import datetime

from django.db.models import Exists, OuterRef

from deployments.models import SavedAnswer
from inbox.feedback.votes import Tally
from inbox.models import Message, Vote

_SHOWN = 5


def votes_since(start: datetime) -> Tally:
    people = Vote.objects.filter(created_at__gte=start).values("turn", "participant").distinct()
    return Tally(people.filter(up=True).count(), people.filter(up=False).count())


def voted_down_since(start: datetime) -> list[Message]:
    """The latest questions whose replies were voted down, and that nobody has saved an answer to."""
    against = Vote.objects.filter(created_at__gte=start, up=False)
    corrected = SavedAnswer.objects.filter(question_event=OuterRef("event"), approved=True)
    asked = Message.objects.filter(~Exists(corrected), pk__in=against.values("turn__message"))
    return list(asked.filter(event__wiped_at=None).select_related("event", "turn").order_by("-pk")[:_SHOWN])
