"""The pages of gaps, saved answers and memories, and the thumbs in the chat. See docs/learning.md."""

import csv
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.db.models import Q
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from astrabox.common import limits
from astrabox.common.utils.errors import APIError
from astrabox.db.text_search import containing
from astrabox.seams.channel import ChannelInbound, ChannelReaction
from channels_app.console.watch import chats
from channels_app.console.watch.listing import Choice, ListForm, given, newest
from channels_app.console.watch.pages import READ, WRITE, Request, back, cleaned, needs, page, reporting
from channels_app.ingress.receive import ingest
from channels_app.models import Delivery
from deployments.admin.base import confirmation, posted
from deployments.admin.fields import TextField
from deployments.admin.forms import ActionForm
from deployments.models import Agent, SavedAnswer
from inbox.feedback import actions, corrections, gaps
from inbox.models import Channel, Memory, Message

_ADD = "deployments.add_savedanswer"
_CHANGE = "deployments.change_savedanswer"
_ANSWERS = "admin:deployments_savedanswer_changelist"
_MEMORIES = "admin:inbox_memory_changelist"
_AGENTS = Agent.objects.order_by("archived", "name")


class AgentFilter(ListForm):
    agent = forms.ModelChoiceField(_AGENTS, required=False, label="Agent", empty_label="Every Agent")


class AnswerFilters(AgentFilter):
    q = forms.CharField(
        label="Search",
        required=False,
        max_length=512,
        widget=forms.SearchInput(attrs={"placeholder": "Search questions and answers"}),
    )
    state = Choice("Every state", [("approved", "Approved"), ("suggested", "Suggested")])
    field_order = ["q"]


class AnswerForm(ActionForm, forms.Form):
    agent = forms.ModelChoiceField(_AGENTS, empty_label=None)
    question = TextField(
        widget=forms.Textarea({"rows": 2}), help_text="The search also finds it in other words."
    )
    answer = TextField(widget=forms.Textarea({"rows": 6}), help_text="Markdown.")
    dm_only = forms.BooleanField(label="Use it only in the DM that it came from", required=False)
    approved = forms.BooleanField(label="Approved, so that the Agent uses it", required=False)

    def __init__(self, data: Any, *, saved: SavedAnswer, actor: User) -> None:
        initial = {name: getattr(saved, name) for name in ("question", "answer", "approved")}
        super().__init__(data, initial={**initial, "dm_only": True})
        self.saved, self.actor, self.row = saved, actor, saved if saved.pk else None
        shown = {"agent": not saved.agent_id, "dm_only": saved.dm_channel, "approved": saved.pk}
        self.fields = {name: field for name, field in self.fields.items() if shown.get(name, True)}

    def act(self) -> SavedAnswer:
        changes = dict(self.cleaned_data)
        if not changes.pop("dm_only", True):
            changes["dm_channel"] = None
        return actions.save_answer(self.saved, changes, actor=self.actor)


class VoteForm(forms.Form):
    emoji = forms.CharField()
    removed = forms.BooleanField(required=False)


@needs(READ)
def gap_list(request: Request) -> HttpResponse:
    form = AgentFilter(request.GET)
    found = _gaps(form)
    return page(request, "lists/gaps", "Gaps", form=form, listing={"rows": found}, days=gaps.DAYS)


@needs(READ)
def export_gaps(request: Request) -> HttpResponse:
    response = HttpResponse(content_type="text/csv; charset=utf-8")
    response["Content-Disposition"] = 'attachment; filename="gaps.csv"'
    response.write("\ufeff")  # Without it, Excel reads the file in the machine's own code page.
    writer = csv.writer(response, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["question", "count", "suggested_answer", "last_asked_at", "agent"])
    for gap in _gaps(AgentFilter(request.GET)):
        texts = (gap.question, gap.suggested_answer or "", gap.asked.deployment.agent.name)
        question, suggested, agent = map(_as_text, texts)
        writer.writerow([question, gap.count, suggested, gap.last_asked_at.isoformat("T", "seconds"), agent])
    return response


def _gaps(form: AgentFilter) -> list[gaps.Gap]:
    chosen = cleaned(form)["agent"]
    agents = [chosen] if chosen else Agent.objects.filter(archived=False)
    found = (gap for agent in agents for gap in gaps.gaps_of(agent))
    return sorted(found, key=lambda gap: (gap.count, gap.last_asked_at), reverse=True)


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20")) else cell


