from dataclasses import asdict
from typing import Any

from django.core.management.base import CommandParser
from rich.console import Console

from astrabox.common.commands import ReportingCommand
from judges.management.lookup import deployment_named
from judges.rules.explain import explain


class Command(ReportingCommand):
    help = "Say what would happen to one message, and why. Nothing is stored or sent."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("deployment", help="Its name or ID.")
        parser.add_argument("--room", help="The group, as access rules name it. Without one, it is a DM.")
        parser.add_argument("--topic", help="The platform's ID of the topic or thread that it is in.")
        parser.add_argument("--sender", help="The sender's ID.")
        parser.add_argument("--text", default="")
        parser.add_argument("--direct", action="store_true", help="It is a direct message.")
        parser.add_argument(
            "--mention", action="store_true", help="It mentions the Agent, whatever its text."
        )

    def report(self, **options: Any) -> dict[str, Any]:
        message = {name: options[name] for name in ("room", "topic", "sender", "text", "direct", "mention")}
        return asdict(explain(deployment_named(options["deployment"]), **message))

    def show(self, report: dict[str, Any], console: Console) -> None:
        verdict = "It would be answered" if report["engage"] else "It would start no Turn"
        console.print(f"{verdict} ({report['reason_code']}). {report['reason']}", soft_wrap=True)
        for step in report["steps"]:
            console.print(f"  {step['step']:<16} {step['result']}", soft_wrap=True)
