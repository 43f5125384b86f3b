from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from rich.console import Console

from astrabox.common.commands import ReportingCommand
from astrabox.common.utils.errors import APIError
from judges.rules.access_file import import_access, read_yaml


class Command(ReportingCommand):
    help = "Set access rules, roles and feature contexts from a YAML file: all of it, or nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("file", type=Path, help="As access_export writes it.")
        parser.add_argument("--dry-run", action="store_true", help="Check it and say what would change.")

    def report(self, **options: Any) -> dict[str, Any]:
        document = read_yaml(options["file"])
        try:
            changes = import_access(document, actor=None, dry_run=options["dry_run"])
        except APIError as error:
            faults = (f"{path or options['file']}: {' '.join(found)}" for path, found in error.fields.items())
            raise CommandError("\n  ".join(("Nothing was imported.", *faults))) from None
        return {"dry_run": options["dry_run"], "changes": list(map(asdict, changes))}

    def show(self, report: dict[str, Any], console: Console) -> None:
        for change in report["changes"]:
            console.print(f"{change['path']}: {change['result']}. {change['note']}".strip(), soft_wrap=True)
        if report["dry_run"]:
            console.print("This was a dry run: nothing was saved.")
        elif all(change["result"] == "unchanged" for change in report["changes"]):
            console.print("Nothing changed.")
