from argparse import ArgumentTypeError
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django.core.management.base import CommandError, CommandParser
from rich.console import Console

from astrabox.common.commands import ReportingCommand
from channels_app.operations.replay import KINDS, Selection, replay
from deployments.models import Deployment
from inbox.messages.reasons import Reason

_IDS_SHOWN = 20


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ArgumentTypeError("write a time like 2030-01-31 or 2030-01-31T14:00") from None


def _id(text: str) -> int:
    if not (text.isdecimal() and len(text) <= 18):
        raise ArgumentTypeError(f"{text!r} is not an ID")
    return int(text)


class Command(ReportingCommand):
    help = "Run chosen messages, Admissions or Deliveries again. Every selector that is given must match."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("kind", choices=list(KINDS))
        parser.add_argument("ids", nargs="*", type=_id, metavar="ID")
        parser.add_argument("--deployment", help="Its name or ID.")
        parser.add_argument("--state", help="A message's outcome, an Inbox state or a Delivery's state.")
        parser.add_argument("--reason", choices=Reason.values, metavar="CODE", help="Such as judge_failed.")
        parser.add_argument("--since", type=_moment, help="In UTC, unless it has an offset.")
        parser.add_argument("--until", type=_moment)
        parser.add_argument("--force", action="store_true", help="Also repeat those that are finished.")
        parser.add_argument("--dry-run", action="store_true", help="Only say what would run.")

    def report(self, **options: Any) -> dict[str, Any]:
        selection = Selection(
            deployment=None if options["deployment"] is None else _deployment_id(options["deployment"]),
            **{name: options[name] for name in ("ids", "state", "reason", "since", "until", "force")},
        )
        results = replay(KINDS[options["kind"]], selection, actor=None, dry_run=options["dry_run"])
        return {
            "kind": options["kind"],
            "dry_run": options["dry_run"],
            "replayed": [result.id for result in results if not result.skipped],
            "skipped": [{"id": result.id, "why": result.skipped} for result in results if result.skipped],
        }

    def show(self, report: dict[str, Any], console: Console) -> None:
        verb = "Would replay" if report["dry_run"] else "Replayed"
        console.print(f"{verb} {report['kind']}: {_listed(report['replayed'])}.")
        by_cause = defaultdict(list)
        for skipped in report["skipped"]:
            by_cause[skipped["why"]].append(skipped["id"])
        for why, ids in by_cause.items():
            console.print(f"Skipped {_listed(ids)}: {why}")


def _deployment_id(wanted: str) -> UUID:
    for pk, name in Deployment.objects.values_list("pk", "name"):
        if wanted in (name, str(pk)):
            return pk
    raise CommandError(f"No Deployment has the name or ID {wanted!r}.")


def _listed(ids: list[int]) -> str:
    more = f" and {len(ids) - _IDS_SHOWN} more" if len(ids) > _IDS_SHOWN else ""
    return (", ".join(map(str, ids[:_IDS_SHOWN])) or "none") + more
