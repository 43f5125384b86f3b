"""A Conversation's messages are decided in order, so that its Turns are.

Only short waits hold the line. A message that is with the judge, or whose plugin has failed, steps out.
"""

from django.db.models import F, Min, Q, QuerySet

from astrabox.db.statements import compiled
from inbox.models import Message, Stage
from judges.decision.apply import nudge_decision

STAGES = (Stage.QUOTE, Stage.SCREENING)

_IN_LINE = Q(due_at__isnull=False, stage__in=STAGES, error="")


@compiled
def _undecided() -> QuerySet[Message, tuple[int, int | None]]:
    """Of every Conversation, so that no planner prefers an index of one's whole history."""
    return Message.objects.filter(_IN_LINE).values_list("pk", "conversation")


def head(conversation_id: int | None) -> int | None:
    """The ID of the message that the Conversation's others wait for."""
    return min((pk for pk, place in _undecided().all() if place == conversation_id), default=None)


def not_held_up() -> Q:
    """Leaves out the messages that wait behind another, so that a long line cannot fill a sweep."""
    # Adding 0 keeps the planner off the index of each Conversation's whole history.
    lines = Message.objects.filter(_IN_LINE).values(place=F("conversation") + 0)
    return ~_IN_LINE | Q(pk__in=lines.annotate(head=Min("pk")).values("head"))


def waits_its_turn(message: Message) -> bool:
    return message.stage in STAGES and (head(message.conversation_id) or message.pk) < message.pk


def nudge_next(message: Message) -> None:
    if following := head(message.conversation_id):
        nudge_decision(Message.objects.get(pk=following))
