"""The Bot Inbox beside an Agent's DM, and repairing its items."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import Exists, OuterRef, Prefetch, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.views.decorators.http import require_POST

from channels_app.console.watch.pages import Request, back, cleaned, fragment, needs, reporting
from channels_app.console.watch.review_views import for_people
from channels_app.console.watch.wording import promise
from channels_app.queries import NOT_DELIVERED, not_delivered
from deployments.models import Agent
from inbox import actions, queries
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Admission, InboxState, ToolCall
from inbox.queries import InboxItem

VIEW = "inbox.view_admission"
PAGE = 20


class InboxForm(forms.Form):
    state = forms.ChoiceField(choices=InboxState.choices, required=False)
    cursor = forms.CharField(required=False)


@dataclass(frozen=True)
class Tab:
    state: InboxState
    count: int

    @property
    def shown(self) -> str:
        return f"{self.count - 1}+" if self.count >= queries.COUNT_CAP else str(self.count)


@dataclass(frozen=True)
class Line:
    item: InboxItem
    admission: Admission

    @property
    def summary(self) -> str:
        return self.item.summary or ("(files only)" if self.admission.event.has_files else "(no text)")

    @property
    def shown_state(self) -> str:
        """Its state, or else what still keeps its reply from the chat."""
        message = self.admission.message
        if message and message.reason_code == Reason.AWAITING_REVIEW:
            return Reason.AWAITING_REVIEW
        answered = message and message.outcome == Outcome.ANSWERED and self.item.state == InboxState.HANDLED
        return NOT_DELIVERED if answered and vars(self.admission)["is_stuck"] else self.item.state

    @property
    def url(self) -> str | None:
        if self.item.assignment_id:
            return reverse("admin:inbox_assignment_change", args=[self.item.assignment_id])
        if self.item.message_id:
            return reverse("admin:console_chat_message", args=[self.item.message_id])
        return None


def with_sources(admissions: QuerySet[Admission]) -> QuerySet[Admission]:
    """Loads what a `Line` shows, in a fixed number of queries."""
    started = ToolCall.objects.exclude(state=ToolCall.State.REFUSED).only("turn", "name", "state")
    admissions = admissions.annotate(is_stuck=Exists(not_delivered().filter(turn=OuterRef("turn"))))
    return admissions.select_related(
        "agent", "event__placement", "event__assignment", "message__channel", "message__deployment", "turn"
    ).prefetch_related(Prefetch("turn__tool_calls", started.order_by("id"), to_attr="tools_started"))


def sidebar_context(request: Request, agent: Agent) -> dict[str, Any]:
    asked = cleaned(InboxForm(request.GET))
    state = InboxState(asked["state"]) if asked["state"] else None
    found = queries.inbox_page(agent, state=state, cursor=asked["cursor"], limit=PAGE)
    return {
        "agent": agent,
        "state": state or "",
        "tabs": [Tab(*counted) for counted in queries.inbox_counts(agent).items()],
        "lines": _lines(found.items),
        "for_people": None if state or asked["cursor"] else for_people(request, agent),
        "cursor": asked["cursor"],
        "next_cursor": found.next_cursor,
    }


def _lines(items: Sequence[InboxItem]) -> list[Line]:
    rows = with_sources(Admission.objects.all()).in_bulk([item.id for item in items])
    return [Line(item, rows[item.id]) for item in items if item.id in rows]


@needs(VIEW)
def sidebar(request: Request, agent_id: UUID) -> HttpResponse:
    return fragment(request, "inbox", inbox=sidebar_context(request, get_object_or_404(Agent, pk=agent_id)))


@needs("inbox.repair_admission")
@require_POST
def repair(request: Request, admission_id: int, verb: str) -> HttpResponse:
    admission = get_object_or_404(Admission, pk=admission_id, listed=True)
    retry = verb == "retry"
    deployment = admission.turn.session.deployment if admission.turn else None
    with reporting(request, promise("It will run again", deployment) if retry else "Dismissed."):
        (actions.retry_admission if retry else actions.dismiss_admission)(admission, actor=request.user)
    return back(request, reverse("admin:inbox_admission_changelist"))
