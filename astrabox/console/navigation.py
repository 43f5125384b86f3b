"""The console's sidebar. The apps' pages are named here by URL name only."""

from typing import Any, NamedTuple

from django.http import HttpRequest
from django.urls import reverse


class Item(NamedTuple):
    title: str
    icon: str
    page: str
    permission: str | None = None


def _list_of(title: str, icon: str, model: str) -> Item:
    app, name = model.split(".")
    return Item(title, icon, f"{app}_{name}_changelist", f"{app}.view_{name}")


_GROUPS = {
    "": [
        Item("Overview", "monitoring", "index"),
        Item("Get started", "rocket_launch", "console_setup", "deployments.add_deployment"),
        Item("Chat", "forum", "console_chat", "inbox.view_message"),
    ],
    "Activity": [
        _list_of("Messages", "chat", "inbox.message"),
        _list_of("Inbox", "inbox", "inbox.admission"),
        _list_of("Deliveries", "send", "channels_app.delivery"),
        _list_of("Sessions", "history", "inbox.session"),
        _list_of("Assignments", "task_alt", "inbox.assignment"),
        Item("Simulator", "science", "console_simulator", "deployments.view_deployment"),
    ],
    "Learning": [
        Item("Gaps", "help", "console_gaps", "inbox.view_message"),
        _list_of("Saved answers", "bookmark", "deployments.savedanswer"),
        _list_of("Memory", "sticky_note_2", "inbox.memory"),
    ],
    "Configure": [
        _list_of("Agents", "smart_toy", "deployments.agent"),
        _list_of("Knowledge", "menu_book", "deployments.knowledgebase"),
        _list_of("Deployments", "hub", "deployments.deployment"),
        _list_of("Schedules", "schedule", "inbox.schedule"),
        _list_of("Event hooks", "webhook", "inbox.eventhook"),
        _list_of("Models", "neurology", "deployments.modelendpoint"),
        _list_of("Teams", "groups", "deployments.team"),
        _list_of("Roles", "badge", "deployments.role"),
        _list_of("Feature contexts", "layers", "deployments.featurecontext"),
        _list_of("MCP servers", "extension", "deployments.mcpserver"),
    ],
    "Access": [
        _list_of("Users", "person", "auth.user"),
        _list_of("Account links", "link", "deployments.accountlink"),
        _list_of("API tokens", "key", "knox.authtoken"),
        _list_of("Audit log", "receipt_long", "deployments.auditentry"),
    ],
}


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    return [
        {
            "title": title,
            "items": [
                {"title": item.title, "icon": item.icon, "link": reverse(f"admin:{item.page}")}
                for item in items
                if item.permission is None or request.user.has_perm(item.permission)
            ],
        }
        for title, items in _GROUPS.items()
    ]
