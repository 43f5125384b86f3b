"""A message's page, and its buttons."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.views.decorators.http import require_POST

from astrabox.common.utils.errors import APIError
from channels_app.console.watch.chats import is_anothers_dm
from channels_app.console.watch.inbox_views import with_sources
from channels_app.console.watch.pages import (
    READ,
    WRITE,
    Request,
    back,
    cleaned,
    fragment,
    needs,
    page,
    reporting,
    wants_fragment,
)
from channels_app.console.watch.quotes import quotes_of
from channels_app.console.watch.story import story_of
from channels_app.queries import cost_of, with_shown_outcome, with_story
from inbox.actions import mark_message
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Admission, InboxState, Message
from inbox.models.admissions import IN_STATE
from judges.actions import answer_now, why_not_runnable


class MarkForm(forms.Form):
    should_answer = forms.NullBooleanField(widget=forms.TextInput)


@needs(READ)
def story(request: Request, message_id: int) -> HttpResponse:
    related = Message.objects.select_related("deployment__agent", "channel", "admission")
    message = get_object_or_404(with_shown_outcome(with_story(related)), pk=message_id)
    shown = {
        "message": message,
        "files": message.attachments.defer("src", "text").order_by("id") if message.tier else (),
        "quotes": quotes_of(message),
        "cost": cost_of(message),
        "chapters": story_of(message),
        "broken": with_sources(
            Admission.objects.filter(IN_STATE[InboxState.NEEDS_REPAIR], message=message)
        ).first(),
        "engaged": _engaged(message),
        "not_runnable": why_not_runnable(message, force=True),
        "has_run": why_not_runnable(message) is not None,
        "private": is_anothers_dm(message, request.user),
    }
    if wants_fragment(request):
        return fragment(request, "story", **shown)
    return page(request, "message", str(message), **shown, teams=[message.deployment.agent.team_key])


def _engaged(message: Message) -> bool | None:
    """Whether the decision was to answer. None while there is no such decision to mark."""
    if message.decided_at is None or not message.tier:
        return None
    if message.reason_code in (Reason.COMMAND, Reason.QUESTION_ANSWERED):
        return None
    return message.terms_data is not None and message.outcome != Outcome.CONTEXT


@needs(WRITE)
@require_POST
def answer(request: Request, message_id: int) -> HttpResponse:
    message = get_object_or_404(Message, pk=message_id)
    when = "" if message.deployment.enabled else ", and will once the Deployment is enabled"
    with reporting(request, f"The Agent has been asked to answer it{when}."):
        if obstacle := answer_now(message, actor=request.user, force="force" in request.POST):
            raise APIError("NOT_RUNNABLE", f"It will still not be answered. {obstacle}", 409)
    return back(request, reverse("admin:inbox_message_change", args=[message.pk]))


@needs("inbox.mark_message")
@require_POST
def mark(request: Request, message_id: int) -> HttpResponse:
    message = get_object_or_404(Message, pk=message_id)
    with reporting(request, "Saved. Backtests score against the marks."):
        mark_message(message, **cleaned(MarkForm(request.POST)), actor=request.user)
    return back(request, reverse("admin:inbox_message_change", args=[message.pk]))
