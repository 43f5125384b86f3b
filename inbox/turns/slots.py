"""Handing a finished Turn's slot on, so that an Agent's slots go round its Deployments and Channels."""

from uuid import UUID

from django.utils import timezone

from deployments.models import Agent
from inbox import tasks
from inbox.models import Turn
from inbox.turns import queries
from inbox.turns.start import turns_allowed, unfinished_turns

Place = tuple[UUID, int | None]
"""A Session's Deployment and Channel."""

_TURNS_REMEMBERED = 200


def nudge_waiting_sessions(agent: Agent, turn: Turn) -> None:
    """Nudge what was waiting for this Turn: its own Session, or those next in line for a slot."""
    due = queries.waiting_sessions_of_agent(agent, timezone.now()).all()
    waiting = {session_id: (deployment, channel) for session_id, deployment, channel in due}
    own = turn.session_id
    if turn.due_at is not None and turn.state != Turn.State.ASKING:
        waiting.pop(own, None)
    if waiting.keys() - {own}:
        busy = unfinished_turns(agent)
        free = turns_allowed(agent) - sum(busy.values())
        idle = {
            pk: place
            for pk, place in waiting.items()
            if pk not in busy and (pk == own or not tasks.sessions.in_hand(pk))
        }
        if 0 < free <= len(idle):
            line = _longest_unserved_first(idle, agent, turn)[:free]
            # Turns that end together all see the same line, each with one more slot free than the last.
            for session_id in line:
                if session_id in (*line[:2], line[-1], own):
                    tasks.sessions.nudge(session_id)
            return
    if own in waiting:
        tasks.sessions.nudge(own)


def _longest_unserved_first(idle: dict[int, Place], agent: Agent, turn: Turn) -> list[int]:
    """Order Sessions by when their Deployment last got a Turn, then their Channel. Ties keep their order."""
    if len(set(idle.values())) == 1:
        return list(idle)
    served = queries.places_served_since(agent, turn.pk - _TURNS_REMEMBERED).all()
    by_deployment = {deployment: pk for pk, deployment, _ in served}
    by_place = {(deployment, channel): pk for pk, deployment, channel in served}
    return sorted(idle, key=lambda pk: (by_deployment.get(idle[pk][0], 0), by_place.get(idle[pk], 0)))
