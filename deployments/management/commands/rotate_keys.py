from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from rich.console import Console

from astrabox.common.commands import ReportingCommand
from deployments.encryption.rotation import rotate


class Command(ReportingCommand):
    help = "Encrypt every stored secret with a new key. The server can keep running."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--drop-old",
            action="store_true",
            help="Make no new key, and take the old ones out of the key file.",
        )
        parser.add_argument("--dry-run", action="store_true", help="Only check that it would work.")

    def report(self, **options: Any) -> dict[str, Any]:
        rotation = rotate(drop_old=options["drop_old"], dry_run=options["dry_run"])
        return {"dry_run": options["dry_run"], **asdict(rotation)}

    def show(self, report: dict[str, Any], console: Console) -> None:
        verb = "would be" if report["dry_run"] else "are now"
        key = "a new key" if report["new_key"] else "the key in use"
        console.out(f"All {report['secrets']} secrets {verb} encrypted with {key}.")
        if report["old_keys"] and not report["dry_run"]:
            console.out(_next_step(new_key=report["new_key"]))


def _next_step(*, new_key: bool) -> str:
    if not settings.ENCRYPTION_KEYS:
        return "Make a new backup, then run `astrabox rotate_keys --drop-old`."
    if new_key:
        return "Make a new backup, then run this once more, for any secret that was being saved meanwhile."
    return "You can now keep only the first key in ASTRABOX_ENCRYPTION_KEYS. A new key goes in front."
