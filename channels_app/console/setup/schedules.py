"""The pages of schedules and event hooks."""

from itertools import islice
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils import timezone
from django.views.decorators.http import require_POST

from astrabox.common.utils.errors import APIError
from channels_app.console.setup.status import StatusAdmin
from channels_app.runs import reports_of, with_turns
from deployments.admin.base import SecretBearerAdmin, actor_of
from deployments.admin.fields import Cards, Textarea, TextField
from deployments.admin.forms import RowForm, Section
from deployments.models.deployments import timezone_names
from inbox.models import Channel, EventHook, Schedule
from inbox.schedules import actions, times

_RUNS_SHOWN = 20
_ROOMS_OFFERED = 200
_WHERE = Section("Where", ["name", "deployment", "room", "enabled"])
_VERIFICATION_HINTS = {
    "bearer": "The sender puts the secret in an Authorization header, as Alertmanager does.",
    "standard_webhooks": "The sender signs each request as standardwebhooks.com describes.",
    "github": "Give GitHub the address and the secret, under the repository's Webhooks.",
}


class _LocalTimeField(forms.DateTimeField):
    """Leaves the time as it was typed, to be read in the schedule's own zone."""

    widget = forms.DateTimeInput({"type": "datetime-local"}, format="%Y-%m-%dT%H:%M")

    def to_python(self, value: Any) -> Any:
        moment = super().to_python(value)
        return moment and moment.replace(tzinfo=None)


class _PosterForm(RowForm):
    def prepare(self) -> None:
        self.fields["deployment"].disabled = self.row is not None
        self.fields["room"].widget.attrs["list"] = "known-rooms"
        self.fields["room"].help_text = "Its ID, not its title. Pick a known room, or type the ID of another."


class ScheduleForm(_PosterForm):
    action = staticmethod(actions.save_schedule)
    at = _LocalTimeField(label="Once, at", required=False)
    timezone = forms.ChoiceField(
        label="Time zone",
        required=False,
        choices=lambda: [("", "The Deployment's"), *((name, name) for name in timezone_names())],
    )
    sections = [
        _WHERE,
        Section("What", ["instruction", "text"], "Fill in one of the two."),
        Section("When", ["cron", "at", "timezone"], "Give a cron expression or a single time."),
    ]

    class Meta:
        model = Schedule
        fields = ["name", "deployment", "room", "enabled", "instruction", "text", "cron", "at", "timezone"]
        field_classes = {"instruction": TextField, "text": TextField}
        widgets = {"instruction": Textarea(), "text": Textarea()}
        help_texts = {
            "instruction": "The Agent does this. It can read the room, and may stay silent.",
            "text": "Posted as it is, with no model.",
            "cron": "Minute, hour, day, month and weekday. 0 9 * * MON-FRI is 09:00 on weekdays.",
        }

    def prepare(self) -> None:
        super().prepare()
        if self.row and self.row.at:
            local = self.row.at.astimezone(self.row.zone)
            self.initial["at"] = local.replace(tzinfo=None, second=0, microsecond=0)

    def changes(self) -> dict[str, Any]:
        changed = super().changes()
        # The time in the form is the one in the chosen zone.
        return changed | {"at": self.cleaned_data["at"]} if "timezone" in changed else changed


class EventHookForm(_PosterForm):
    action = staticmethod(actions.save_hook)
    sections = [_WHERE, Section("Sender", ["verification"]), Section("What to do", ["instruction", "role"])]

    class Meta:
        model = EventHook
        fields = ["name", "deployment", "room", "enabled", "verification", "instruction", "role"]
        field_classes = {"instruction": TextField}
        widgets = {"instruction": Textarea(), "verification": Cards(_VERIFICATION_HINTS)}
        help_texts = {
            "instruction": "For example: say what failed, with the link. If all is well, stay silent.",
            "role": "Without one the Agent has no tools here. Strangers may write what an event says.",
        }


class _PosterAdmin(StatusAdmin):
    list_filter = ["deployment", "enabled"]
    list_select_related = ["deployment__agent__model"]
    ordering = ["-created_at"]
    deletion_warning = "The record of its runs goes with it. What it has posted stays."

    def after_save(self, request: HttpRequest, row: Any, *, created: bool) -> str:
        return self.url("change", row)

    def remove(self, row: Any, actor: User) -> None:
        actions.delete(row, actor=actor)

    def form_context(self, request: HttpRequest, form: Any) -> dict[str, Any]:
        groups = Channel.objects.filter(kind=Channel.Kind.GROUP).order_by("-id")
        context = {"known_rooms": dict(groups.values_list("key", "title")[:_ROOMS_OFFERED])}
        if form.row is None or not actor_of(request).has_perm("inbox.view_run"):
            return super().form_context(request, form) | context
        runs, before = form.row.runs.order_by("-id"), request.GET.get("before", "")
        if before.isascii() and before.isdigit() and len(before) <= 18:
            runs = runs.filter(pk__lt=before)
        reports = reports_of(with_turns(runs)[:_RUNS_SHOWN])
        older = reports[-1].run.pk if len(reports) == _RUNS_SHOWN else None
        return super().form_context(request, form) | context | {"reports": reports, "older": older}


@admin.register(Schedule)
class ScheduleAdmin(_PosterAdmin):
    purpose = "A schedule posts a text, or has the Agent follow an instruction, at set times."
    form = ScheduleForm
    page_template = "console/setup/schedule.html"
    list_display = ["__str__", "deployment", "when", "next_time"]

    def when(self, schedule: Schedule) -> str:
        return times.describe(schedule)

    @admin.display(ordering="due_at")
    def next_time(self, schedule: Schedule) -> str:
        return times.in_words(schedule.due_at, schedule.zone) if schedule.due_at else "None"

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return not (obj and obj.message_id) and super().has_change_permission(request, obj)

    def form_context(self, request: HttpRequest, form: Any) -> dict[str, Any]:
        context, row = super().form_context(request, form), form.row
        if row is None:
            return context
        coming = islice(times.times_after(row, timezone.now()), 3) if row.due_at else ()
        shown = [times.in_words(moment, row.zone) for moment in coming]
        return context | {"when": times.describe(row), "next_times": shown}

    def get_urls(self) -> list[URLPattern]:
        return [self.route("run", require_POST(self.run_view)), *super().get_urls()]

    def run_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        row = self.row_or_404(request, object_id, to_change=True)
        try:
            run = actions.run_now(row, actor=actor_of(request))
        except APIError as error:
            messages.error(request, error.message)
            return redirect(self.url("change", row))
        return redirect("admin:console_run", run.pk)


@admin.register(EventHook)
class EventHookAdmin(_PosterAdmin, SecretBearerAdmin):
    purpose = "An event hook takes webhooks, such as GitHub's or Alertmanager's, for the Agent to act on."
    form = EventHookForm
    page_template = "console/setup/event_hook.html"
    list_display = ["__str__", "deployment", "verification"]

    def after_save(self, request: HttpRequest, row: Any, *, created: bool) -> str:
        return self.reveal(request, row) if created else self.url("change", row)

    def rotate(self, row: Any, actor: User) -> None:
        actions.rotate_secret(row, actor=actor)

    def form_context(self, request: HttpRequest, form: Any) -> dict[str, Any]:
        return super().form_context(request, form) | {"hook_url": form.row and actions.url_of(form.row)}
