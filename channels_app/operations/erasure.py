"""Removing what one participant said, and whatever was written from it."""

import json
from dataclasses import replace

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from channels_app.models import Delivery
from channels_app.operations.retention import DELIVERIES
from deployments.actions import audit
from deployments.models import Installation
from inbox.agent.request import speaker_of
from inbox.locks import team_lock
from inbox.messages import events
from inbox.messages.reasons import Outcome
from inbox.models import Admission, Alias, Assignment, Channel, Message, Question, ToolCall, Turn
from inbox.privacy import stored_quotes, stores


def erase(participant: str, *, actor: User | None, dry_run: bool = False) -> dict[str, int]:
    """Remove a participant's text, and count the rows by kind.

    Only IDs and times lead to those rows, so a later run finds what this one leaves.
    """
    if not dry_run:
        _withdraw_waiting(participant)
    wiped = stores.carry_out(_plan(participant), dry_run=dry_run)
    if not dry_run:
        audit(actor, "erased", Installation.load(), participant=participant, **wiped)
    return wiped


def still_in_work(participant: str) -> int:
    """Count the Turns, Assignments and Deliveries that `erase` has to leave until they have ended."""
    turns = _turns_about(participant)
    readers = ToolCall.objects.filter(_read_by_tool(participant)).values("turn")
    unfinished = (
        Turn.objects.filter(Q(pk__in=turns) | Q(pk__in=readers), due_at__isnull=False),
        _started_by(turns).filter(_busy()),
        Delivery.objects.filter(_sent_about(participant, turns), due_at__isnull=False),
    )
    return sum(rows.count() for rows in unfinished)


def _withdraw_waiting(participant: str) -> None:
    waiting = Q(due_at__isnull=False) | Q(outcome=Outcome.PENDING, turn=None)
    for message in Message.objects.filter(waiting, participant=participant).select_related(
        "deployment__agent"
    ):
        with team_lock(message.deployment.agent):
            events.recall(message.deployment, message.dedup_key)


def _plan(participant: str) -> stores.Plan:
    turns = _turns_about(participant)
    ended = turns.filter(due_at=None)
    assignments = _started_by(turns).exclude(_busy())
    receipts = Alias.objects.filter(
        turn__in=ended, key=OuterRef("placement__key"), conversation__channel=OuterRef("placement__channel")
    )
    written = Q(Exists(receipts)) | Q(assignment__in=assignments) | Q(pk__in=_briefs(assignments))
    chats = Message.objects.filter(participant=participant).values("channel")
    return [
        (replace(stores.EVENTS, clear=_clear_events), Q(participant=participant) | written),
        (stores.MESSAGES, Q(participant=participant, due_at=None)),
        (stores.CHAT_TITLES, Q(pk__in=chats, kind=Channel.Kind.DM)),
        (stores.SESSIONS, Q(pk__in=ended.values("session")) | Q(assignment__in=assignments)),
        (stores.TURNS, Q(pk__in=ended)),
        (stores.OUTPUT, Q(turn__in=ended)),
        (stores.TOOL_CALLS, Q(turn__in=ended) | Q(_read_by_tool(participant), turn__due_at=None)),
        (stores.QUESTIONS, Q(turn__in=ended)),
        (stores.ASSIGNMENTS, Q(pk__in=assignments)),
        (DELIVERIES, _sent_about(participant, turns) & Q(due_at=None)),
    ]


def _clear_events(rows: stores.Rows) -> None:
    """Clear the events, and first the `channel_read` results that quote a reply among them.

    Those name the Agent, not the participant.
    """
    for reply in rows.filter(agent__isnull=False):
        stored_quotes.remove_from_pages(reply)
    stores.EVENTS.clear(rows)


def _turns_about(participant: str) -> QuerySet[Turn]:
    """Return the Turns that answered the participant, and those that ran or read the Assignments that
    followed.
    """
    said = Message.objects.filter(participant=participant)
    answering = (
        Q(pk__in=said.filter(turn__isnull=False).values("turn"))
        | Q(pk__in=_earlier_runs(said))
        | Q(pk__in=Question.objects.filter(answer__participant=participant).values("turn"))
    )
    turns, known = Turn.objects.filter(answering), set[int]()
    # A Turn that reads a report may start the next Assignment.
    while (started := set(_started_by(turns).values_list("pk", flat=True))) - known:
        known |= started
        reports = Admission.objects.filter(event__assignment__in=list(known), turn__isnull=False)
        working = Q(session__assignment__in=list(known))
        turns = Turn.objects.filter(answering | working | Q(pk__in=reports.values("turn"), message=None))
    return turns


def _earlier_runs(said: QuerySet[Message]) -> list[int]:
    """Return the earlier Turns of messages that ran again.

    Such a message names only its last Turn, but the others list it among their inputs.
    """
    last_runs = set(said.values_list("event", "turn"))
    theirs = {event for event, _ in last_runs}
    nearby = Turn.objects.filter(conversation__in=said.values("conversation")).values_list("pk", "inputs")
    return [
        pk
        for pk, inputs in nearby.iterator()
        if any(event in theirs and (event, pk) not in last_runs for event in inputs["messages"])
    ]


def _started_by(turns: QuerySet[Turn]) -> QuerySet[Assignment]:
    """Return the Assignments that these Turns started.

    A Session runs one Turn at a time, so the time tells which Turn it was.
    """
    spans = turns.annotate(until=Coalesce("finished_at", Value(timezone.now())))
    moment = OuterRef("created_at")
    return Assignment.objects.filter(
        Exists(spans.filter(session=OuterRef("parent"), created_at__lte=moment, until__gte=moment))
    )


def _busy() -> Q:
    unread = Admission.objects.filter(event__assignment=OuterRef("pk"), due_at__isnull=False)
    return Q(state=Assignment.State.RUNNING) | Q(Exists(unread))


def _briefs(assignments: QuerySet[Assignment]) -> QuerySet[Admission, int]:
    """Return the events that briefed these Assignments.

    A brief that was cancelled unread no longer names its Assignment, and no other needs it, so it is
    included.
    """
    cancelled = Q(turn=None, session=None, agent__in=assignments.values("agent"))
    briefs = Admission.objects.filter(Q(turn__session__assignment__in=assignments) | cancelled, listed=False)
    return briefs.values_list("event", flat=True)


def _read_by_tool(participant: str) -> Q:
    """Match the `channel_read` calls that returned the participant's messages, in any Turn.

    Each line of a result names its sender.
    """
    shown = json.dumps(speaker_of("", participant), ensure_ascii=False)
    named = Q(result__contains=f'"sender": {shown}') | Q(result__contains=f'({shown[1:-1]})"')
    return Q(named, name="channel_read")


def _sent_about(participant: str, turns: QuerySet[Turn]) -> Q:
    return Q(turn__in=turns) | Q(message__participant=participant)
