from typing import Any

from rich.console import Console

from astrabox.common.commands import ReportingCommand
from judges.rules.access_file import dump_yaml, export_access


class Command(ReportingCommand):
    help = "Print every Deployment's access rules, the roles and the feature contexts as YAML."

    def report(self, **options: Any) -> dict[str, Any]:
        return export_access()

    def show(self, report: dict[str, Any], console: Console) -> None:
        # The console would wrap and trim the lines.
        self.stdout.write(dump_yaml(report), ending="")