@needs(READ, _ADD)
@require_POST
def accept(request: Request, message_id: int, line_id: int) -> HttpResponse:
    """Save what a person said in the chat as the answer to a question."""
    asked = get_object_or_404(Message, pk=message_id)
    line = get_object_or_404(Message, pk=line_id, deployment__agent=asked.deployment.agent_id)
    draft = corrections.draft_for(asked, line.text, said_in=line)
    same = draft.agent.answers.filter(
        question_event=asked.event_id, answer_event=line.event_id, approved=True
    )
    with reporting(request, "Saved. The Agent answers that question this way from now on."):
        if same.exists():  # The button is still there in another tab, or after Back.
            raise APIError("ALREADY_SAVED", "That answer has already been saved. See Saved answers.", 409)
        actions.save_answer(draft, {}, actor=request.user)
    return back(request, reverse("admin:console_gaps"))


@needs(READ, _ADD)
def correct(request: Request, message_id: int) -> HttpResponse:
    asked = get_object_or_404(Message, pk=message_id)
    return _edit(request, corrections.draft_for(asked, ""), "Write the answer", "admin:console_gaps", asked)


@needs("deployments.view_savedanswer")
def answer_list(request: Request) -> HttpResponse:
    form = AnswerFilters(request.GET)
    chosen = cleaned(form)
    matching = given(agent=chosen["agent"])
    if chosen["state"]:
        matching &= Q(approved=chosen["state"] == "approved")
    if words := chosen["q"]:
        matching &= containing("question", words) | containing("answer", words)
    listing = newest(SavedAnswer.objects.filter(matching).select_related("agent"), before=chosen["before"])
    return page(request, "lists/answers", "Saved answers", form=form, listing=listing)


@needs(_ADD)
def add_answer(request: Request) -> HttpResponse:
    return _edit(request, SavedAnswer(), "New saved answer", _ANSWERS)


@needs(_CHANGE)
def edit_answer(request: Request, answer_id: int) -> HttpResponse:
    return _edit(request, get_object_or_404(SavedAnswer, pk=answer_id), "Edit saved answer", _ANSWERS)


def _edit(
    request: Request, saved: SavedAnswer, title: str, back_to: str, asked: Message | None = None
) -> HttpResponse:
    form = AnswerForm(posted(request), saved=saved, actor=request.user)
    if form.submit():
        messages.success(request, "Saved.")
        return redirect(back_to)
    return page(request, "answer_form", title, form=form, asked=asked, back_url=reverse(back_to))


@needs(_CHANGE)
@require_POST
def approve_answer(request: Request, answer_id: int) -> HttpResponse:
    saved = get_object_or_404(SavedAnswer, pk=answer_id)
    with reporting(request, "Approved. The Agent uses it from now on."):
        actions.save_answer(saved, {"approved": True}, actor=request.user)
    return back(request, reverse(_ANSWERS))


@needs("deployments.delete_savedanswer")
def delete_answer(request: Request, answer_id: int) -> HttpResponse:
    saved = get_object_or_404(SavedAnswer, pk=answer_id)
    if request.method != "POST":
        return _confirm(request, "Delete this saved answer?", saved.answer, _ANSWERS)
    with reporting(request, "Deleted."):
        actions.delete_answer(saved, actor=request.user)
    return redirect(_ANSWERS)


@needs("inbox.view_memory")
def memory_list(request: Request) -> HttpResponse:
    form = AgentFilter(request.GET)
    chosen = cleaned(form)
    rows = Memory.objects.filter(given(agent=chosen["agent"])).select_related("agent", "channel", "event")
    listing = newest(rows, before=chosen["before"])
    return page(request, "lists/memories", "Memory", form=form, listing=listing, limits=limits)


@needs("inbox.delete_memory")
def delete_memory(request: Request, memory_id: int) -> HttpResponse:
    kept = get_object_or_404(Memory, pk=memory_id)
    if request.method != "POST":
        return _confirm(request, "Forget this fact?", kept.text, _MEMORIES)
    with reporting(request, "Forgotten."):
        actions.delete_memory(kept, actor=request.user)
    return redirect(_MEMORIES)


def _confirm(request: Request, question: str, text: str, back_to: str) -> HttpResponse:
    consequence = f"“{text}” will no longer reach the Agent. This cannot be undone."
    return confirmation(request, question, consequence, button="Delete it", back_url=reverse(back_to))


@needs(READ, WRITE)
@require_POST
def vote(request: Request, delivery_id: int) -> HttpResponse:
    """React to a reply in one of the user's own chats, as a platform would."""
    reply = get_object_or_404(
        Delivery, pk=delivery_id, deployment__scene=chats.SCENE, conversation__isnull=False
    )
    voter, channel = chats.participant_of(request.user), reply.conversation and reply.conversation.channel
    if channel and channel.kind == Channel.Kind.DM and channel.key != voter:
        raise Http404
    with reporting(request, "Your vote is saved."):
        reaction = ChannelReaction(str(reply.key), **cleaned(VoteForm(request.POST)))
        if why_not := ingest(reply.deployment, ChannelInbound(participant=voter, reaction=reaction)).reason:
            raise APIError("NOT_COUNTED", f"That vote does not count. {why_not}", 409)
    return back(request, reverse("admin:console_chat"))
