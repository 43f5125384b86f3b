"""The chat's pages. Each also serves its timeline alone, and takes what is written in it."""

import io
from typing import Any
from uuid import UUID

from django import forms
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import FileResponse, Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from astrabox.common import limits
from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import ChannelAttachment
from channels_app.adapters.console.files import attachment_of, unpack
from channels_app.console.watch import chats, inbox_views
from channels_app.console.watch.chats import Chat
from channels_app.console.watch.listing import RowId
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
from channels_app.console.watch.timeline import timeline_of, until_for
from channels_app.models import Delivery, Room
from deployments.actions import delete_configured
from deployments.admin.base import confirmation, posted
from deployments.admin.forms import ActionForm
from deployments.models import Agent
from inbox.models import Attachment, Conversation, Message


class PlaceForm(forms.Form):
    at = RowId()
    until = RowId()
    latest = forms.BooleanField(required=False)
    inbox = forms.ModelChoiceField(Agent.objects.all(), required=False)


class PostForm(forms.Form):
    text = forms.CharField(required=False)
    question = RowId()
    stop = RowId()
    action = forms.CharField(required=False, max_length=64, empty_value=None)
    quotes = forms.CharField(required=False, max_length=64, empty_value=None)
    numbers = forms.Field(required=False, widget=forms.MultipleHiddenInput)


class RoomForm(ActionForm, forms.Form):
    title = forms.CharField(max_length=200)
    agents = forms.ModelMultipleChoiceField(
        Agent.objects.select_related("team").order_by("name"),
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one Agent."},
    )

    def __init__(self, data: Any, *, room: Room | None, actor: User) -> None:
        super().__init__(data, initial={"title": room.title, "agents": room.agents.all()} if room else {})
        self.row, self.actor = room, actor

    def act(self) -> Room:
        return chats.save_room(self.row, **self.cleaned_data, actor=self.actor)


@needs(READ)
def first_chat(request: Request) -> HttpResponse:
    if agent := Agent.objects.order_by("archived", "created_at").first():
        return redirect("admin:console_chat_agent", agent.pk)
    return page(request, "no_agents", "Chat")


@needs(READ)
def direct_chat(request: Request, agent_id: UUID) -> HttpResponse:
    return _chat(request, Chat.direct(request.user, get_object_or_404(Agent, pk=agent_id)))


@needs(READ)
def room_chat(request: Request, room_id: UUID) -> HttpResponse:
    return _chat(request, Chat.group(get_object_or_404(Room, pk=room_id)))


def _chat(request: Request, chat: Chat) -> HttpResponse:
    if request.method == "POST":
        with reporting(request, "Sent."):
            _write(request, chat)
        return back(request, chat.url)
    shown = {
        **_stretch(request, chat.conversations()),
        "chat": chat,
        "may_write": request.user.has_perm(WRITE),
        "most_bytes": limits.FILE_BYTES,
    }
    if wants_fragment(request):
        return fragment(request, "timeline", **shown)
    inbox = _inbox(request, None if chat.room else chat.agents[0])
    teams = {agent.team_key for agent in chat.agents}
    return page(request, "chat", "Chat", **shown, **_directory(), inbox=inbox, teams=teams)


def _stretch(request: Request, conversations: list[Conversation], at: int | None = None) -> dict[str, Any]:
    place = cleaned(PlaceForm(request.GET))
    at = None if place["latest"] or place["until"] else place["at"] or at
    until = place["until"] or (until_for(conversations, at) if at else None)
    return {"timeline": timeline_of(conversations, until=until), "focus": at}


def _inbox(request: Request, agent: Agent | None) -> dict[str, Any] | None:
    """The sidebar of the Inbox that this chat was opened from, or else of `agent`."""
    agent = cleaned(PlaceForm(request.GET))["inbox"] or agent
    return (
        inbox_views.sidebar_context(request, agent)
        if agent and request.user.has_perm(inbox_views.VIEW)
        else None
    )


def _directory() -> dict[str, Any]:
    return {"agents": Agent.objects.order_by("archived", "name"), "rooms": Room.objects.order_by("title")}


