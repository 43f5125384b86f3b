"""Every way in which a Turn ends or pauses.

Each begins with a fenced write, so a worker that has lost its lease changes nothing.
"""

import dataclasses
import logging
from typing import Any

from django.conf import settings
from django.utils import timezone

from astrabox.common.payloads import storable
from astrabox.seams.agent_runtime import Ask, Reply
from astrabox.work.leases import after, backoff
from deployments.models import Deployment
from inbox import tasks
from inbox.feedback import answers
from inbox.locks import assert_team_locked
from inbox.messages.reasons import Outcome, Reason
from inbox.models import (
    Admission,
    Assignment,
    Conversation,
    Message,
    OutputEvent,
    Question,
    ReportState,
    Session,
    Turn,
)
from inbox.turns import assignments, guard, output, queries, questions, queue, reply_files, withholding
from inbox.turns.slots import nudge_waiting_sessions

logger = logging.getLogger(__name__)

FAILURE_NOTICE = "Sorry, I could not finish that. An administrator can see what went wrong and retry it."

_LONGEST_BACKOFF_SECONDS = 60
_LONGEST_RETRY_AFTER_SECONDS = 600


def settle(deployment: Deployment, turn: Turn, reply: Reply, **changes: Any) -> None:
    """Finish with a reply. An empty one is silence, and its messages are handled all the same.

    Its files are already in the Turn's `file_ids`, with those of tools, which go with any reply but silence.
    """
    withheld = withholding.why_withheld(turn, reply)
    if withheld and (courtesy := withholding.courtesy_for(turn)):
        reply = Reply(courtesy)
    elif withheld:
        told = not withholding.nobody_asked(turn)
        reply = Reply(withholding.NO_SOURCE if told else "", no_answer=withheld == Reason.NOT_IN_KNOWLEDGE)
        _conclude_messages(turn, **Message.ending(Outcome.ANSWERED if told else Outcome.SILENT, withheld))
    text = output.within_limit(storable(reply.text).strip())
    citations = storable([dataclasses.asdict(each) for each in reply.citations]) or None
    file_ids = turn.file_ids if reply.files or (text and not withheld) else None
    shown = {"files": file_ids, "files_only": not text} if file_ids else {}
    text = text or reply_files.labels(reply_files.named(file_ids))
    changes |= {"citations": citations, "no_answer": reply.no_answer, "file_ids": file_ids}
    # Prompts are rendered from the Turn's text, so a draft's is left to its Delivery until it is sent.
    is_draft = bool(text and turn.message and turn.terms_data.get("reviewed"))
    _finish(deployment, turn, Turn.State.SETTLED, text="" if is_draft else text, error="", **changes)
    queries.admissions_of_turn(turn).update(handled_at=turn.finished_at)
    answers.count_uses(turn, reply)
    if is_draft:
        _conclude_messages(turn, **Message.ending(Outcome.PENDING, Reason.AWAITING_REVIEW))
        turn.admissions.filter(message__reason_code=Reason.AWAITING_REVIEW).update(handled_at=None)
    elif text or turn.asides:
        _conclude_messages(turn, outcome=Outcome.ANSWERED)
    else:
        _conclude_messages(turn, **Message.ending(Outcome.SILENT, Reason.AGENT_SILENT))
    if (
        turn.text
        and turn.message
        and turn.conversation
        and turn.conversation.answered_revision < turn.message.revision
    ):
        Conversation.objects.filter(pk=turn.conversation.pk).update(answered_revision=turn.message.revision)
    if is_draft:
        output.append_draft(deployment, turn, text)
    else:
        output.append(deployment, turn, OutputEvent.Type.SETTLED, text, **shown)
    if turn.session.is_assignment:
        assignments.report_end_of_turn(deployment, turn.session, ReportState.COMPLETED, text)
    nudge_waiting_sessions(deployment.agent, turn)


def end_review(turn_id: int) -> None:
    """Mark as handled the Inbox items that waited for the review of the Turn's draft."""
    Admission.objects.filter(turn=turn_id, handled_at=None, failed_at=None).update(handled_at=timezone.now())


