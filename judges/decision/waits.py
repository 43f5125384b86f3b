"""What a new message does to the questions that people may answer first."""

from datetime import datetime
from typing import Any, cast

from django.utils import timezone

from deployments.models import Deployment
from inbox.locks import assert_team_locked
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Admission, Message, Session, Turn
from inbox.signals import drafts_unwanted
from inbox.turns import finish, overtaking, queue
from judges.decision import queries

MOST_TAKEN_ALONG = 10


def link_answer(deployment: Deployment, answer: Message, question_ids: list[int]) -> None:
    for question in Message.objects.filter(pk__in=question_ids, answered_by=None).order_by("pk"):
        overtaking.record_answer(deployment, question, answer)


def take_along(deployment: Deployment, mention: Message, session: Session, due_at: datetime) -> None:
    """Queue the sender's open questions in the chat for the mention's Turn, so that one reply answers all.

    They are taken from wherever they have got to: the wait, the queue, an unasked Turn or the review.
    """
    assert_team_locked()
    waiting = queries.waiting_of_asker(deployment, mention.channel_id, mention.participant)
    for question in [
        *waiting.all(MOST_TAKEN_ALONG),
        *_queued_unasked(mention),
        *_replace_unasked_turns(deployment, mention),
        *_withdraw_drafts(mention, Reason.ASKER_MENTIONED),
    ]:
        _queue_with(mention, question, session, due_at)


def stop(deployment: Deployment, command: Message) -> bool:
    """End the sender's open questions in the chat, wherever they have got to. False if there were none."""
    assert_team_locked()
    queued, turns = _queued_unasked(command), _unasked_turns(command)
    queue.dequeue(Admission.objects.filter(message__in=queued))
    for turn in turns:
        finish.stop_turn(deployment, turn, Reason.STOPPED)
    waiting = queries.waiting_of_asker(deployment, command.channel_id, command.participant).all()
    waiting += [*queued, *_withdraw_drafts(command, Reason.STOPPED)]
    for question in waiting:
        ending = Message.ending(Outcome.SILENT, Reason.STOPPED)
        question.release(stage="", error="", decided_at=timezone.now(), **ending)
    return bool(waiting or turns)


def _unasked_like(message: Message) -> dict[str, Any]:
    """Return a filter for the rows about a question that this sender left to people in this chat."""
    return {
        "message__deployment": message.deployment_id,
        "message__channel": message.channel_id,
        "message__participant": message.participant,
        "message__terms_data__volunteered": True,
        "message__terms_data__people_first": True,
    }


def _queued_unasked(message: Message) -> list[Message]:
    queued = Admission.objects.filter(due_at__isnull=False, **_unasked_like(message))
    return list(Message.objects.filter(pk__in=list(queued.values_list("message", flat=True))))


def _unasked_turns(message: Message) -> list[Turn]:
    return list(Turn.objects.filter(due_at__isnull=False, **_unasked_like(message)))


def _replace_unasked_turns(deployment: Deployment, mention: Message) -> list[Message]:
    """Stop them and return their messages. One that has spoken or may have changed something goes on."""
    questions: list[Message] = []
    for turn in _unasked_turns(mention):
        if turn.retryable and not turn.asides:
            questions += turn.messages.filter(outcome=Outcome.PENDING, recalled_at=None)
            finish.stop_turn(deployment, turn, Reason.ASKER_MENTIONED)
            turn.write(state=Turn.State.REPLACED)  # Or prompts would say that it was told to stop.
    return questions


def _withdraw_drafts(message: Message, reason: Reason) -> list[Message]:
    """Withdraw the drafts for the sender's questions in the chat, and return those questions."""
    ((_, turns),) = drafts_unwanted.send(Message, message=message, reason=reason)
    return list(Message.objects.filter(turn__in=cast(list[Turn], turns), reason_code=Reason.AWAITING_REVIEW))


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
