"""What a new message does to the questions that wait for people."""

from datetime import datetime

from django.utils import timezone

from deployments.models import Deployment
from inbox.locks import assert_team_locked
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Message, Session
from inbox.turns import overtaking, queue
from judges.decision import queries

MOST_TAKEN_ALONG = 10


def link_answer(deployment: Deployment, answer: Message, question_ids: list[int]) -> None:
    for question in Message.objects.filter(pk__in=question_ids, answered_by=None).order_by("pk"):
        overtaking.record_answer(deployment, question, answer)


def take_along(deployment: Deployment, mention: Message, session: Session, due_at: datetime) -> None:
    """End the waits of the sender's latest questions in the chat, and queue them for the mention's Turn.

    They move to its Conversation, since a Turn answers in only one.
    """
    assert_team_locked()
    waiting = queries.waiting_of_asker(deployment, mention.channel_id, mention.participant)
    for question in waiting.all(MOST_TAKEN_ALONG):
        question.release(
            stage="",
            error="",
            decided_at=timezone.now(),
            conversation=mention.conversation,
            terms_data=mention.terms_data,
            **Message.ending(Outcome.PENDING, Reason.ASKER_MENTIONED),
        )
        queue.enqueue(question.admission, session, due_at)
