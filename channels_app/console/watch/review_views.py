"""What waits for a person in the Bot Inbox: drafts to review, and open handovers."""

from dataclasses import dataclass

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.views.decorators.http import require_POST

from channels_app.actions import approve_draft, dismiss_delivery
from channels_app.console.watch.pages import READ, WRITE, Request, back, needs, reporting
from channels_app.console.watch.wording import promise
from channels_app.models import Delivery
from deployments.models import Agent
from inbox.actions import end_handover
from inbox.models import Handover

SHOWN = 20


@dataclass(frozen=True)
class ForPeople:
    """The oldest drafts and handovers. Newer ones move up as these are dealt with."""

    drafts: list[Delivery]
    handovers: list[Handover]
    has_more: bool


def for_people(request: Request, agent: Agent | None) -> ForPeople:
    """List what waits for a person, for one Agent or for all."""
    if not request.user.has_perm(READ):
        return ForPeople([], [], has_more=False)
    drafts: QuerySet[Delivery] = Delivery.objects.drafts().select_related(
        "deployment", "conversation__channel", "turn__message__event"
    )
    handovers: QuerySet[Handover] = Handover.objects.open().select_related(
        "conversation__channel", "conversation__deployment", "message__event"
    )
    if agent:
        drafts = drafts.filter(deployment__agent=agent)
        handovers = handovers.filter(conversation__deployment__agent=agent)
    oldest = list(drafts.order_by("stale_at")[: SHOWN + 1])
    longest = list(handovers.order_by("ends_at")[: SHOWN + 1])
    return ForPeople(oldest[:SHOWN], longest[:SHOWN], has_more=max(len(oldest), len(longest)) > SHOWN)


@needs(WRITE)
@require_POST
def approve(request: Request, delivery_id: int) -> HttpResponse:
    draft = get_object_or_404(Delivery, pk=delivery_id)
    unsent = "Approved. Its question came with no way to reply, so it is only in the API."
    with reporting(
        request, unsent if draft.is_only_for_api else promise("It will be sent", draft.deployment)
    ):
        approve_draft(draft, actor=request.user, text=request.POST.get("text"))
    return _to_inbox(request)


@needs("channels_app.resend_delivery")
@require_POST
def dismiss(request: Request, delivery_id: int) -> HttpResponse:
    delivery = get_object_or_404(Delivery, pk=delivery_id)
    with reporting(request, "Dismissed."):
        dismiss_delivery(delivery, actor=request.user)
    return _to_inbox(request)


@needs(WRITE)
@require_POST
def resume(request: Request, handover_id: int) -> HttpResponse:
    handover = get_object_or_404(Handover, pk=handover_id)
    with reporting(request, "The Agent answers there again."):
        end_handover(handover, actor=request.user)
    return _to_inbox(request)


def _to_inbox(request: Request) -> HttpResponse:
    return back(request, reverse("admin:inbox_admission_changelist"))
