"""Running chosen messages, Admissions or Deliveries again, through the operators' own actions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from astrabox.common.utils.errors import APIError
from channels_app.actions import resend_delivery, why_not_resendable
from channels_app.models import Delivery
from inbox.actions import retry_admission
from inbox.messages.reasons import Outcome
from inbox.models import Admission, InboxState, Message
from inbox.models.admissions import IN_STATE
from judges.actions import answer_now, why_not_runnable

_FINISHED = "It is finished. Add --force to run it again."
_NOT_ASKED_FOR = "It was left unanswered on purpose. Name it by ID, --state or --reason."
_LEFT_ALONE: dict[str, str] = {
    Delivery.State.HELD: "It may have been posted.",
    Delivery.State.PENDING: "It will be sent automatically when it is due.",
}


@dataclass(frozen=True)
class Selection:
    ids: Sequence[int] = ()
    deployment: UUID | None = None
    state: str | None = None
    reason: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    force: bool = False
    """Lets finished ones run again."""

    @property
    def is_deliberate(self) -> bool:
        """Whether rows were chosen by ID, state or reason.

        A Deployment or a time range alone must not have the Agent answer all of a room's chatter.
        """
        return bool(self.ids or self.state or self.reason)


@dataclass(frozen=True)
class Result:
    id: int
    skipped: str | None = None
    """Why it was not replayed."""


@dataclass(frozen=True)
class Kind:
    rows: QuerySet[Any]
    states: dict[str, Q]
    deployment: str
    time: str
    reason: str | None
    why_not: Callable[[Any, Selection], str | None]

    def select(self, selection: Selection) -> QuerySet[Any]:
        if selection.state and selection.state not in self.states:
            raise APIError("INVALID_REQUEST", f"--state must be one of: {', '.join(self.states)}.")
        if selection.reason and self.reason is None:
            raise APIError("INVALID_REQUEST", "Deliveries have no --reason.")
        lookups = {
            "pk__in": selection.ids,
            self.deployment: selection.deployment,
            self.reason or "": selection.reason,
            f"{self.time}__gte": selection.since,
            f"{self.time}__lt": selection.until,
        }
        given = {lookup: value for lookup, value in lookups.items() if value}
        if not (given or selection.state):
            raise APIError(
                "INVALID_REQUEST", "Say which: give IDs, --deployment, --state, --reason, --since or --until."
            )
        return self.rows.filter(self.states.get(selection.state or "", Q()), **given).order_by("pk")


def replay(kind: Kind, selection: Selection, *, actor: User | None, dry_run: bool = False) -> list[Result]:
    """Replay the selected rows, oldest first.

    All are checked before any runs, so that a row which another's retry took along does not run twice.
    """
    judged = [(row, kind.why_not(row, selection)) for row in kind.select(selection).iterator()]
    unknown = sorted(set(selection.ids) - {row.pk for row, _ in judged})
    results = [Result(pk, "Nothing that was selected has this ID.") for pk in unknown]
    if dry_run:
        return [*results, *(Result(row.pk, problem) for row, problem in judged)]
    return [*results, *_run_all(judged, selection, actor)]


def _run_all(
    judged: Sequence[tuple[Any, str | None]], selection: Selection, actor: User | None
) -> Iterator[Result]:
    retried_turns: set[int | None] = set()
    for row, problem in judged:
        try:
            if problem is None:
                _run(row, selection.force, actor, retried_turns)
        except APIError as error:
            problem = error.message
        yield Result(row.pk, problem)


def _run(row: Any, force: bool, actor: User | None, retried_turns: set[int | None]) -> None:
    if isinstance(row, Delivery):
        resend_delivery(row, actor=actor, force=force)
    elif (broken := _needing_repair(row)) is None:
        message = row if isinstance(row, Message) else row.message
        if obstacle := answer_now(message, actor=actor, force=force):
            raise APIError("NOT_RUNNABLE", obstacle, 409)
    elif (turn_id := broken.turn_id) not in retried_turns:
        # A retry takes along everything else that the failed Turn had.
        retry_admission(broken, actor=actor)
        retried_turns.add(turn_id)


def _needing_repair(row: Message | Admission) -> Admission | None:
    """Return the row's Admission if it needs repair.

    A message that a failed Turn only saw as context does not count.
    """
    admission = row if isinstance(row, Admission) else row.turn_id and getattr(row, "admission", None)
    return admission if admission and admission.state == InboxState.NEEDS_REPAIR else None


def _why_not_message(message: Message, selection: Selection) -> str | None:
    if problem := why_not_runnable(message, force=True):
        return problem
    if message.outcome == Outcome.FAILED:
        dismissed = message.turn_id and not _needing_repair(message)
        return _FINISHED if dismissed and not selection.force else None
    if message.outcome in (Outcome.ANSWERED, Outcome.SILENT):
        return None if selection.force else _FINISHED
    return None if selection.is_deliberate else _NOT_ASKED_FOR


def _why_not_admission(admission: Admission, selection: Selection) -> str | None:
    if admission.state == InboxState.NEEDS_REPAIR:
        return None if admission.turn_id else "Its Deployment was deleted."
    if admission.state == InboxState.PROCESSING or admission.session_id:
        return "It is already being worked on."
    if admission.message is None:
        return "It has no message to answer."
    if admission.state != InboxState.PENDING and not selection.force:
        return _FINISHED
    return _why_not_message(admission.message, selection)


def _why_not_delivery(delivery: Delivery, selection: Selection) -> str | None:
    if delivery.state in _LEFT_ALONE and not selection.is_deliberate:
        return f"{_LEFT_ALONE[delivery.state]} Name it by ID or --state."
    finished = delivery.state == Delivery.State.DELIVERED and not selection.force
    return why_not_resendable(delivery, force=True) or (_FINISHED if finished else None)


KINDS = {
    "messages": Kind(
        rows=Message.objects.select_related("event", "admission"),
        states={outcome: Q(outcome=outcome) for outcome in Outcome.values},
        deployment="deployment",
        time="received_at",
        reason="reason_code",
        why_not=_why_not_message,
    ),
    "admissions": Kind(
        rows=Admission.objects.select_related("message__event"),
        states={state.value: chosen for state, chosen in IN_STATE.items()},
        deployment="message__deployment",
        time="event_created_at",
        reason="message__reason_code",
        why_not=_why_not_admission,
    ),
    "deliveries": Kind(
        rows=Delivery.objects.all(),
        states={state: Q(state=state) for state in Delivery.State.values},
        deployment="deployment",
        time="created_at",
        reason=None,
        why_not=_why_not_delivery,
    ),
}
