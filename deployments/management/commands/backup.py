from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from rich.console import Console

from astrabox.common.commands import ReportingCommand
from deployments.backups import back_up


class Command(ReportingCommand):
    help = "Write the database and its files, as of one moment, to a ZIP file. The server can keep running."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("file", type=Path)
        parser.add_argument("--without-keys", action="store_true", help="Leave the encryption keys out.")
        parser.add_argument("--force", action="store_true", help="Replace the file if it exists.")
        parser.add_argument("--dry-run", action="store_true", help="Make the backup, and throw it away.")

    def report(self, **options: Any) -> dict[str, Any]:
        path = options["file"].resolve()
        if path.exists() and not path.is_file():
            raise CommandError(f"{path} is not a file. Name one, such as backup.zip.")
        if path.exists() and not options["force"]:
            raise CommandError(f"{path} exists. Choose another name, or add --force to replace it.")
        manifest = back_up(path, with_keys=not options["without_keys"], dry_run=options["dry_run"])
        return {"file": str(path), "dry_run": options["dry_run"], **manifest.model_dump()}

    def show(self, report: dict[str, Any], console: Console) -> None:
        verb = "Would write" if report["dry_run"] else "Wrote"
        console.out(
            f"{verb} {report['file']}. Rows: {sum(report['rows'].values())}, files: {report['files']}."
        )
        if report["missing_files"]:
            console.out(f"Files that were no longer in the data folder: {report['missing_files']}.")
        console.out(
            "The encryption keys are inside. Whoever has this file can read every stored credential."
            if report["keys_included"]
            else "The encryption keys are NOT inside. Keep them too: restoring the backup needs them."
        )