def fail(
    deployment: Deployment,
    turn: Turn,
    error: str,
    *,
    retry: bool = True,
    wait: float | None = None,
    **changes: Any,
) -> None:
    """Try again later if that is safe; otherwise leave the Turn's items in need of repair."""
    assert_team_locked(deployment.agent)
    if retry and turn.retryable and turn.attempts < settings.TURN_ATTEMPTS:
        asked = min(wait or 0, _LONGEST_RETRY_AFTER_SECONDS)
        due_at = after(max(asked, backoff(turn.attempts, _LONGEST_BACKOFF_SECONDS)))
        turn.release(due_at, state=Turn.State.READY, error=error, **changes)
        output.drop_progress(turn)
        logger.warning("Turn %s failed and will be retried: %s", turn.pk, error)
        tasks.turns.nudge(turn.pk, due_at)
        return
    _finish(deployment, turn, Turn.State.FAILED, error=error, **changes)
    logger.error("Turn %s failed: %s", turn.pk, error)
    queries.admissions_of_turn(turn).update(
        **{"handled_at" if turn.session.is_assignment else "failed_at": turn.finished_at}
    )
    notice = "" if withholding.nobody_asked(turn) or _ignored_all_it_ran(turn) else FAILURE_NOTICE
    _conclude_messages(turn, **Message.ending(Outcome.FAILED, Reason.TURN_FAILED, error))
    output.append(deployment, turn, OutputEvent.Type.FAILED, notice)
    if turn.session.is_assignment:
        assignments.report_end_of_turn(
            deployment, turn.session, ReportState.FAILED, "It ended with an error."
        )
    nudge_waiting_sessions(deployment.agent, turn)


def _ignored_all_it_ran(turn: Turn) -> bool:
    """Whether the Agent ignored every message of the Turn.

    Then nobody is owed a reply, and a retry would run nothing.
    """
    ignored = set(turn.admissions.filter(ignored_at__isnull=False).values_list("event", flat=True))
    return (
        ignored.issuperset(turn.inputs["messages"]) and queries.pending_messages_of_turn(turn).first() is None
    )


def ask(deployment: Deployment, turn: Turn, key: str, question: Ask, *, said: str, **changes: Any) -> None:
    """Deliver the reply so far with a question, and wait for the answer without a worker."""
    assert_team_locked(deployment.agent)
    if withholding.may_not_ask(turn):
        changes.pop("saved", None)
        settle(deployment, turn, Reply(no_answer=True), **changes)
        return
    questions.close(deployment, turn, Question.State.WITHDRAWN)
    opened = questions.open_question(deployment, turn, key, question)
    interaction = questions.interaction_of(opened)
    # An approval is good for the call that it shows, so it is shown whole.
    asked = (
        interaction.text
        if question.presentation == "tool_approval"
        else output.within_limit(interaction.text)
    )
    lead_in = "" if turn.terms.needs_source else output.within_limit(said.strip())  # It has no citations.
    text = storable("\n\n".join(filter(None, [lead_in, asked])))
    turn.release(opened.expires_at, state=Turn.State.ASKING, asides=[*turn.asides, {"said": text}], **changes)
    output.drop_progress(turn)
    shown = dataclasses.asdict(interaction)
    output.append(deployment, turn, OutputEvent.Type.QUESTION, text, question_id=opened.pk, interaction=shown)
    nudge_waiting_sessions(deployment.agent, turn)


def defer(deployment: Deployment, turn: Turn, **changes: Any) -> None:
    """Wait, without a worker, for the runtime to post the outcome."""
    assert_team_locked(deployment.agent)
    turn.release(after(settings.DEFERRED_TURN_SECONDS), state=Turn.State.DEFERRED, **changes)
    nudge_waiting_sessions(deployment.agent, turn)


def abandon_question(deployment: Deployment, turn: Turn, state: Question.State) -> None:
    """End a Turn whose question will get no answer. Nothing that needed approval runs."""
    questions.close(deployment, turn, state)
    turn.state = Turn.State.READY
    settle(deployment, turn, Reply())


def drop_recalled(deployment: Deployment, turn: Turn) -> None:
    """End in silence a Turn whose messages were taken back while it waited to run again."""
    _conclude_messages(turn, **Message.ending(Outcome.REFUSED, Reason.RECALLED))
    settle(deployment, turn, Reply())


