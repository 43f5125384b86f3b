"""What a new message does to the questions that wait for people."""

from datetime import datetime
from typing import cast

from django.utils import timezone

from deployments.models import Deployment
from inbox.locks import assert_team_locked
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Message, Session, Turn
from inbox.signals import asker_mentioned
from inbox.turns import overtaking, queue
from judges.decision import queries

MOST_TAKEN_ALONG = 10


def link_answer(deployment: Deployment, answer: Message, question_ids: list[int]) -> None:
    for question in Message.objects.filter(pk__in=question_ids, answered_by=None).order_by("pk"):
        overtaking.record_answer(deployment, question, answer)


def take_along(deployment: Deployment, mention: Message, session: Session, due_at: datetime) -> None:
    """End the waits of the sender's latest questions in the chat, and queue them for the mention's Turn."""
    assert_team_locked()
    waiting = queries.waiting_of_asker(deployment, mention.channel_id, mention.participant)
    for question in waiting.all(MOST_TAKEN_ALONG):
        _queue_with(mention, question, session, due_at)


def replace_drafts(mention: Message, session: Session, due_at: datetime) -> None:
    """Withdraw the drafts for the sender's questions in the chat, and queue those for the mention's Turn."""
    ((_, withdrawn),) = asker_mentioned.send(Message, mention=mention)
    turns = cast(list[Turn], withdrawn)
    for question in Message.objects.filter(turn__in=turns, reason_code=Reason.AWAITING_REVIEW):
        _queue_with(mention, question, session, due_at)


def stop(deployment: Deployment, command: Message) -> bool:
    """End the waits of the sender's questions in the chat, with no reply. False if there were none."""
    assert_team_locked()
    waiting = queries.waiting_of_asker(deployment, command.channel_id, command.participant).all()
    for question in waiting:
        ending = Message.ending(Outcome.SILENT, Reason.STOPPED)
        question.release(stage="", error="", decided_at=timezone.now(), **ending)
    return bool(waiting)


def _queue_with(mention: Message, question: Message, session: Session, due_at: datetime) -> None:
    """The question moves to the mention's Conversation, since a Turn answers in only one."""
    question.release(
        stage="",
        error="",
        turn=None,
        decided_at=timezone.now(),
        conversation=mention.conversation,
        terms_data=mention.terms_data,
        **Message.ending(Outcome.PENDING, Reason.ASKER_MENTIONED),
    )
    queue.enqueue(question.admission, session, due_at)
