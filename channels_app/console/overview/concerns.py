"""The overview's list of problems that need a person."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from channels_app.console.setup.status import Survey
from channels_app.models import Delivery
from channels_app.retrying import retrying_work
from channels_app.templatetags.watch import duration
from deployments.doctor import enabled_deployments
from deployments.models import SavedAnswer
from inbox.models import Admission, Handover, InboxState
from inbox.models.admissions import IN_STATE

_COUNTED = 1000
_DELIVERIES = {
    Delivery.State.FAILED: ("bad", "Failed deliveries", "The platform refused them, or retries ran out."),
    Delivery.State.HELD: (
        "warn",
        "Held deliveries",
        "They may have arrived. Check, then resend or dismiss them.",
    ),
}
_RETRIES = {
    "decision": ("Messages whose judge or policy keeps failing", "inbox.message", "outcome__exact=pending"),
    "turn": ("Turns that failed and are being retried", "inbox.admission", "state=processing"),
    "queued": ("Messages that wait behind a failing Turn", "inbox.message", "outcome__exact=pending"),
    "delivery": ("Replies that are not delivered yet", "channels_app.delivery", "state__exact=pending"),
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
        yield from _unable_to_answer()
    if user.has_perm("channels_app.view_delivery"):
        yield from _deliveries()
    yield from _retries(user)
    if user.has_perm("inbox.view_admission"):
        yield from _repairs()
        yield from _for_people()
    if user.has_perm("deployments.view_savedanswer"):
        yield from _suggestions()


def _unable_to_answer() -> Iterator[Concern]:
    """Name each cause once, however many Deployments share it. Failed work has lines of its own."""
    survey, named = Survey(), set[str]()
    for deployment in enabled_deployments().select_related(
        "agent__owner", "agent__model", "execution_account", "source"
    ):
        status = survey.status_of(deployment)
        for problem in status.problems:
            if problem.tone != "info" and not problem.is_failed_work and problem.cause not in named:
                named.add(problem.cause)
                word = status.word if problem.tone == status.tone else "Has problems"
                yield Concern(problem.tone, word, deployment.name, problem.cause, problem.url)


def _retries(user: User) -> Iterator[Concern]:
    for kind, work in retrying_work().items():
        title, model, query = _RETRIES[kind]
        app, name = model.split(".")
        if work.since and user.has_perm(f"{app}.view_{name}"):
            url = f"{reverse(f'admin:{app}_{name}_changelist')}?{query}"
            age = duration(timezone.now() - work.since)
            yield Concern("warn", f"{work.rows:,}", title, f"The oldest has waited {age}.", url)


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


def _suggestions() -> Iterator[Concern]:
    if count := _count(SavedAnswer.objects.filter(approved=False)):
        url = f"{reverse('admin:deployments_savedanswer_changelist')}?state=suggested"
        yield Concern("warn", count, "Suggested corrections", "The Agent uses them once approved.", url)


def _count(rows: QuerySet[Any]) -> str:
    count = rows[: _COUNTED + 1].count()
    return f"{_COUNTED:,}+" if count > _COUNTED else f"{count:,}" if count else ""
