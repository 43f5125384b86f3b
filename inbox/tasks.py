"""The inbox's background work.

The code that does the work also nudges it, so each function here imports that code when called.
"""

from django.conf import settings

from astrabox.work.runner import Work
from inbox.agent.queries import due_transcript_ids
from inbox.schedules.queries import due_schedule_ids
from inbox.turns.queries import due_session_ids, due_turn_ids


def _advance_session(session_id: int) -> None:
    from inbox.turns.run import advance_session

    advance_session(session_id)


def _advance_turn(turn_id: int) -> None:
    from inbox.turns.run import advance_turn

    advance_turn(turn_id)


def _post_transcript(message_id: int) -> None:
    from inbox.agent.voice import post_transcript

    post_transcript(message_id)


def _fire_schedules(_: int) -> None:
    from inbox.schedules.firing import fire_due

    fire_due()


sessions = Work("session", _advance_session, due_session_ids, slots=settings.WORKER_TURNS, urgent=True)
turns = Work("turn", _advance_turn, due_turn_ids, slots=settings.WORKER_TURNS)
transcripts = Work("transcript", _post_transcript, due_transcript_ids, slots=4)
schedules = Work("schedule", _fire_schedules, due_schedule_ids, slots=1)
