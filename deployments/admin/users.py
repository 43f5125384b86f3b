"""Pages for users and API tokens. They replace Django's and Knox's, which let anyone grant anything."""

from datetime import timedelta
from http import HTTPStatus
from typing import Any

import django.contrib.auth.admin  # noqa: F401  (these two register the pages that are replaced below)
import knox.admin  # noqa: F401
from django import forms
from django.contrib import admin
from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from knox.models import AuthToken

from deployments import actions
from deployments.admin.base import ConsoleAdmin, actor_of, badge
from deployments.admin.fields import Cards, SecretField
from deployments.admin.forms import RowForm, Section
from deployments.users import permissions

admin.site.unregister([User, Group, AuthToken])
AuthToken._meta.verbose_name, AuthToken._meta.verbose_name_plural = "API token", "API tokens"

_GROUP_HINTS = {
    "": "An account that a Deployment can run as. It cannot log in.",
    permissions.VIEWERS: "Read messages and settings, and change nothing.",
    permissions.OPERATORS: "Also repair and resend, and edit Agents, Deployments and their rules.",
    permissions.ADMINISTRATORS: "Also manage models, users and execution modes, and delete things.",
}


class UserForm(RowForm):
    action = staticmethod(actions.save_user)
    password = SecretField(label="Password", strip=False, help_text="At least 8 characters.")
    group = forms.ModelChoiceField(
        Group.objects.filter(name__in=permissions.GROUPS).order_by("pk"),
        to_field_name="name",
        required=False,
        blank=True,
        empty_label="None",
        widget=Cards(_GROUP_HINTS),
    )
    sections = [
        Section("Account", ["username", "email", "password", "is_active"]),
        Section("Rights", ["group", "is_superuser"], "The same in the console and the API."),
    ]

    class Meta:
        model = User
        fields = ["username", "email", "is_active", "is_superuser"]
        help_texts = {
            "username": "",
            "is_active": "Turning this off ends their logins and tokens, and stops what runs as them.",
            "is_superuser": "Has every right. Only superusers may add MCP servers, which run programs.",
        }

    def prepare(self) -> None:
        self.fields["is_superuser"].disabled = not self.actor.is_superuser
        self.initial["group"] = ""
        if self.row is None:
            return
        self.initial["group"] = (
            self.row.groups.filter(name__in=permissions.GROUPS).order_by("pk").last() or ""
        )
        if self.row.has_usable_password():
            self.mark_stored("password")
        if self.row == self.actor:
            del self.fields["password"]
            self.fields["group"].help_text = "Nobody can change their own rights."
            for name in ("group", "is_active", "is_superuser"):
                self.fields[name].disabled = True

    def changes(self) -> dict[str, Any]:
        group = {"group": self.cleaned_data["group"]} if "group" in self.changed_data else {}
        return super().changes() | group | self.entered("password")


@admin.register(User)
class UserAdmin(ConsoleAdmin):
    purpose = "People who use the console or the API, and the accounts that Deployments run as."
    form = UserForm
    list_display = ["username", "rights", "email", "last_login"]
    search_fields = ["username", "email"]
    ordering = ["username"]
    deletion_warning = (
        "Their tokens and account links are deleted too, and their Agents are left without an owner. "
        "The audit log keeps their name."
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("groups")

    def rights(self, user: User) -> str:
        if not user.is_active:
            return badge("Inactive", "warn")
        if user.is_superuser:
            return badge("Superuser", "accent")
        return badge(", ".join(group.name for group in user.groups.all()) or "None")

    def has_change_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        allowed = super().has_change_permission(request)
        return allowed and (obj is None or permissions.may_manage(actor_of(request), obj))

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        allowed = super().has_delete_permission(request) and obj != request.user
        return allowed and (obj is None or permissions.may_manage(actor_of(request), obj))

    def remove(self, row: User, actor: User) -> None:
        actions.delete_user(row, actor=actor)


def change_own_password(request: HttpRequest) -> HttpResponse:
    """Show Django's change-password page, and write an audit entry once it has saved."""
    response = admin.site.password_change(request)
    if response.status_code == HTTPStatus.FOUND:
        actions.audit(actor_of(request), "changed", actor_of(request), password="changed")
    return response


class TokenForm(RowForm):
    days = forms.IntegerField(
        label="Expires after, in days",
        min_value=1,
        max_value=3650,
        required=False,
        help_text="Empty for never.",
    )
    sections = [Section("API token", ["user", "days"], "A token has the rights of its user.")]

    class Meta:
        model = AuthToken
        fields = ["user"]

    def prepare(self) -> None:
        self.initial["user"] = self.actor.pk
        if not self.actor.has_perm("auth.change_user"):
            field: Any = self.fields["user"]
            field.queryset = User.objects.filter(pk=self.actor.pk)

    def act(self) -> str:
        days = self.cleaned_data["days"]
        return actions.create_token(self.cleaned_data["user"], days and timedelta(days), actor=self.actor)


@admin.register(AuthToken)
class TokenAdmin(ConsoleAdmin):
    purpose = "Send a token as “Authorization: Bearer …”. Open one to revoke it."
    form = TokenForm
    list_display = ["starts_with", "user", "created", "expiry"]
    list_select_related = ["user"]
    ordering = ["-created"]
    deletion_warning = "Whatever uses this token is refused from now on."

    def get_queryset(self, request: HttpRequest) -> QuerySet[AuthToken]:
        tokens = super().get_queryset(request)
        return tokens if actor_of(request).has_perm("auth.change_user") else tokens.filter(user=request.user)

    def starts_with(self, token: AuthToken) -> str:
        return f"{token.token_key[:6]}…"

    def name_of(self, row: AuthToken) -> str:
        return f"{self.starts_with(row)} of {row.user}"

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        return redirect(self.url("delete", self.row_or_404(request, object_id)))

    def handle(self, request: HttpRequest, form: TokenForm) -> HttpResponse | None:
        token = form.submit()
        return token and self.page(
            request, "console/setup/token.html", "Your new token", None, new_secret=token
        )

    def remove(self, row: AuthToken, actor: User) -> None:
        actions.revoke_token(row, actor=actor)
