"""What a new message does to the questions that people may answer first."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, cast

from django.utils import timezone

from astrabox.common import values
from deployments.frame import frame_for
from deployments.models import Deployment, ExecutionMode
from inbox.locks import assert_team_locked
from inbox.messages import chats
from inbox.messages.facts import Facts, Terms
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Admission, Exposure, Message, Session, Turn
from inbox.signals import drafts_unwanted
from inbox.turns import finish, handovers, overtaking, queue
from judges.decision import answers, queries
from judges.decision.steps.yielding import puts_people_first

MOST_TAKEN_ALONG = 10

_ASKED_ABOUT = "In that one, somebody else asks the Agent about it."

_Wanted = Callable[[Message], bool]


def link_answer(deployment: Deployment, answer: Message, question_ids: list[int]) -> None:
    for question in Message.objects.filter(pk__in=question_ids, answered_by=None).order_by("pk"):
        overtaking.record_answer(deployment, question, answer)


def link_missed_answer(deployment: Deployment, question: Message) -> bool:
    """Look for an answer that came after the chat's settings were turned off, when nothing looked for one."""
    facts = question.facts
    if question.revision == deployment.revision or puts_people_first(
        frame_for(deployment, facts.chat, question.participant, direct=facts.direct).rule
    ):
        return False
    asked = [answers.as_asked(question.pk, question.dedup_key, question.participant, facts)]
    later = deployment.messages.filter(channel=question.channel_id, pk__gt=question.pk).order_by("id")
    lines = Message.objects.filter(
        pk__in=later.values("pk")[: answers.LINES_SEARCHED], revision__gt=question.revision
    )
    for line in lines.exclude(exposure=Exposure.NONE).select_related("event").order_by("id"):
        if answers.answered_by(line.participant, line.text, line.facts, asked):
            overtaking.record_answer(deployment, question, line)
            return True
    return False


def take_along(deployment: Deployment, mention: Message, session: Session, due_at: datetime) -> None:
    """Queue the sender's open questions in the chat for the mention's Turn, so that one reply answers all.

    Somebody else's question goes along too if the mention points at it, but lends the Turn no authority.
    """
    assert_team_locked()
    for question in _take(deployment, mention, _every, Reason.ASKER_MENTIONED):
        _queue_with(mention, question, session, due_at, mention.terms, Reason.ASKER_MENTIONED)
    if other := _asked_about(deployment, mention):
        for question in _take(deployment, other, lambda each: each == other, Reason.BURST):
            terms = replace(mention.terms, unprompted=True)
            _queue_with(mention, question, session, due_at, terms, Reason.BURST, _ASKED_ABOUT)


def stop(deployment: Deployment, command: Message) -> bool:
    """End the sender's open questions in the chat, wherever they have got to. False if there were none."""
    return _end(deployment, command, _every, Reason.STOPPED)


def hand_over(deployment: Deployment, command: Message) -> None:
    """Leave to the helpers the sender's open questions that their `/human` may be about."""
    _end(deployment, command, partial(handovers.may_be_about, command), Reason.HANDED_OVER)


def _every(question: Message) -> bool:
    return True


def key_asked_about(deployment: Deployment, mention: Facts) -> str | None:
    """Return the key of the message that a mention quotes, or else of the one that began its thread."""
    if deployment.execution_mode == ExecutionMode.LINKED:
        return None  # With linked accounts, a sender's message runs only as that sender.
    thread = answers.thread_of(mention)
    return mention.reference or (thread.key if thread else None)


def _asked_about(deployment: Deployment, mention: Message) -> Message | None:
    """Find another sender's unanswered question that the mention points at."""
    key = key_asked_about(deployment, mention.facts)
    found = chats.resolve(deployment, key).message if key and key != mention.dedup_key else None
    if found is None or found.waits_until is None or found.answered_by_id:
        return None
    return (
        found if found.channel_id == mention.channel_id and found.participant != mention.participant else None
    )


