"""The overview's list of problems that need a person."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.urls import reverse

from channels_app.console.setup.status import status_of
from channels_app.models import Delivery
from deployments.models import Deployment
from inbox.models import Admission, Handover, InboxState
from inbox.models.admissions import IN_STATE

_COUNTED = 1000
_DELIVERIES = {
    Delivery.State.FAILED: ("bad", "Failed deliveries", "The platform refused them, or retries ran out."),
    Delivery.State.HELD: ("warn", "Held deliveries", "They may have arrived. Check, then resend them."),
}


@dataclass(frozen=True)
class Concern:
    tone: str
    badge: str
    title: str
    detail: str
    url: str


def concerns(user: User) -> Iterator[Concern]:
    """Yield the current problems, but only those whose page the user may open."""
    if user.has_perm("deployments.view_deployment"):
        yield from _connections()
    if user.has_perm("channels_app.view_delivery"):
        yield from _deliveries()
    if user.has_perm("inbox.view_admission"):
        yield from _repairs()
        yield from _for_people()


def _connections() -> Iterator[Concern]:
    for deployment in Deployment.objects.filter(enabled=True).select_related("source").order_by("name"):
        if (status := status_of(deployment)).tone == "bad":
            url = reverse("admin:deployments_deployment_change", args=[deployment.pk])
            yield Concern("bad", status.word, deployment.name, status.detail, url)


def _deliveries() -> Iterator[Concern]:
    for state, (tone, title, detail) in _DELIVERIES.items():
        if count := _count(Delivery.objects.without_drafts().filter(delivered_at=None, state=state)):
            url = f"{reverse('admin:channels_app_delivery_changelist')}?state__exact={state}"
            yield Concern(tone, count, title, detail, url)


def _repairs() -> Iterator[Concern]:
    if count := _count(Admission.objects.filter(IN_STATE[InboxState.NEEDS_REPAIR])):
        url = f"{reverse('admin:inbox_admission_changelist')}?state={InboxState.NEEDS_REPAIR}"
        yield Concern(
            "bad", count, "Inbox items that need repair", "Their Turn failed. Retry or dismiss them.", url
        )


def _for_people() -> Iterator[Concern]:
    url = reverse("admin:inbox_admission_changelist")
    if count := _count(Handover.objects.open()):
        yield Concern(
            "warn", count, "Open handovers", "The Agent is paused there until a helper is done.", url
        )
    if count := _count(Delivery.objects.drafts()):
        yield Concern("warn", count, "Drafts to review", "Approve, edit or dismiss them.", url)


def _count(rows: QuerySet[Any]) -> str:
    count = rows[: _COUNTED + 1].count()
    return f"{_COUNTED:,}+" if count > _COUNTED else f"{count:,}" if count else ""
