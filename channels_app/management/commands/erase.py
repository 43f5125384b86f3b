from typing import Any

from django.core.management.base import CommandError, CommandParser
from rich.console import Console

from astrabox.common.commands import ReportingCommand
from astrabox.common.payloads import storable
from astrabox.operations.display import tally
from channels_app.operations.erasure import erase, still_in_work
from inbox.models import Message, SourceEvent


class Command(ReportingCommand):
    help = "Remove everything that one sender said, their name and files, and the replies to them."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("participant", type=storable, help="The sender's ID, as a message shows it.")
        parser.add_argument("--dry-run", action="store_true", help="Only count.")

    def report(self, **options: Any) -> dict[str, Any]:
        participant = options["participant"]
        known = (model.objects.filter(participant=participant).exists() for model in (Message, SourceEvent))
        if not (participant and any(known)):
            raise CommandError(f"No message is from {participant!r}. Give the ID as a message shows it.")
        return {
            "dry_run": options["dry_run"],
            "wiped": erase(participant, actor=None, dry_run=options["dry_run"]),
            "still_in_work": still_in_work(participant),
        }

    def show(self, report: dict[str, Any], console: Console) -> None:
        console.print(
            f"{'Would remove' if report['dry_run'] else 'Removed'} text from {tally(report['wiped'])}."
        )
        if report["still_in_work"]:
            console.print(
                f"Turns, Assignments and Deliveries that have not ended: {report['still_in_work']}. "
                "Run this again once they have."
            )