def _take(deployment: Deployment, like: Message, wanted: _Wanted, reason: Reason) -> list[Message]:
    """Take a sender's open questions from the wait, the queue, an unasked Turn or the review."""
    waiting = queries.waiting_of_asker(deployment, like.channel_id, like.participant)
    return [
        *filter(wanted, [*waiting.all(MOST_TAKEN_ALONG), *_queued_unasked(like)]),
        *_replace_turns(deployment, _unasked_turns(like, wanted), reason),
        *_withdraw_drafts(like, wanted, reason),
    ]


def _end(deployment: Deployment, command: Message, wanted: _Wanted, reason: Reason) -> bool:
    assert_team_locked()
    queued, turns = list(filter(wanted, _queued_unasked(command))), _unasked_turns(command, wanted)
    queue.dequeue(Admission.objects.filter(message__in=queued))
    for turn in turns:
        finish.stop_turn(deployment, turn, reason)
    waiting = queries.waiting_of_asker(deployment, command.channel_id, command.participant).all()
    ended = [*filter(wanted, waiting), *queued, *_withdraw_drafts(command, wanted, reason)]
    for question in ended:
        is_context = reason == Reason.HANDED_OVER and question.turn_id is None
        ending = Message.ending(Outcome.CONTEXT if is_context else Outcome.SILENT, reason)
        question.release(stage="", error="", decided_at=timezone.now(), **ending)
    return bool(ended or turns)


def _sent_like(message: Message) -> dict[str, Any]:
    """Return a filter for the rows about a message of this sender in this chat."""
    return {
        "message__deployment": message.deployment_id,
        "message__channel": message.channel_id,
        "message__participant": message.participant,
    }


def _queued_unasked(message: Message) -> list[Message]:
    queued = Admission.objects.filter(
        due_at__isnull=False,
        message__terms_data__volunteered=True,
        message__terms_data__people_first=True,
        **_sent_like(message),
    )
    return list(Message.objects.filter(pk__in=list(queued.values_list("message", flat=True))))


def _unasked_turns(message: Message, wanted: _Wanted) -> list[Turn]:
    """Go by the Turn's own terms, as an edit may just have made its question a mention."""
    turns = Turn.objects.filter(
        due_at__isnull=False,
        terms_data__volunteered=True,
        terms_data__people_first=True,
        **_sent_like(message),
    )
    return [turn for turn in turns if turn.message and wanted(turn.message)]


def _replace_turns(deployment: Deployment, turns: list[Turn], reason: Reason) -> list[Message]:
    """Stop them and return their messages. One that has spoken or may have changed something goes on."""
    questions: list[Message] = []
    for turn in turns:
        if turn.retryable and not turn.asides:
            questions += turn.messages.filter(outcome=Outcome.PENDING, recalled_at=None)
            finish.stop_turn(deployment, turn, reason)
            turn.write(state=Turn.State.REPLACED)  # Or prompts would say that it was told to stop.
    return questions


def _withdraw_drafts(message: Message, wanted: _Wanted, reason: Reason) -> list[Message]:
    """Withdraw the drafts for the sender's questions in the chat, and return those questions."""
    ((_, turns),) = drafts_unwanted.send(Message, message=message, wanted=wanted, reason=reason)
    return list(Message.objects.filter(turn__in=cast(list[Turn], turns), reason_code=Reason.AWAITING_REVIEW))


def _queue_with(
    mention: Message,
    question: Message,
    session: Session,
    due_at: datetime,
    terms: Terms,
    reason: Reason,
    detail: str = "",
) -> None:
    """Queue a question with a mention, in the mention's Conversation, since a Turn answers in only one."""
    question.release(
        stage="",
        error="",
        turn=None,
        decided_at=timezone.now(),
        conversation=mention.conversation,
        terms_data=values.dump(terms),
        **Message.ending(Outcome.PENDING, reason, detail),
    )
    queue.enqueue(question.admission, session, due_at)
