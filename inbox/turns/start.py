"""Starting a Session's next Turn from its queue."""

import dataclasses
from collections.abc import Sequence
from datetime import timedelta
from itertools import takewhile

from django.conf import settings
from django.utils import timezone

from astrabox.common import values
from astrabox.db.statements import insert
from astrabox.work.leases import after
from deployments.cache import Configuration
from deployments.models import Agent, Deployment
from inbox import tasks
from inbox.agent import feature_contexts
from inbox.agent.context import ContextBlock, context_block, schedule_block
from inbox.agent.queries import last_seen_positions
from inbox.locks import assert_team_locked
from inbox.messages.facts import Terms
from inbox.messages.reasons import Outcome, Reason
from inbox.models import (
    Admission,
    Conversation,
    Message,
    OutputEvent,
    ReportState,
    Session,
    SourceEvent,
    Turn,
)
from inbox.turns import (
    assignments,
    budget_notice,
    follow_ups,
    guard,
    output,
    queries,
    queue,
    unasked,
    usage,
    wakes,
)

_MESSAGES_PER_TURN = 100
_BURST_WINDOW = 30
_TURNS_PER_FREE_SLOT = 4


def unfinished_turns(agent: Agent) -> dict[int, bool]:
    """For each of the Agent's busy Sessions, whether its Turn is running rather than waiting."""
    return dict(queries.busy_sessions(agent).all())


def turns_allowed(agent: Agent) -> int:
    """Return how many Turns the Agent may run now: its own limit, or fewer as this worker fills up.

    Busy Agents then leave room for the others.
    """
    free = tasks.sessions.slots - tasks.sessions.running + 1  # The caller's own slot counts as free.
    return min(agent.max_concurrent_turns, _TURNS_PER_FREE_SLOT * free)


def start_turn(configuration: Configuration, deployment: Deployment, session: Session) -> Turn | None:
    """Create and lease the Session's next Turn.

    Returns None when nothing is due, or the Session or the Agent is busy.
    """
    assert_team_locked(deployment.agent)
    busy = unfinished_turns(deployment.agent)
    if session.pk in busy or sum(busy.values()) >= turns_allowed(deployment.agent):
        return None
    if session.posts_unasked and not unasked.prepare(deployment, session):
        return None
    waiting = _permitted(deployment, session, queries.queued_admissions(session).all())
    batch = _next_batch(_still_wanted(deployment, session, waiting))
    if not batch:
        return None
    batch = sorted([*batch, *_rest_of_burst(batch)], key=lambda admission: admission.pk)
    messages = [admission.message for admission in batch if admission.message]
    terms = unasked.terms_of(deployment, session, batch) or terms_of(session, messages)
    conversation = messages[-1].conversation if messages else wakes.conversation_of(session, batch)
    added = follow_ups.join(messages)
    batch += [message.admission for message in added]
    here = [*messages, *(message for message in added if message.conversation == conversation)]
    if messages:
        block = context_block(configuration, deployment, session, here, terms.context)
    elif schedule := unasked.schedule_of(session, batch):
        block = schedule_block(configuration, deployment, session, schedule, terms.context)
    else:
        block = _no_context(session, conversation)
    turn = Turn(
        session=session,
        agent=deployment.agent,
        conversation=conversation,
        message=replied_to(messages),
        terms_data=values.dump(terms),
        contexts=feature_contexts.attach(configuration, session, terms, batch),
        inputs={
            "messages": [admission.event_id for admission in batch],
            "context": block.events,
            "header": block.header,
            **block.thread,
        },
        seen_message=block.seen_message,
        seen_reply=block.seen_reply,
        retryable=all(admission.event.kind != SourceEvent.Kind.REPORT for admission in batch),
    )
    turn.claim()
    insert(turn)
    _consume(turn, batch, block)
    output.append(deployment, turn, OutputEvent.Type.TURN_STARTED)
    return turn


def _no_context(session: Session, conversation: Conversation | None) -> ContextBlock:
    """Show a Turn with no message none of the chat, and leave the Session's position where it is."""
    position = last_seen_positions(session, conversation).first() if conversation else None
    seen_message, seen_reply = position or (0, 0)
    return ContextBlock(seen_message=seen_message, seen_reply=seen_reply)


def replied_to(messages: Sequence[Message]) -> Message | None:
    """Return the message to reply to: a question that waited, the latest with a route, or the latest."""
    if messages and follow_ups.gets_late_reply(messages[0]) and messages[0].reply_context is not None:
        return messages[0]
    routed = [message for message in messages if message.reply_context is not None]
    return (routed or messages)[-1] if messages else None


def _permitted(deployment: Deployment, session: Session, waiting: list[Admission]) -> list[Admission]:
    """Take what the guard refuses out of the queue, and return the rest.

    Work that only lacks its account stays, so that its Turn fails and can be repaired.
    """
    messages = [admission.message for admission in waiting if admission.message]
    if not waiting or (len(messages) == len(waiting) and guard.may_run(deployment, session, messages)):
        return waiting
    permitted = []
    for admission in waiting:
        verdict = guard.may_run(deployment, session, [admission.message] if admission.message else [])
        row = Admission.objects.filter(pk=admission.pk)
        if verdict or verdict.needs_repair:
            permitted.append(admission)
        elif admission.message:
            queue.dequeue(row)
            verdict.write_on(admission.message)
        elif session.is_assignment:
            _fail_assignment(deployment, session, verdict.sentence)
            return []
        else:
            row.update(due_at=None)  # A report or a wake rides along with the next Turn that may run.
    return permitted