def _write(request: Request, chat: Chat) -> None:
    if not request.user.has_perm(WRITE):
        raise PermissionDenied
    sent, files = cleaned(PostForm(request.POST)), _uploads(request)
    # Ticked choices go on a line of their own, above the typed words, as on any other platform.
    text = "\n\n".join(filter(None, [", ".join(sent["numbers"] or ()), sent["text"].replace("\r\n", "\n")]))
    if sent["stop"]:
        chats.stop(chat, request.user, sent["stop"])
    elif not (text or files or (sent["question"] and sent["action"])):
        raise APIError("EMPTY_MESSAGE", "There is nothing to send.")
    elif sent["question"]:
        asked = get_object_or_404(Delivery, pk=sent["question"], conversation__in=chat.conversations())
        chats.answer(chat, request.user, asked, action=sent["action"], text=text)
    else:
        chats.say(chat, request.user, text=text, files=files, quotes=sent["quotes"])


def _uploads(request: Request) -> list[ChannelAttachment]:
    files = request.FILES.getlist("files")
    if len(files) > limits.FILES_PER_MESSAGE:
        raise APIError("TOO_MANY_FILES", f"A message may carry at most {limits.FILES_PER_MESSAGE} files.")
    if sum(file.size or 0 for file in files) > limits.FILE_BYTES:
        raise APIError(
            "FILES_TOO_LARGE", f"A message's files may total {limits.FILE_BYTES // limits.MIB} MiB.", 413
        )
    return [attachment_of(file.name or "file", file.content_type or "", file.read()) for file in files]


@needs(READ)
def message_in_place(request: Request, message_id: int) -> HttpResponse:
    """Show a message in the user's own chat if it is there, or else in a transcript of its Conversation."""
    message = get_object_or_404(Message.objects.select_related("deployment__agent", "channel"), pk=message_id)
    if chat := chats.chat_of(message, request.user):
        query = request.GET.copy()
        query["at"] = str(message.pk)
        return redirect(f"{chat.url}?{query.urlencode()}")
    if message.conversation is None or chats.is_anothers_dm(message, request.user):
        return redirect("admin:inbox_message_change", message.pk)
    shown = _stretch(request, [message.conversation], at=message.pk)
    if wants_fragment(request):
        return fragment(request, "timeline", **shown)
    teams, shown["inbox"] = [message.deployment.agent.team_key], _inbox(request, None)
    return page(request, "transcript", "Conversation", **shown, **_directory(), source=message, teams=teams)


@needs(READ)
def download(request: Request, attachment_id: int) -> FileResponse:
    """Send a file as a download of no type, so that a sender's file never runs as one of our pages."""
    file = get_object_or_404(Attachment.objects.select_related("message__deployment"), pk=attachment_id)
    if not (file.message and file.message.tier) or chats.is_anothers_dm(file.message, request.user):
        raise Http404
    if file.file and file.file.storage.exists(file.file.name or ""):
        content: Any = file.file.open("rb")
    elif file.src and file.message.deployment.scene == chats.SCENE:
        content = io.BytesIO(unpack(file.src).data)
    else:
        raise Http404("The file is not stored here.")
    return FileResponse(
        content, as_attachment=True, filename=file.name, content_type="application/octet-stream"
    )


@needs(READ, WRITE)
def edit_room(request: Request, room_id: UUID | None = None) -> HttpResponse:
    room = get_object_or_404(Room.objects.prefetch_related("agents"), pk=room_id) if room_id else None
    form = RoomForm(posted(request), room=room, actor=request.user)
    if saved := form.submit():
        return redirect("admin:console_chat_room", saved.pk)
    return page(request, "room_form", "Edit room" if room else "New room", form=form, room=room)


@needs(READ, WRITE)
def delete_room(request: Request, room_id: UUID) -> HttpResponse:
    room = get_object_or_404(Room, pk=room_id)
    if request.method != "POST":
        return confirmation(
            request,
            f"Close “{room.title}”?",
            "It closes for everyone, and cannot be reopened. What was said there stays under Messages.",
            button="Close room",
            back_url=reverse("admin:console_chat_room", args=[room.pk]),
        )
    with reporting(request, "The room is closed. What was said there stays under Messages."):
        delete_configured(room, actor=request.user)
    return redirect("admin:console_chat")
