"""Turning a due schedule into a Run. The Run and the schedule's next time commit together."""

import logging
from datetime import datetime, timedelta
from itertools import takewhile

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.utils import timezone

from astrabox.work.runner import stopping
from deployments import cache
from deployments.models import Deployment
from inbox.locks import assert_team_locked, team_lock
from inbox.models import Run, Schedule, SourceEvent
from inbox.schedules import queries, runs, times
from inbox.signals import text_posted
from inbox.turns import unasked

logger = logging.getLogger(__name__)

_BATCH = 200


def fire_due() -> None:
    """Fire every schedule that is due. Many share a time such as 09:00, so one task takes them all."""
    broken: set[int] = set()
    while due := [pk for pk in queries.due_schedule_ids(timezone.now()).all(_BATCH) if pk not in broken]:
        for pk in due:
            if stopping.is_set():
                return
            try:
                _fire(pk)
            except (OperationalError, InterfaceError):
                raise
            except Exception:
                logger.exception("The schedule %s could not be fired.", pk)
                broken.add(pk)


def _fire(pk: int) -> None:
    row = Schedule.objects.filter(pk=pk)
    deployment_id = row.values_list("deployment", flat=True).first()
    deployment = cache.current().deployment(deployment_id) if deployment_id else None
    if deployment is None:
        return
    with team_lock(deployment.agent):
        now = timezone.now()
        # Read under the lock: another worker may have fired it, or somebody may have edited it.
        schedule = row.filter(due_at__lte=now).select_related("conversation__channel", "message").first()
        if schedule is None:
            return
        row.update(due_at=next(times.times_after(schedule, now), None))
        run = _timed_run(schedule, now)
        if not schedule.runs.filter(key=run.key).exists():
            carry_out(deployment, run)


def _timed_run(schedule: Schedule, now: datetime) -> Run:
    """Build one Run for all the times that have passed, and date it by the latest that is still useful."""
    assert schedule.due_at is not None
    first, patience = schedule.due_at, patience_of(schedule)
    recent = times.times_after(schedule, max(first, now - patience))
    due = max([first, *takewhile(lambda moment: moment <= now, recent)])
    cause = f"It was due on {times.in_words(due, schedule.zone)}."
    if due != first:
        cause += f" It stands for every time missed since {times.in_words(first, schedule.zone)}."
    return Run(
        schedule=schedule,
        key=due.isoformat(),
        cause=cause,
        useful_until=due + patience,
    )


def patience_of(schedule: Schedule) -> timedelta:
    """How late it may still run. Somebody is counting on a reminder, so that waits as long as a message."""
    reminder = schedule.message_id is not None
    return timedelta(seconds=settings.MESSAGE_STALE_SECONDS if reminder else settings.SCHEDULE_LATE_SECONDS)


def carry_out(deployment: Deployment, run: Run) -> None:
    """Store a schedule's Run, and post its text or queue its instruction."""
    assert_team_locked(deployment.agent)
    schedule = run.schedule
    assert schedule is not None
    if schedule.message is None:
        runs.follow_room(schedule)
    run.conversation = schedule.conversation
    verdict = runs.may_post(deployment, run.conversation, schedule.message)
    if obstacle := unasked.refusal(verdict) or unasked.lateness(run):
        unasked.skip(run, obstacle)
    elif schedule.instruction:
        event = SourceEvent(
            kind=SourceEvent.Kind.WAKE, text=_briefing(schedule), sender_name=str(schedule)[:200]
        )
        runs.enqueue(deployment, run, runs.session_of(deployment, schedule), event, timezone.now())
    else:
        run.save()
        runs.share_with_room(run.conversation)
        text_posted.send(Run, deployment=deployment, run=run)


def _briefing(schedule: Schedule) -> str:
    """The instruction, with the times that "since last time" needs."""
    last = schedule.runs.filter(skip_code="").order_by("-id").first()
    facts = f"It is {times.in_words(timezone.now(), schedule.zone)}."
    if last:
        facts += f" Its last run was at {last.created_at.isoformat(timespec='seconds')}."
    return f"{schedule.instruction}\n(This is a schedule, and your reply is posted in the chat. {facts})"