def _fail_assignment(deployment: Deployment, session: Session, why: str) -> None:
    queue.dequeue(session.queue.all())
    assignments.report_end_of_turn(deployment, session, ReportState.FAILED, why)


def _still_wanted(deployment: Deployment, session: Session, waiting: list[Admission]) -> list[Admission]:
    """Turn into context whatever is over budget or too old, and return the rest."""
    obstacle = usage.budget_spent(deployment.agent) if waiting else None
    wanted = []
    for admission in waiting:
        if reason := obstacle or (
            Reason.STALE if admission.message and is_stale(admission.message) else None
        ):
            _set_aside(deployment, admission, reason)
        else:
            wanted.append(admission)
    if obstacle and session.is_assignment:
        _fail_assignment(deployment, session, obstacle.label)
    return wanted


def is_stale(message: Message) -> bool:
    since = message.decided_at if message.reason_code == Reason.OPERATOR else message.received_at
    return since is not None and since < after(-settings.MESSAGE_STALE_SECONDS)


def _set_aside(deployment: Deployment, admission: Admission, reason: Reason) -> None:
    row = Admission.objects.filter(pk=admission.pk)
    if admission.message:
        queue.dequeue(row)
        admission.message.write(**Message.ending(Outcome.CONTEXT, reason))
        budget_notice.tell_once(deployment, admission.message)
    elif reason in budget_notice.NOTICES and admission.due_at:
        # A report has no sender to ask again, so it is tried again tomorrow.
        row.update(
            due_at=(timezone.now() + timedelta(days=1)).replace(hour=0, minute=0, second=0, microsecond=0)
        )
    else:
        row.update(due_at=None)


def _next_batch(waiting: list[Admission]) -> list[Admission]:
    """Choose what the next Turn takes: one Conversation's messages with the same terms, or the reports and
    wakes.

    Progress reports join either.
    """
    now = timezone.now()
    first_due = next(
        (admission for admission in waiting if admission.due_at and admission.due_at <= now), None
    )
    if first_due is None:
        return []
    if first_due.message is None:
        no_message = [admission for admission in waiting if admission.message is None]
        return wakes.going_the_same_way(first_due, no_message)[:_MESSAGES_PER_TURN]
    conversation_id = first_due.message.conversation_id
    in_order = [
        (each, each.message.terms)
        for each in waiting
        if each.message and each.message.conversation_id == conversation_id
    ]
    (first, terms), *rest = in_order
    alike = [first, *(each for each, _ in takewhile(lambda pair: pair[1].shares_turn_with(terms), rest))]
    return [*alike[:_MESSAGES_PER_TURN], *(admission for admission in waiting if admission.due_at is None)]


def _rest_of_burst(batch: Sequence[Admission]) -> list[Admission]:
    """Find the other photos of an album, or the tail of a long paste, which address nobody by themselves."""
    found: dict[int, Admission] = {}
    for lead in (admission.message for admission in batch if admission.message):
        facts = lead.facts
        if not (facts.album_id or facts.hold_seconds):
            continue
        nearby = Message.objects.filter(
            conversation=lead.conversation_id, participant=lead.participant
        ).order_by("-id")
        for other in nearby.select_related("admission__event", "conversation__channel")[:_BURST_WINDOW]:
            follows = (
                timedelta() <= other.received_at - lead.received_at <= timedelta(seconds=facts.hold_seconds)
            )
            together = other.facts.album_id == facts.album_id if facts.album_id else follows
            if (
                together
                and other.reason_code in _JOINABLE
                and hasattr(other, "admission")
                and not other.recalled_at
            ):
                other.release(
                    stage="", terms_data=lead.terms_data, **Message.ending(Outcome.PENDING, Reason.BURST)
                )
                found[other.pk] = other.admission
    return list(found.values())


_JOINABLE = {
    Reason.NOT_ADDRESSED,
    Reason.NOT_PARTICIPATED,
    Reason.POLICY_SILENT,
    Reason.SCREENED_OUT,
    Reason.JUDGE_DECLINED,
    Reason.JUDGING,
    Reason.AWAITING_PEOPLE,
    Reason.SEARCHING,
    Reason.NOT_IN_KNOWLEDGE,
}


def terms_of(session: Session, messages: Sequence[Message]) -> Terms:
    if messages:
        each = [message.terms for message in messages]
        attach = tuple(link for terms in each for link in terms.attach)
        return dataclasses.replace(
            each[-1],
            attach=attach,
            unprompted=all(terms.unprompted for terms in each),
            volunteered=all(terms.may_stay_silent for terms in each)
            and any(terms.volunteered for terms in each),
            people_first=all(terms.people_first for terms in each),
            needs_source=any(terms.needs_source for terms in each),
        )
    if session.is_assignment:
        return values.load(Terms, session.assignment.terms_data)
    # Nobody's message chose a role, so the Turn may do what the Session's last one could.
    last = session.turns.order_by("-id").first()
    before = last.terms if last else Terms()
    return dataclasses.replace(before.for_own_work(unprompted=True), tool_context={})


def _consume(turn: Turn, batch: Sequence[Admission], block: ContextBlock) -> None:
    taken = {"turn": turn, "session": None, "due_at": None, "observed_at": turn.created_at}
    queries.rows_by_id(Admission, [admission.pk for admission in batch]).update(**queue.UNSEEN | taken)
    if message_ids := [admission.message_id for admission in batch if admission.message_id]:
        queries.rows_by_id(Message, message_ids).update(turn=turn)
    if block.messages:
        queries.unseen_admissions(block.messages).update(**taken)
