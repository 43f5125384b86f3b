"""Reminders: schedules that a member sets from a chat, which post once where they were asked for."""

from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from astrabox.common import limits
from astrabox.seams.tool import ToolError
from deployments.models import Deployment
from inbox.locks import assert_team_locked
from inbox.models import Message, Schedule
from inbox.schedules import times


def add(deployment: Deployment, asked: Message, text: str, at: datetime) -> Schedule:
    assert_team_locked(deployment.agent)
    assert asked.conversation is not None
    now = timezone.now()
    reminder = Schedule(
        deployment=deployment,
        room=asked.conversation.channel.key,
        conversation=asked.conversation,
        reply_context=asked.reply_context,
        message=asked,
        text=f"Reminder for {name}: {text}" if (name := _name_in_group(asked)) else f"Reminder: {text}",
        timezone=deployment.timezone,
    )
    at = times.on_the_clock(at, reminder.zone)
    if not now < at <= now + timedelta(days=limits.REMINDER_DAYS):
        present = times.in_words(now, reminder.zone)
        raise ToolError(f"The time must be within the next {limits.REMINDER_DAYS} days. It is now {present}.")
    if _pending_of(asked).count() >= limits.REMINDERS_PER_PERSON:
        raise ToolError(
            f"A person may have at most {limits.REMINDERS_PER_PERSON} reminders. Cancel one first."
        )
    reminder.at = reminder.due_at = at
    reminder.save()
    return reminder


def pending_here(asked: Message) -> QuerySet[Schedule]:
    """The sender's reminders in this chat. One that they set elsewhere may be private."""
    return _pending_of(asked).filter(conversation__channel=asked.channel_id).order_by("due_at")


def _pending_of(asked: Message) -> QuerySet[Schedule]:
    return Schedule.objects.filter(
        deployment=asked.deployment_id, due_at__isnull=False, message__participant=asked.participant
    )


def _name_in_group(asked: Message) -> str:
    sender = asked.facts.sender
    return "" if asked.facts.direct else (sender.name or sender.username or asked.participant)[:200]
