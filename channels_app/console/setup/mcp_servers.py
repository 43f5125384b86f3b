"""Connecting an MCP server, and trying it before it is saved."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from astrabox.common.redaction import ExplainedError
from channels_app.console.setup.status import StatusAdmin
from channels_app.console.setup.trials import TestableAdmin
from deployments import actions
from deployments.admin.base import actor_of
from deployments.admin.fields import Cards, LinesField, PairsField, Textarea, WriteOnlyTextarea
from deployments.admin.forms import RowForm, Section
from deployments.models import Agent, McpServer
from inbox.agent.tools import mcp
from inbox.agent.tools.catalogue import could_name
from judges.consult.model_checks import Check

_TRANSPORT_HINTS = {
    "http": "A server that is already running somewhere.",
    "stdio": "It runs on this host, with all the rights of AstraBox.",
}


class McpServerForm(RowForm):
    action = staticmethod(actions.save_mcp_server)
    secrets = PairsField(
        label="Headers or environment",
        widget=WriteOnlyTextarea(),
        help_text="One NAME=value on each line. They are stored encrypted and never shown again.",
    )
    sections = [
        Section("Server", ["name", "transport", "url", "command", "secrets", "clear_secrets"]),
        Section("Calls", ["needs_approval", "timeout_seconds"]),
    ]

    class Meta:
        model = McpServer
        fields = ["name", "transport", "url", "command", "needs_approval", "timeout_seconds"]
        field_classes = {"command": LinesField}
        widgets = {
            "command": Textarea(),
            "transport": Cards(_TRANSPORT_HINTS),
        }
        help_texts = {
            "name": "Its tools are named after it. For “docs”, give an Agent the tools docs_*.",
            "command": "The program, then one argument on each line.",
        }

    def prepare(self) -> None:
        if self.instance.secrets:
            self.mark_stored("secrets", removable=True)

    def changes(self) -> dict[str, Any]:
        return super().changes() | self.entered("secrets", empty={})


@admin.register(McpServer)
class McpServerAdmin(StatusAdmin, TestableAdmin):
    purpose = "An MCP server offers tools. An Agent may use those that its own list of tools names."
    form = McpServerForm
    list_display = ["name", "transport", "needs_approval"]
    ordering = ["name"]

    def run_checks(self, form: McpServerForm) -> list[Check]:
        server = actions.checked_mcp_server(form.row, form.changes(), actor=form.actor)
        reach = ("transport", "url", "command", "secrets", "timeout_seconds")
        as_saved = form.row is not None and all(getattr(server, f) == getattr(form.row, f) for f in reach)
        try:
            return [Check("tools", True, mcp.check(server, remember=as_saved))]
        except ExplainedError as failure:
            return [Check("tools", False, str(failure))]

    def consequence_of_deleting(self, row: McpServer) -> str:
        agents = Agent.objects.filter(archived=False).only("name", "tools").order_by("name")
        users = ", ".join(agent.name for agent in agents if could_name(agent.tools, row))
        loss = f"These Agents will lose its tools: {users}. " if users else ""
        return loss + self.deletion_warning

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return actor_of(request).is_superuser

    has_add_permission = has_change_permission = has_delete_permission = has_view_permission
