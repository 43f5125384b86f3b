from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser
from rich.console import Console

from astrabox.common.commands import ReportingCommand
from astrabox.operations.display import tally
from channels_app.operations.retention import days_of_text, prune, prune_rows

_MOST_DAYS = 36_500


class Command(ReportingCommand):
    help = "Remove the text, files and rows of finished work that is older than the retention periods."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--days", type=int, help="Instead of ASTRABOX_RETENTION_DAYS.")
        parser.add_argument("--rows-days", type=int, help="Instead of ASTRABOX_RETENTION_ROWS_DAYS.")
        parser.add_argument("--dry-run", action="store_true", help="Only count.")

    def report(self, **options: Any) -> dict[str, Any]:
        rows_days = _days(options, "rows-days", settings.FEWEST_ROWS_DAYS) or settings.RETENTION_ROWS_DAYS
        days = days_of_text(_days(options, "days", 1) or settings.RETENTION_DAYS, rows_days)
        dry_run = options["dry_run"]
        report = {
            "dry_run": dry_run,
            "days": days or None,
            "wiped": prune(days, dry_run=dry_run) if days else {},
        }
        if rows_days:
            report |= {"rows_days": rows_days, "deleted": prune_rows(rows_days, dry_run=dry_run)}
        return report

    def show(self, report: dict[str, Any], console: Console) -> None:
        if report["days"] is None:
            console.print(
                "Retention is off, so nothing was removed. Set ASTRABOX_RETENTION_DAYS, or give --days."
            )
            return
        verb = "Would remove" if report["dry_run"] else "Removed"
        console.print(f"{verb} text older than {report['days']} days from {tally(report['wiped'])}.")
        if "deleted" in report:
            console.print(f"{verb} rows older than {report['rows_days']} days: {tally(report['deleted'])}.")


def _days(options: dict[str, Any], option: str, fewest: int) -> int | None:
    days: int | None = options[option.replace("-", "_")]
    if days is not None and not fewest <= days <= _MOST_DAYS:
        raise CommandError(f"--{option} must be from {fewest} to {_MOST_DAYS}.")
    return days
