from dataclasses import asdict
from typing import Any

from django.core.management.base import CommandParser
from rich.console import Console

from astrabox.common.commands import ReportingCommand
from deployments.models import Deployment
from judges.management.lookup import deployment_named
from judges.rules.overview import overview_of

_LISTED = ("chat_policy", "allowed_senders", "owners", "blocked")


class Command(ReportingCommand):
    help = "Show each chat's rule, and the tier that set each value."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("deployment", nargs="?", help="Its name or ID. Without one, all are shown.")

    def report(self, **options: Any) -> list[dict[str, Any]]:
        named = options["deployment"]
        deployments = [deployment_named(named)] if named else Deployment.objects.order_by("name")
        return [asdict(overview_of(deployment)) for deployment in deployments]

    def show(self, report: list[dict[str, Any]], console: Console) -> None:
        text = "\n\n".join("\n".join(_lines(deployment)) for deployment in report)
        console.print(text or "There are no Deployments.", soft_wrap=True)


def _lines(deployment: dict[str, Any]) -> list[str]:
    state = "" if deployment["enabled"] else ", disabled"
    lines = [f"{deployment['name']} (access mode {deployment['access_mode']}{state})"]
    lines += [f"  {name}: {_shown(deployment[name])}" for name in _LISTED if deployment[name]]
    if deployment["warning"]:
        lines.append(f"  Warning: {deployment['warning']}")
    for chat in deployment["chats"]:
        if not chat["served"]:
            lines.append(f"  {chat['chat']}: not served, because there is no chats entry with a role")
            continue
        lines.append(f"  {chat['chat']}")
        for name, setting in chat["settings"].items():
            lines.append(f"    {name:<21} {_shown(setting['value']):<24} from {setting['tier']}")
    return lines


def _shown(value: Any) -> str:
    match value:
        case bool():
            return str(value).lower()
        case dict():
            return ", ".join(f"{key}: {item}" for key, item in value.items())
        case list() | tuple():
            return ", ".join(value) or "owners only"
    return " ".join(str(value).split())
