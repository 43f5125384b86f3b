from typing import Any

from django.core.management.base import CommandError, CommandParser
from rich.console import Console

from astrabox.common.commands import ReportingCommand
from deployments.encryption import keys
from deployments.encryption.discarding import discard, unreadable_secrets
from deployments.models import Installation


class Command(ReportingCommand):
    help = "Give up the stored secrets whose key is lost, and keep all other data. Stop the server first."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--force", action="store_true", help="Confirm that the key is lost for good.")
        parser.add_argument("--dry-run", action="store_true", help="Only list the secrets.")

    def report(self, **options: Any) -> dict[str, Any]:
        lost = unreadable_secrets()
        if not options["dry_run"] and (lost or keys.is_missing(Installation.load().key_fingerprint)):
            if not options["force"]:
                raise CommandError(
                    f"Secrets that no key decrypts: {len(lost)}. --dry-run lists them. Discarding them "
                    "cannot be undone, so add --force once you are sure that the key is lost."
                )
            discard(lost)
        return {"dry_run": options["dry_run"], "discarded": list(map(str, lost))}

    def show(self, report: dict[str, Any], console: Console) -> None:
        if not report["discarded"]:
            console.out("Every stored secret can be decrypted, so none was discarded.")
            return
        console.out("Would discard:" if report["dry_run"] else "Discarded:")
        for secret in report["discarded"]:
            console.out(f"  {secret}")
        if not report["dry_run"]:
            console.out("Start the server, enter these again in the console, and enable the Deployments.")
