"""The read-only histories: Messages, Deliveries, Admissions, Sessions and Assignments."""

from typing import Any

from django import forms
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.views.decorators.http import require_POST

from channels_app.actions import resend_delivery
from channels_app.console.watch.inbox_views import VIEW, Line, with_sources
from channels_app.console.watch.listing import Choice, ListForm, Listing, given, newest
from channels_app.console.watch.pages import (
    READ,
    Request,
    back,
    fragment,
    needs,
    page,
    reporting,
    wants_fragment,
)
from channels_app.console.watch.review_views import for_people
from channels_app.console.watch.searching import matching_words
from channels_app.console.watch.story import RUN_DETAIL
from channels_app.console.watch.wording import OUTCOMES, on_screen, promise
from channels_app.models import Delivery
from channels_app.queries import with_shown_outcome
from deployments.models import Agent, Deployment
from inbox.messages.reasons import Reason
from inbox.models import Admission, Assignment, InboxState, Message, Session, Turn
from inbox.models.admissions import IN_STATE
from inbox.queries import item_of

_RECENT = 20


def _deployments() -> forms.Field:
    return forms.ModelChoiceField(
        Deployment.objects.only("name").order_by("name"),
        required=False,
        label="Deployment",
        empty_label="Every Deployment",
    )


def _agents() -> forms.Field:
    return forms.ModelChoiceField(
        Agent.objects.only("name").order_by("name"), required=False, label="Agent", empty_label="Every Agent"
    )


class MessageFilters(ListForm):
    q = forms.CharField(
        label="Search",
        required=False,
        max_length=512,
        widget=forms.SearchInput(attrs={"placeholder": "Search text, sender or any ID"}),
    )
    deployment = _deployments()
    outcome__exact = Choice("Every outcome", [(code, on_screen(code)) for code in OUTCOMES])
    reason_code__exact = Choice("Every reason", sorted((r.value, r.replace("_", " ")) for r in Reason))


class DeliveryFilters(ListForm):
    deployment = _deployments()
    state__exact = Choice("Every state", Delivery.State.choices)


class AdmissionFilters(ListForm):
    agent = _agents()
    state = Choice("Every state", InboxState.choices)


class SessionFilters(ListForm):
    deployment = _deployments()


class AssignmentFilters(ListForm):
    agent = _agents()
    state__exact = Choice("Every state", Assignment.State.choices)


def _list(
    request: Request, title: str, form: ListForm, found: Listing[Any] | None, **more: Any
) -> HttpResponse:
    """Render a list page. When `found` is None, the form's errors say why."""
    return page(request, f"lists/{title.lower()}", title, form=form, listing=found, **more)


@needs(READ)
def messages(request: Request) -> HttpResponse:
    form = MessageFilters(request.GET)
    return _list(request, "Messages", form, _messages(**form.cleaned_data) if form.is_valid() else None)


def _messages(
    before: int | None, q: str, deployment: Deployment | None, outcome__exact: str, reason_code__exact: str
) -> Listing[Message]:
    rows = with_shown_outcome(Message.objects.filter(given(deployment=deployment)))
    matching = given(shown_outcome=outcome__exact, reason_code=reason_code__exact) & matching_words(q)
    return newest(rows.select_related("event", "channel", "deployment"), before=before, matching=matching)


@needs("channels_app.view_delivery")
def deliveries(request: Request) -> HttpResponse:
    form = DeliveryFilters(request.GET)
    return _list(request, "Deliveries", form, _deliveries(**form.cleaned_data) if form.is_valid() else None)


def _deliveries(before: int | None, deployment: Deployment | None, state__exact: str) -> Listing[Delivery]:
    rows = Delivery.objects.select_related("deployment", "conversation__channel", "turn")
    if state__exact and state__exact != Delivery.State.DELIVERED:
        undelivered = rows.filter(state=state__exact, delivered_at=None)
        return newest(undelivered, before=before, matching=given(deployment=deployment))
    return newest(rows, before=before, matching=given(deployment=deployment, state=state__exact))


@needs("channels_app.resend_delivery")
@require_POST
def resend(request: Request, delivery_id: int) -> HttpResponse:
    delivery = get_object_or_404(Delivery, pk=delivery_id)
    with reporting(request, promise("It will be sent again", delivery.deployment)):
        resend_delivery(delivery, actor=request.user, force="force" in request.POST)
    return back(request, reverse("admin:channels_app_delivery_changelist"))


@needs(VIEW)
def admissions(request: Request) -> HttpResponse:
    form = AdmissionFilters(request.GET)
    found = _admissions(**form.cleaned_data) if form.is_valid() else None
    lines = [Line(item_of(row), row) for row in found.rows] if found else []
    waiting = for_people(request, form.cleaned_data["agent"]) if found else None
    return _list(request, "Inbox", form, found, lines=lines, for_people=waiting)


def _admissions(before: int | None, agent: Agent | None, state: str) -> Listing[Admission]:
    rows = with_sources(Admission.objects.filter(listed=True))
    if state in (InboxState.NEEDS_REPAIR, InboxState.PROCESSING):
        # Few rows are in these states, and each has an index that begins with the Agent.
        agents = [agent] if agent else Agent.objects.all()
        return newest(rows.filter(IN_STATE[InboxState(state)], agent__in=agents), before=before)
    in_state = IN_STATE[InboxState(state)] if state else Q()
    return newest(rows, before=before, matching=in_state & given(agent=agent))


@needs("inbox.view_session")
def sessions(request: Request) -> HttpResponse:
    form = SessionFilters(request.GET)
    return _list(request, "Sessions", form, _sessions(**form.cleaned_data) if form.is_valid() else None)


def _sessions(before: int | None, deployment: Deployment | None) -> Listing[Session]:
    rows = Session.objects.select_related("deployment__agent", "channel", "conversation", "account")
    return newest(rows, before=before, matching=given(deployment=deployment))


@needs("inbox.view_session")
def session(request: Request, session_id: int) -> HttpResponse:
    found = get_object_or_404(Session, pk=session_id)
    return page(request, "session", str(found), session=found, turns=_recent_turns(found))


@needs("inbox.view_assignment")
def assignments(request: Request) -> HttpResponse:
    form = AssignmentFilters(request.GET)
    return _list(request, "Assignments", form, _assignments(**form.cleaned_data) if form.is_valid() else None)


def _assignments(before: int | None, agent: Agent | None, state__exact: str) -> Listing[Assignment]:
    rows = Assignment.objects.select_related("agent", "parent__channel")
    return newest(rows, before=before, matching=given(agent=agent, state=state__exact))


@needs("inbox.view_assignment")
def assignment(request: Request, assignment_id: int) -> HttpResponse:
    found = get_object_or_404(Assignment, pk=assignment_id)
    shown = {"reports": found.reports.order_by("-id")[:_RECENT], "turns": _recent_turns(found.session)}
    if wants_fragment(request):
        return fragment(request, "assignment_story", assignment=found, **shown)
    return page(request, "assignment", "Assignment", assignment=found, **shown, teams=[found.agent.team_key])


def _recent_turns(of: Session) -> list[Turn]:
    return list(of.turns.prefetch_related(*RUN_DETAIL).order_by("-id")[:_RECENT])