def drop_stale(deployment: Deployment, turn: Turn) -> None:
    """End in silence a Turn that failed until its messages were too old. They become context."""
    _finish(deployment, turn, Turn.State.STOPPED)
    turn.admissions.filter(message__isnull=False, ignored_at=None).update(**queue.UNSEEN)
    queries.admissions_of_turn(turn).update(handled_at=turn.finished_at)
    ending = Message.ending(Outcome.CONTEXT, Reason.STALE, "Its Turn kept failing until then.")
    turn.messages.filter(outcome=Outcome.PENDING).update(turn=None, **ending)
    output.append(deployment, turn, OutputEvent.Type.STOPPED)
    nudge_waiting_sessions(deployment.agent, turn)


def refuse(deployment: Deployment, turn: Turn, verdict: guard.Verdict, **changes: Any) -> None:
    """End a Turn that the guard has refused. Nothing is posted, unless only its account is missing."""
    if verdict.needs_repair:
        fail(deployment, turn, verdict.detail, retry=False, **changes)
        return
    _finish(deployment, turn, Turn.State.STOPPED, error=verdict.sentence, **changes)
    queries.admissions_of_turn(turn).update(handled_at=turn.finished_at)
    _refuse_messages(turn, verdict)
    output.append(deployment, turn, OutputEvent.Type.STOPPED)
    if turn.session.is_assignment:
        assignments.report_end_of_turn(deployment, turn.session, ReportState.FAILED, verdict.sentence)
    nudge_waiting_sessions(deployment.agent, turn)


def _refuse_messages(turn: Turn, verdict: guard.Verdict) -> None:
    """Give each message its own reason. One that only shared the Turn is queued again, if that is safe."""
    present = Deployment.objects.get(pk=turn.session.deployment_id)
    for message in queries.pending_messages_of_turn(turn).all():
        own = guard.may_run(present, turn.session, [message])
        if not (own or own.needs_repair):
            own.write_on(message)
        elif turn.retryable and not message.recalled_at:
            message.write(turn=None)
            queue.enqueue(message.admission, turn.session, timezone.now())
        else:
            detail = f"It shared the Turn with a message that was refused. {verdict.sentence}"
            message.write(**Message.ending(Outcome.SILENT, Reason.STOPPED, detail))


def stop(deployment: Deployment, session: Session) -> bool:
    """Cancel the Session's Turns and the messages queued behind it. False if there was nothing to stop."""
    assert_team_locked(deployment.agent)
    behind = session.queue.filter(due_at__isnull=False)
    if not session.is_assignment:
        behind = behind.filter(message__isnull=False)
    Message.objects.filter(admission__in=behind).update(**Message.ending(Outcome.SILENT, Reason.STOPPED))
    dropped = behind.update(session=None, due_at=None, handled_at=timezone.now())
    unfinished = list(session.turns.filter(due_at__isnull=False))
    for turn in unfinished:
        stop_turn(deployment, turn, Reason.STOPPED)
    return bool(dropped or unfinished)


def stop_turn(deployment: Deployment, turn: Turn, reason: Reason) -> None:
    _finish(deployment, turn, Turn.State.STOPPED)
    queries.admissions_of_turn(turn).update(handled_at=turn.finished_at)
    _conclude_messages(turn, **Message.ending(Outcome.SILENT, reason))
    output.append(deployment, turn, OutputEvent.Type.STOPPED)
    nudge_waiting_sessions(deployment.agent, turn)


def cancel_assignment(deployment: Deployment, assignment: Assignment) -> None:
    stop(deployment, assignment.session)
    assignments.set_state(assignment, Assignment.State.CANCELLED)


def _finish(deployment: Deployment, turn: Turn, state: Turn.State, **changes: Any) -> None:
    assert_team_locked(deployment.agent)
    questions.close(deployment, turn, Question.State.WITHDRAWN)
    turn.release(state=state, finished_at=timezone.now(), saved=None, **changes)
    output.drop_progress(turn)


def _conclude_messages(turn: Turn, **ending: Any) -> None:
    queries.pending_messages_of_turn(turn).update(**ending)
