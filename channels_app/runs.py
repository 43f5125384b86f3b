"""What became of a schedule's run or a hook's event, from its queue to its Deliveries."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db import models
from django.db.models import Q, QuerySet

from channels_app.models import Delivery
from inbox.models import Run, Turn


class RunOutcome(models.TextChoices):
    PENDING = "pending"
    POSTED = "posted"
    SILENT = "silent"
    SKIPPED = "skipped"
    FAILED = "failed"


@dataclass(frozen=True)
class Report:
    run: Run
    turn: Turn | None
    deliveries: list[Delivery]
    outcome: RunOutcome
    reason: str


def with_turns(runs: QuerySet[Run]) -> QuerySet[Run]:
    return runs.select_related("admission__turn").defer("payload")


def reports_of(runs: Iterable[Run]) -> list[Report]:
    """Report on Runs that came from `with_turns`, in one more statement."""
    turns = {run: run.admission.turn if run.admission else None for run in runs}
    fixed = [run for run in turns if run.admission is None]
    of_texts = Q(
        conversation__in={run.conversation_id for run in fixed}, response_id__in=[run.uid for run in fixed]
    )
    sent = list(Delivery.objects.filter(of_texts | Q(turn__in=filter(None, turns.values()))).order_by("id"))
    reports = []
    for run, turn in turns.items():
        own = [each for each in sent if (each.turn_id == turn.pk if turn else each.response_id == run.uid)]
        reports.append(Report(run, turn, own, *_outcome(run, turn, own)))
    return reports


def _outcome(run: Run, turn: Turn | None, deliveries: list[Delivery]) -> tuple[RunOutcome, str]:
    if run.skip_code:
        return RunOutcome.SKIPPED, run.skip_reason
    if run.admission and turn is None:
        return RunOutcome.PENDING, "It waits for its Turn."
    if turn and turn.due_at:
        return RunOutcome.PENDING, f"Its Turn is {turn.get_state_display().lower()}."
    if turn and turn.state == Turn.State.STOPPED:
        return RunOutcome.SKIPPED, turn.error or "Its Turn was stopped."
    if turn and turn.state != Turn.State.SETTLED:
        return RunOutcome.FAILED, f"Its Turn failed. {turn.error}".strip()
    return _outcome_of_sending(deliveries)


def _outcome_of_sending(deliveries: list[Delivery]) -> tuple[RunOutcome, str]:
    if not deliveries:
        return RunOutcome.SILENT, "The Agent chose to say nothing."
    unsent = next((each for each in deliveries if each.state != Delivery.State.DELIVERED), None)
    if unsent is None:
        return RunOutcome.POSTED, "It was posted in the room."
    if unsent.state in (Delivery.State.PENDING, Delivery.State.SENDING):
        return RunOutcome.PENDING, f"It is being sent. {unsent.error}".strip()
    return RunOutcome.FAILED, f"Its Delivery is {unsent.state}. {unsent.error}".strip()
