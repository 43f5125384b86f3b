"""`doctor`'s checks of the MCP servers, and of items that need repair."""

from collections.abc import Iterator

from django.db.models import Count

from astrabox.common.redaction import ExplainedError
from astrabox.operations.checks import Finding, check, error, ok, warning
from deployments.models import McpServer
from inbox.agent.tools import mcp
from inbox.models import Admission, InboxState
from inbox.models.admissions import IN_STATE


@check("MCP servers", needs=("keys",))
def mcp_servers() -> Iterator[Finding]:
    for server in McpServer.objects.order_by("name"):
        try:
            yield ok(f"{server}: {mcp.check(server, remember=True)}")
        except ExplainedError as failure:
            yield not_listed(server, str(failure))


def not_listed(server: McpServer, why: str) -> Finding:
    return error(
        f"{server} did not list its tools, so Turns run without them. {why}",
        "Check its address or command, and its secrets, in the console.",
    )


@check("inbox", needs=("database",), finds_stuck_work=True)
def needs_repair() -> Iterator[Finding]:
    broken = Admission.objects.filter(IN_STATE[InboxState.NEEDS_REPAIR])
    for name, count in broken.values_list("agent__name").annotate(Count("pk")).order_by("agent__name"):
        yield warning(
            f"Items that need repair in the Inbox of {name}: {count}.",
            "Retry or dismiss them in the console, or run `astrabox replay admissions --state needs_repair`. "
            "A retry may run their tools again.",
        )
