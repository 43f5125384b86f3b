"""Returning the messages that do not fit a Turn to its Session's queue."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from django.utils import timezone

from astrabox.common import values
from inbox.locks import assert_team_locked
from inbox.models import Admission, Message, ReportState, Turn
from inbox.turns import queue, start

_STEP = [
    "window",
    "It and earlier messages were too long together, or a filter refused one. It waited for a later Turn.",
]


def put_back(turn: Turn, event_ids: Sequence[int]) -> None:
    """Leave the Turn as if it had never taken these messages. They keep their place in line."""
    assert_team_locked()
    kept = [pk for pk in turn.inputs["messages"] if pk not in event_ids]
    if not 0 < len(kept) < len(turn.inputs["messages"]):
        raise ValueError("Put back some of the Turn's messages, and keep at least one.")
    _narrow(turn, kept)
    returned = Admission.objects.filter(turn=turn, event__in=event_ids, ignored_at=None)
    messages = list(turn.messages.filter(admission__in=returned))
    for message in messages:
        message.turn = None
        message.steps += [] if _STEP in message.steps else [_STEP]
    Message.objects.bulk_update(messages, ["turn", "steps"])
    queued = queue.UNSEEN | {"session": turn.session}
    # A progress report starts no Turn. The end of this one nudges the Session for the rest.
    returned.filter(event__report_state=ReportState.PROGRESS).update(**queued)
    returned.update(**queued, due_at=timezone.now())


def _narrow(turn: Turn, kept: list[int]) -> None:
    """Give the Turn the terms and the reply route of the messages that it keeps."""
    changes: dict[str, Any] = {"inputs": {**turn.inputs, "messages": kept}}
    if turn.attempts == 1:  # Later, a stored tool result may name their passages' numbers.
        changes["searches"] = None
    if messages := list(turn.messages.filter(event__in=kept).order_by("pk")):
        terms = dataclasses.replace(start.terms_of(turn.session, messages), role=turn.terms.role)
        changes |= {"message": start.replied_to(messages), "terms_data": values.dump(terms)}
    turn.write(**changes)
