from dataclasses import asdict
from typing import Any

from django.apps import apps
from django.core.management.base import CommandParser
from django.utils import timezone
from rich.console import Console

from astrabox.common.commands import ReportingCommand
from astrabox.operations.checks import run_checks
from astrabox.operations.display import show_findings, tally
from astrabox.work import runner
from astrabox.work.leases import Leased


class Command(ReportingCommand):
    help = "Run every sweep now, and say what is due, what a dead worker left, and what needs a person."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--dry-run", action="store_true", help="Only look.")

    def report(self, **options: Any) -> dict[str, Any]:
        # Counted first, since a worker takes the rows as soon as they are swept.
        due = {name: kind.due().order_by().distinct().count() for name, kind in runner.kinds.items()}
        expired = _expired_leases()
        return {
            "dry_run": options["dry_run"],
            "due": due,
            "expired_leases": expired,
            "swept": runner.sweep(dry_run=options["dry_run"]),
            "needs_a_person": [
                asdict(finding) for finding in run_checks(only_stuck_work=True) if finding.level != "ok"
            ],
        }

    def show(self, report: dict[str, Any], console: Console) -> None:
        console.print(f"Due now: {tally(report['due'])}.")
        console.print(f"Leases that ran out: {tally(report['expired_leases'])}.")
        if any(report["due"].values()):
            console.print("A running worker takes what is due within seconds.")
        if report["needs_a_person"]:
            show_findings(report["needs_a_person"], console)
        else:
            console.print("Nothing needs a person.")


def _expired_leases() -> dict[str, int]:
    return {
        str(model._meta.model_name): model._base_manager.filter(
            leased=True, due_at__lte=timezone.now()
        ).count()
        for model in apps.get_models()
        if issubclass(model, Leased)
    }
