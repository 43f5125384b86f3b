"""The one log line that says how a Turn ended, and which messages it ran."""

import logging
from contextvars import copy_context
from typing import Any

from django.db import transaction
from django.dispatch import receiver

from astrabox.common.logs import log_context
from deployments.models import Deployment
from inbox.models import OutputEvent, Turn
from inbox.signals import output_appended

logger = logging.getLogger(__name__)

_LINES = {
    OutputEvent.Type.SETTLED.value: "The Turn settled.",
    OutputEvent.Type.QUESTION.value: "The Turn waits for an answer.",
    OutputEvent.Type.STOPPED.value: "The Turn was stopped.",
    OutputEvent.Type.FAILED.value: "The Turn failed for good.",
}


@receiver(output_appended)
def log_ending(deployment: Deployment, turn: Turn, event: OutputEvent, **_: Any) -> None:
    if event.type not in _LINES or not logger.isEnabledFor(logging.INFO):
        return
    ran = list(turn.messages.order_by("pk")) if len(turn.inputs["messages"]) > 1 else [turn.message]
    seconds = round((event.created_at - turn.created_at).total_seconds(), 3)

    def log() -> None:
        for message in ran or [None]:
            about = {"message": message.pk, "reason": message.reason_code} if message else {}
            with log_context(deployment=deployment.pk, turn=turn.pk, seconds=seconds, **about):
                logger.info(_LINES[event.type])

    context = copy_context()  # The thread that commits may be working on another Turn.
    transaction.on_commit(lambda: context.run(log), robust=True)
