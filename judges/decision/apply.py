"""Carrying out a Decision, in the transaction that stores it."""

from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from astrabox.common import values
from astrabox.db import statements
from astrabox.work.leases import after
from deployments.models import Deployment
from inbox.agent import voice
from inbox.locks import assert_team_locked
from inbox.messages import events
from inbox.messages.reasons import Reason
from inbox.models import Admission, Message, Question, Session, Stage
from inbox.tasks import transcripts
from inbox.turns import budget_notice, finish, output, questions, queue
from judges.decision import allowances, waits
from judges.decision.case import Decision, Need, burst_seconds
from judges.decision.commands import run_command
from judges.tasks import decisions

# A sender who never pauses would otherwise put a debounced Turn off for ever.
_LONGEST_DEBOUNCE = 5
# A message that waits for any other Need is still being screened, and is not in the Inbox yet.
_STAGES = {Need.PEOPLE: Stage.PEOPLE, Need.SEARCH: Stage.SEARCHING, Need.JUDGE: Stage.JUDGING}


def apply(deployment: Deployment, message: Message, decision: Decision, *, keep_lease: bool = False) -> None:
    """Write the decision on the message, new or stored, and do what it says.

    A decision with a `need` leaves the message due, or with its worker under `keep_lease`. One that waits
    for people is due when that wait ends, and holds no worker.
    """
    assert_team_locked(deployment.agent)
    is_new = message._state.adding
    _write(message, decision, keep_lease=keep_lease and decision.consults)
    if not decision.keeps_text and message.event_id:
        events.forget_text(message)
    for question in decision.moves_on_from:
        finish.abandon_question(deployment, question.turn, Question.State.MOVED_ON)
    if decision.admitted and message.event and decision.need in (None, *_STAGES):
        stored = None if is_new else Admission.objects.filter(message=message).first()
        _admit(
            deployment,
            message,
            decision,
            stored or events.new_admission(deployment.agent, message.event, message),
        )
    if decision.answers_people and decision.is_heard:
        waits.link_answer(deployment, message, decision.answers_people)
    if decision.answers:
        questions.answer(deployment, *decision.answers, message.event)
    _tell_sender(deployment, message, decision)
    if message.stage == Stage.TRANSCRIPT:
        transcripts.nudge(message.pk, timezone.now())
    elif decision.need and not (keep_lease and decision.consults):
        decisions.nudge(message.pk, message.due_at)


def _write(message: Message, decision: Decision, *, keep_lease: bool) -> None:
    now, stage = timezone.now(), _stage(message, decision)
    fields: dict[str, Any] = {
        **Message.ending(decision.outcome, decision.reason, decision.detail),
        "steps": decision.steps,
        "terms_data": values.dump(decision.terms) if decision.terms else None,
        "decided_at": None if decision.need else now,
        "stage": stage,
    }
    if stage != Stage.SCREENING:
        fields |= {"tier": decision.tier or "", "exposure": decision.exposure}
    if stage != message.stage or not keep_lease:
        fields |= {"stage_since": now if stage else None, "error": "", "attempts": int(keep_lease)}
    due_at = now if stage else None
    if decision.wait_seconds is not None:
        fields["waits_until"] = message.received_at + timedelta(seconds=decision.wait_seconds)
        due_at = fields["waits_until"] if stage == Stage.PEOPLE else due_at
    if keep_lease:
        message.write(**fields)
    elif not message._state.adding:
        message.release(due_at, **fields)
    else:
        for name, value in {**fields, "due_at": due_at}.items():
            setattr(message, name, value)
        statements.insert(message)


def _stage(message: Message, decision: Decision) -> str:
    if decision.need:
        return _STAGES.get(decision.need, Stage.SCREENING)
    ambient = decision.post_transcript and not decision.engages and voice.configured()
    return Stage.TRANSCRIPT if ambient and set(message.facts.media) & set(voice.SPOKEN) else ""


def _admit(deployment: Deployment, message: Message, decision: Decision, admission: Admission) -> None:
    if decision.engages:
        _enqueue(deployment, message, decision, admission)
        return
    admission.session, admission.due_at = None, None
    if decision.command or decision.answers or decision.reason in _ANSWER_ATTEMPTS:
        admission.handled_at = timezone.now()
    statements.save(admission)


_ANSWER_ATTEMPTS = (Reason.QUESTION_CLOSED, Reason.NOT_ANSWERER, Reason.ANSWER_UNCLEAR)


def _enqueue(deployment: Deployment, message: Message, decision: Decision, admission: Admission) -> None:
    conversation, facts = message.conversation, message.facts
    assert conversation is not None
    for key in decision.spends:
        allowances.spend(deployment, key)
    key = queue.session_key(conversation, decision.account, scope=decision.scope, thread=facts.thread_root)
    session = queue.session_for(deployment, key, conversation, decision.account)
    if decision.reason == Reason.DIGEST:
        due_at = _digest_due(deployment, session, message)
    else:
        due_at = _burst_due(session, message, burst_seconds(deployment, facts))
    queue.enqueue(admission, session, due_at)
    if decision.ends_waits:
        waits.take_along(deployment, message, session, due_at)


def _digest_due(deployment: Deployment, session: Session, message: Message) -> datetime:
    """Return when a digest message is due: now if it fills the digest, or else after the digest's wait.

    One due Admission takes the others into its Turn.
    """
    assert message.conversation is not None
    full = queue.queued(session, message.conversation).count() + 1 >= deployment.digest_size
    return after(0 if full else deployment.digest_seconds)


def _burst_due(session: Session, message: Message, pause: float) -> datetime:
    if not pause:
        return timezone.now()
    assert message.conversation is not None
    burst = queue.queued(session, message.conversation).exclude(message__reason_code=Reason.DIGEST)
    began = burst.order_by("id").values_list("message__decided_at", flat=True).first() or timezone.now()
    due_at = min(after(pause), began + timedelta(seconds=pause * _LONGEST_DEBOUNCE))
    burst.update(due_at=due_at)
    return due_at


def _tell_sender(deployment: Deployment, message: Message, decision: Decision) -> None:
    if decision.command:
        if notice := run_command(deployment, message, decision):
            output.post_notice(deployment, message, notice)
    elif decision.reason == Reason.TURN_LIMIT:
        if allowances.claim_notice(deployment, allowances.key_for(message.facts.chat, message.participant)):
            output.post_notice(deployment, message, decision.notice, private=True)
    elif decision.reason in budget_notice.NOTICES:
        budget_notice.tell_once(deployment, message)
    elif decision.notice:
        output.post_notice(deployment, message, decision.notice)
