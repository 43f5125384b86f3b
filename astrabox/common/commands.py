"""The base of management commands that report something."""

import re
from itertools import islice
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.core.serializers.json import DjangoJSONEncoder
from django.db import DatabaseError, connection
from rich.console import Console
from rich.text import Text

from astrabox.common.damage import damage_advice, is_damage
from astrabox.common.redaction import describe_error
from astrabox.common.utils.errors import APIError

_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


class _PlainConsole(Console):
    """A console that prints text literally.

    Reports quote people and models, whose text must not be read as markup or as terminal commands.
    """

    def render_str(self, text: str, **options: Any) -> Text:
        options.update(markup=False, emoji=False, highlight=False)
        return super().render_str(_CONTROLS.sub("\ufffd", text), **options)


class ReportingCommand(BaseCommand):
    """Builds a JSON value in `report` and prints it, with `show` for people or as it is for `--json`."""

    requires_system_checks = ()
    needs_database = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", action="store_true", help="Print the report as JSON.")

    def report(self, **options: Any) -> Any:
        raise NotImplementedError

    def show(self, report: Any, console: Console) -> None:
        raise NotImplementedError

    def handle(self, *args: Any, **options: Any) -> None:
        if self.needs_database:
            require_database()
        try:
            report = self.report(**options)
        except APIError as error:
            raise CommandError(error.message) from None
        if options["json"]:
            # In pieces, as a backtest's report may have 100,000 rows.
            pieces = DjangoJSONEncoder(indent=2).iterencode(report)
            while some := "".join(islice(pieces, 10_000)):
                self.stdout.write(some, ending="")
            self.stdout.write()
            return
        console = _PlainConsole()
        with console.capture() as captured:
            self.show(report, console)
        self.stdout.write(captured.get(), ending="")


def require_database() -> None:
    try:
        tables = connection.introspection.table_names()
    except DatabaseError as error:
        if is_damage(error):
            raise CommandError(damage_advice()) from None
        raise CommandError(f"The database cannot be read. {describe_error(error)}") from None
    if "deployments_deployment" not in tables:
        raise CommandError("The database is empty. Run `astrabox serve` once, or check ASTRABOX_HOME.")
