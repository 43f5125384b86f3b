import time
import uuid
from typing import Any

import httpx2
from django.core.management.base import CommandError, CommandParser
from rich.console import Console

from astrabox.common.commands import ReportingCommand
from astrabox.common.payloads import storable
from astrabox.db.locks import release_connection
from astrabox.server.address import local_url
from deployments.models import Deployment
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Message, Turn


class Command(ReportingCommand):
    help = "Ask the starter Agent something and show its answer. A server must be running."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("text", nargs="+")
        parser.add_argument("--timeout", type=float, default=120, help="Seconds to wait for the reply.")

    def report(self, **options: Any) -> dict[str, Any]:
        deployment = Deployment.objects.filter(is_starter=True).first()
        if deployment is None:
            raise CommandError("The starter Deployment has been deleted, so there is nobody to say it to.")
        last_turn = Turn.objects.filter(session__deployment=deployment).order_by("-id").first()
        message_id = _send(deployment, storable(" ".join(options["text"])))
        deadline = time.monotonic() + options["timeout"]
        while (reply := _reply(message_id, last_turn)) is None:
            if time.monotonic() > deadline:
                turn = Turn.objects.filter(messages=message_id).first()
                raise CommandError(f"No reply came in time. {turn.error if turn else 'Is a worker running?'}")
            release_connection()
            time.sleep(0.1)
        return {"id": message_id, "reply": reply}

    def show(self, report: dict[str, Any], console: Console) -> None:
        console.out(report["reply"] or "(The Agent said nothing.)")


def _send(deployment: Deployment, text: str) -> int:
    body = {"message_id": str(uuid.uuid4()), "sender": "command-line", "text": text}
    url = f"{local_url()}/api/v1/deployments/{deployment.pk}/trigger"
    try:
        response = httpx2.post(
            url, json=body, headers={"authorization": f"Bearer {deployment.secret}"}, trust_env=False
        )
    except httpx2.RequestError:
        raise CommandError(f"No server answers at {local_url()}. Start one with `astrabox serve`.") from None
    if not response.is_success:
        raise CommandError(
            f"The server refused the message with HTTP {response.status_code}: {response.text[:300]}"
        )
    return int(response.json()["id"])


def _reply(message_id: int, earlier_turn: Turn | None) -> str | None:
    """Return the reply to the message, or None while it is still to come."""
    message = Message.objects.select_related("turn").get(pk=message_id)
    turn = message.turn
    if message.reason_code == Reason.QUESTION_ANSWERED and earlier_turn:
        turn = Turn.objects.get(pk=earlier_turn.pk)
    if turn and turn.state == Turn.State.ASKING:
        return str(turn.asides[-1]["said"])
    if turn and turn.state == Turn.State.FAILED:
        raise CommandError(f"The Turn failed. {turn.error}")
    if turn:
        return None if turn.due_at else turn.text
    if message.outcome == Outcome.PENDING:
        return None
    if notices := [text for step, text in message.steps if step == "unposted notice"]:
        return str(notices[-1])
    raise CommandError(f"The Agent did not answer. {message.reason}")
