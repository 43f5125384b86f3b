"""Storing an event that a hook received, and queueing it for the Agent."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.db.models import Count, Min

from astrabox.common import limits
from astrabox.common.utils.errors import APIError
from astrabox.work.leases import after
from deployments.models import Deployment
from inbox.locks import team_lock
from inbox.models import Admission, EventHook, Run, SourceEvent
from inbox.schedules import runs
from inbox.schedules.excerpts import excerpt
from inbox.turns import unasked

# The first events of a Turn are shown at length and the rest in brief, so that a storm fits a prompt.
_SHOWN_AT_LENGTH, _LONG_CHARS, _BRIEF_CHARS = 5, 8000, 600
_PING = unasked.Obstacle("ping", "It is the sender's test that the address works, and it does.")


@dataclass(frozen=True)
class Event:
    """An authenticated request to a hook."""

    payload: Any
    sender_id: str = ""
    """The sender's own ID for it, which a redelivery repeats."""
    type: str = ""
    is_ping: bool = False


def receive(deployment: Deployment, hook: EventHook, event: Event) -> tuple[Run, bool]:
    """Store the event unless it is a redelivery. Returns its Run, and whether that is new."""
    body = json.dumps(event.payload, ensure_ascii=False)
    named = f"id:{event.sender_id}" if event.sender_id else f"body:{body}"
    key = hashlib.sha256(named.encode()).hexdigest()
    kind = f"{event.type}: " if event.type else ""
    long, brief = (kind + excerpt(event.payload, chars) for chars in (_LONG_CHARS, _BRIEF_CHARS))
    with team_lock(deployment.agent):
        current = (
            EventHook.objects.filter(pk=hook.pk, enabled=True).select_related("conversation__channel").first()
        )
        if current is None:
            raise not_found()
        if earlier := _earlier(current, key, has_id=bool(event.sender_id)):
            return earlier, False
        runs.follow_room(current)
        run = Run(
            hook=current,
            conversation=current.conversation,
            key=key,
            cause=f"The hook received {f'the event {event.type}' if event.type else 'an event'}.",
            payload=body,
            useful_until=after(settings.MESSAGE_STALE_SECONDS),
        )
        if event.is_ping:
            unasked.skip(run, _PING)
        else:
            _enqueue(deployment, run, long, brief)
    return run, True


def not_found() -> APIError:
    return APIError("NOT_FOUND", "There is no enabled event hook with this ID.", 404)


def _earlier(hook: EventHook, key: str, *, has_id: bool) -> Run | None:
    """Find the event that this one repeats. Without an ID, the same body counts as new after a while."""
    earlier = hook.runs.filter(key=key).defer("payload").first()
    if earlier and not has_id and earlier.created_at < after(-settings.HOOK_REPEAT_SECONDS):
        hook.runs.filter(pk=earlier.pk).update(key=None)
        return None
    return earlier


def _enqueue(deployment: Deployment, run: Run, long: str, brief: str) -> None:
    """Queue the event for the same Turn as those that are waiting."""
    session = runs.session_of(deployment, run.poster)
    queued = session.queue.all() if session.pk else Admission.objects.none()
    waiting = queued.aggregate(count=Count("pk"), due_at=Min("due_at"))
    if waiting["count"] >= limits.WAITING_HOOK_EVENTS:
        problem = (
            f"{limits.WAITING_HOOK_EVENTS:,} events are waiting for this hook. Send this one again later."
        )
        raise APIError("TOO_MANY_EVENTS", problem, 429)
    text = long if waiting["count"] < _SHOWN_AT_LENGTH else brief
    event = SourceEvent(kind=SourceEvent.Kind.EVENT, sender_name=str(run.poster)[:200], text=text)
    runs.enqueue(deployment, run, session, event, waiting["due_at"] or after(settings.HOOK_GATHER_SECONDS))
