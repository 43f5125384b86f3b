"""Saving, deleting and running schedules and event hooks. Each is audited, and refuses with an `APIError`."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.utils import timezone

from astrabox.common import webhooks
from astrabox.common.payloads import storable
from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import ChannelRoute
from astrabox.seams.channel.checks import implements
from astrabox.server.address import public_url
from astrabox.work import aio
from astrabox.work.leases import after
from deployments.actions import audit, delete_configured
from deployments.actions.platform import errors_on
from deployments.actions.records import Draft, refuse
from deployments.bindings import trusted_binding
from deployments.models import Deployment
from deployments.models.base import new_secret
from inbox.locks import team_lock
from inbox.messages import chats
from inbox.messages.reasons import Reason
from inbox.models import Admission, Channel, EventHook, InboxState, Run, Schedule, Turn
from inbox.models.admissions import IN_STATE
from inbox.schedules import firing, runs, times
from inbox.turns import finish, unasked

# A script's "now" has passed by the time it arrives.
_GRACE_SECONDS = 60
_YEARS_AHEAD = 100


def save_schedule(schedule: Schedule | None, changes: Mapping[str, Any], *, actor: User | None) -> Schedule:
    if schedule and schedule.message_id:
        raise APIError("IS_REMINDER", "A reminder belongs to whoever set it. It can only be deleted.", 409)
    draft = Draft(schedule or Schedule(), changes)
    row = draft.row
    _require_one(row, "instruction", "text")
    _require_one(row, "at", "cron")
    row.timezone = row.timezone or row.deployment.timezone
    draft.check_fields()
    row.at = row.at and times.on_the_clock(row.at, row.zone)
    _check_time(draft)
    retimed = draft.touches("at", "cron", "timezone", "enabled")
    return _commit(draft, actor, **({"due_at": _first_time(draft)} if retimed else {}))


def save_hook(hook: EventHook | None, changes: Mapping[str, Any], *, actor: User | None) -> EventHook:
    draft = Draft(hook or EventHook(), changes)
    draft.check_fields()
    if draft.row.verification == EventHook.Verification.STANDARD_WEBHOOKS:
        with errors_on("secret"):
            webhooks.check_secret(draft.row.secret)
    return _commit(draft, actor)


def rotate_secret(hook: EventHook, *, actor: User | None) -> EventHook:
    return save_hook(hook, {"secret": new_secret()}, actor=actor)


def url_of(hook: EventHook) -> str:
    return f"{public_url()}/api/v1/event-hooks/{hook.pk}/trigger"


def delete(poster: Schedule | EventHook, *, actor: User | None) -> None:
    with team_lock(poster.deployment.agent):
        _stop_runs(poster)
        # A retry would run them without the hook's instruction, and post for something that is gone.
        broken = Admission.objects.filter(IN_STATE[InboxState.NEEDS_REPAIR], run__in=poster.runs.all())
        broken.update(handled_at=timezone.now())
        if isinstance(poster, Schedule) and poster.message_id:
            audit(actor, "deleted", poster)  # Without its text, as `erase` does not reach the audit log.
            poster.delete()
        else:
            delete_configured(poster, actor=actor)


def run_now(schedule: Schedule, *, actor: User | None) -> Run:
    """Run a schedule once more, even a disabled one. Its next time stays as it is."""
    deployment = schedule.deployment
    if schedule.message_id:
        raise APIError("IS_REMINDER", "A reminder is posted only at the time that was asked for.", 409)
    if not deployment.enabled:
        raise APIError("DEPLOYMENT_DISABLED", "The Deployment is disabled, so it posts nothing.", 409)
    run = Run(
        schedule=schedule,
        cause=f"{actor.get_username() if actor else 'An operator'} chose Run now.",
        useful_until=timezone.now() + firing.patience_of(schedule),
    )
    with team_lock(deployment.agent):
        firing.carry_out(deployment, run)
        audit(actor, "run", schedule)
    return run


def _require_one(schedule: Schedule, first: str, second: str) -> None:
    if bool(getattr(schedule, first)) == bool(getattr(schedule, second)):
        raise refuse(first, f"Give either {first} or {second}, and leave the other empty.")


def _check_time(draft: Draft[Schedule]) -> None:
    row = draft.row
    if row.cron:
        with errors_on("cron"):
            times.check_cron(row.cron)
    if not (row.at and draft.touches("at")):
        return
    if row.at < after(-_GRACE_SECONDS):
        raise refuse("at", f"That time has passed. It is now {times.in_words(timezone.now(), row.zone)}.")
    if row.at.year > timezone.now().year + _YEARS_AHEAD:
        raise refuse("at", f"That is more than {_YEARS_AHEAD} years away.")


def _first_time(draft: Draft[Schedule]) -> datetime | None:
    row = draft.row
    since = after(-_GRACE_SECONDS) if row.at and draft.touches("at") else timezone.now()
    return next(times.times_after(row, since), None) if row.enabled else None


def _commit(draft: Draft[Any], actor: User | None, **bookkeeping: Any) -> Any:
    """Save the draft, with the way into its room if that has changed."""
    row, deployment = draft.row, draft.row.deployment
    if not draft.is_new and draft.touches("deployment"):
        raise refuse("deployment_id", "It cannot move to another Deployment. Make a new one there.")
    route = _reach(deployment, row.room) if draft.touches("room") else None
    with team_lock(deployment.agent):
        if route:
            bookkeeping |= _enter(deployment, route, row)
        if not (draft.is_new or row.enabled) and draft.touches("enabled"):
            _stop_runs(row)
        return draft.commit(actor, **bookkeeping)


def _reach(deployment: Deployment, room: str) -> ChannelRoute:
    """Ask the adapter for the way into the room. This may call the platform, so it holds no lock."""
    provider = deployment.provider
    if not implements(provider, "reach_room"):
        raise refuse("room", f"The {provider.name} adapter can only reply. It cannot reach a room by its ID.")
    _refuse_title(deployment, room)
    with errors_on("room"):
        written = provider.describe().chat_ids
        reaching = provider.reach_room(
            room_id=written.clean(room) if written else room, binding=trusted_binding(deployment)
        )
        return aio.run(reaching, timeout=settings.PLUGIN_TIMEOUT_SECONDS)


def _refuse_title(deployment: Deployment, room: str) -> None:
    """Refuse a known room's title, which an adapter that takes any ID would treat as a new room."""
    known = Channel.objects.filter(pk__in=deployment.conversations.values("channel"))
    if known.filter(key=room).exists():
        return
    for key, title in known.filter(kind=Channel.Kind.GROUP).exclude(title="").values_list("key", "title"):
        if title.casefold() == room.strip().casefold():
            raise refuse("room", f"“{title}” is a room's title. Its ID is {key}, so give that.")


def _enter(deployment: Deployment, route: ChannelRoute, poster: Schedule | EventHook) -> dict[str, Any]:
    """Find or create the room's Conversation, and refuse a room that is not served."""
    room = route.room
    conversation = chats.conversation_for(
        deployment, room.id, room=room, direct=room.kind == "dm", shared_scope=route.shared_scope
    )
    if not (verdict := runs.may_post(deployment, conversation)):
        raise refuse("room", verdict.sentence)
    poster.room = room.id
    return {"conversation": conversation, "reply_context": storable(route.reply_context)}


def _stop_runs(poster: Schedule | EventHook) -> None:
    """Skip its queued Runs and stop its unfinished Turns, which may wait long for a retry or an answer."""
    for run in poster.runs.filter(admission__session__isnull=False).defer("payload"):
        unasked.skip(run, unasked.SWITCHED_OFF)
    for turn in Turn.objects.filter(due_at__isnull=False, admissions__run__in=poster.runs.all()).distinct():
        finish.stop_turn(poster.deployment, turn, Reason.STOPPED)
