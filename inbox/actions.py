"""What an operator can do in the inbox. Each is audited, and refuses with an `APIError`."""

from django.contrib.auth.models import User
from django.utils import timezone

from astrabox.common.utils.errors import APIError
from deployments.actions import audit
from deployments.models import Agent
from inbox.locks import team_lock
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Admission, Handover, InboxState, Message, Session, Turn
from inbox.models.admissions import IN_STATE
from inbox.turns import guard, handovers, queue, usage, wakes


def wake_session(
    session: Session, text: str, *, actor: User | None, conversation: str = "", key: str = ""
) -> Admission:
    """Start a Turn with no inbound message, once for each idempotency `key`.

    Its reply goes to the Conversation with the key `conversation`, or else to all of the Session's.
    """
    deployment = session.deployment
    with team_lock(deployment.agent):
        if earlier := wakes.repeated(session, text, conversation, key):
            return earlier
        _require_able_to_run(deployment.agent, guard.may_run(deployment, session))
        if session.is_assignment:
            raise APIError("IS_ASSIGNMENT", "An Assignment has no chat to answer in. Wake its parent.", 409)
        admission = wakes.enqueue(deployment, session, text, conversation, key)
        audit(actor, "woken", session)
    return admission


def dismiss_admission(admission: Admission, *, actor: User | None) -> None:
    with team_lock(admission.agent):
        _require_broken(admission)
        admission.handled_at = timezone.now()
        admission.save(update_fields=["handled_at"])
        error = admission.turn.error if admission.turn else ""
        failed = Message.objects.filter(admission=admission, reason_code=Reason.TURN_FAILED)
        failed.update(reason=f"Its Turn failed, and an operator dismissed it. {error}".strip())
        audit(actor, "dismissed", admission, tools=tools_started(admission))


def retry_admission(admission: Admission, *, actor: User | None) -> None:
    """Run the failed Turn's items again, in a new Turn. What it had only read becomes Pending again."""
    with team_lock(admission.agent):
        _require_broken(admission)
        turn = admission.turn
        if turn is None:
            raise APIError("SOURCE_GONE", "Its Deployment was deleted, so it can only be dismissed.", 409)
        ran = [admission.message] if admission.message and admission.message.turn_id == turn.pk else []
        _require_able_to_run(admission.agent, guard.may_run(turn.session.deployment, turn.session, ran))
        audit(actor, "retried", admission, tools=tools_started(admission))
        Turn.objects.filter(pk=turn.pk).update(state=Turn.State.REPLACED)
        for broken in turn.admissions.filter(IN_STATE[InboxState.NEEDS_REPAIR]).select_related(
            "event", "message"
        ):
            _reopen(broken, turn)
    admission.refresh_from_db()


def _reopen(admission: Admission, turn: Turn) -> None:
    ran = admission.message and admission.message.turn_id == turn.pk
    if not (ran or admission.event_id in turn.inputs["messages"]) or admission.event.wiped_at:
        Admission.objects.filter(pk=admission.pk).update(**queue.UNSEEN)
        return
    if admission.message:
        admission.message.write(
            turn=None, decided_at=timezone.now(), **Message.ending(Outcome.PENDING, Reason.OPERATOR)
        )
    queue.enqueue(admission, turn.session, timezone.now())


def tools_started(admission: Admission) -> list[dict[str, str]]:
    """The tools that its Turn had reached. A retry may run them again."""
    if admission.turn is None:
        return []
    calls = admission.turn.tool_calls.exclude(state="refused").order_by("id")
    return [{"name": call.name, "state": call.state} for call in calls]


def end_handover(handover: Handover, *, actor: User | None) -> None:
    """Let the Agent answer in the Conversation again, as `/resume` does."""
    with team_lock(handover.conversation.deployment.agent):
        if not Handover.objects.open().filter(pk=handover.pk).exists():
            raise APIError("HANDOVER_ENDED", "This handover has already ended.", 409)
        handovers.end(handover.conversation_id)
        audit(actor, "resumed", handover.message)


def mark_message(message: Message, *, should_answer: bool | None, actor: User | None) -> None:
    """Record whether the Agent ought to have answered, for backtests to score against."""
    with team_lock(message.deployment.agent):
        Message.objects.filter(pk=message.pk).update(should_answer=should_answer)
        audit(actor, "marked", message, should_answer=should_answer)
    message.should_answer = should_answer


def _require_able_to_run(agent: Agent, verdict: guard.Verdict) -> None:
    """Refuse at once, with the reason, what the guard or a budget would stop later."""
    if reason := verdict.reason or usage.budget_spent(agent):
        raise APIError(reason.upper(), reason.sentence(verdict.detail), 409)


def _require_broken(admission: Admission) -> None:
    admission.refresh_from_db()
    if admission.state != InboxState.NEEDS_REPAIR:
        raise APIError("NOT_REPAIRABLE", f"This item is {admission.state}, so it does not need repair.", 409)
