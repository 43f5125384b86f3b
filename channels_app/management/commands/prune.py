from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser
from rich.console import Console

from astrabox.common.commands import ReportingCommand
from astrabox.operations.display import tally
from channels_app.operations.retention import prune

_MOST_DAYS = 36_500


class Command(ReportingCommand):
    help = "Remove the text and files of finished work that is older than the retention period."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--days", type=int, help="Instead of ASTRABOX_RETENTION_DAYS.")
        parser.add_argument("--dry-run", action="store_true", help="Only count.")

    def report(self, **options: Any) -> dict[str, Any]:
        if options["days"] is not None and not 1 <= options["days"] <= _MOST_DAYS:
            raise CommandError(f"--days must be from 1 to {_MOST_DAYS}.")
        days = options["days"] or settings.RETENTION_DAYS or None
        wiped = prune(days, dry_run=options["dry_run"]) if days else {}
        return {"dry_run": options["dry_run"], "days": days, "wiped": wiped}

    def show(self, report: dict[str, Any], console: Console) -> None:
        if report["days"] is None:
            console.print(
                "Retention is off, so nothing was removed. Set ASTRABOX_RETENTION_DAYS, or give --days."
            )
            return
        verb = "Would remove" if report["dry_run"] else "Removed"
        console.print(f"{verb} text older than {report['days']} days from {tally(report['wiped'])}.")
