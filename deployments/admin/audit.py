import json
from typing import Any, NamedTuple

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse

from deployments.admin.base import ConsoleAdmin
from deployments.models import AuditEntry


class Change(NamedTuple):
    field: str
    before: str | None
    """None where the entry records only one value."""
    after: str


@admin.register(AuditEntry)
class AuditEntryAdmin(ConsoleAdmin):
    purpose = "Who changed or repaired what. An entry names a secret that changed, and never holds it."
    list_display = ["when", "who", "action", "what", "concerning"]
    list_filter = ["action", "target_type"]
    linked_by = ("target_id",)
    search_fields = ["actor_name", "target_name"]

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    def when(self, entry: AuditEntry) -> str:
        return f"{entry.created_at:%Y-%m-%d %H:%M:%S} UTC"

    def who(self, entry: AuditEntry) -> str:
        return entry.actor_name

    def what(self, entry: AuditEntry) -> str:
        return f"{entry.target_type} “{entry.target_name}”"

    def concerning(self, entry: AuditEntry) -> str:
        return ", ".join(name for name, value in entry.detail.items() if value is not False)

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if object_id is None or request.method == "POST":
            raise PermissionDenied
        entry = self.row_or_404(request, object_id)
        changes = [_change(field, value) for field, value in entry.detail.items()]
        return self.page(request, "console/setup/audit.html", "Audit entry", entry, changes=changes)


def _change(field: str, value: Any) -> Change:
    if isinstance(value, dict) and set(value) == {"from", "to"}:
        return Change(field, _as_text(value["from"]), _as_text(value["to"]))
    return Change(field, None, _as_text(value))


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
