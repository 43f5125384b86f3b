"""Keeping a Conversation's decisions in order, so that its Turns are in order too.

Only short waits block later messages. One that waits for people, a search or the judge does not, nor does
one whose plugin has failed.
"""

from inbox.models import Message
from judges.decision import queries
from judges.tasks import decisions


def head(conversation_id: int | None) -> int | None:
    """The ID of the message that the Conversation's others wait for."""
    return min(queries.blocking_message_ids(conversation_id).all(), default=None) if conversation_id else None


def waits_its_turn(message: Message) -> bool:
    return (
        message.stage in queries.ORDERED_STAGES and (head(message.conversation_id) or message.pk) < message.pk
    )


def nudge_next(message: Message) -> None:
    if following := head(message.conversation_id):
        message = Message.objects.get(pk=following)
        decisions.nudge(message.pk, message.due_at)
