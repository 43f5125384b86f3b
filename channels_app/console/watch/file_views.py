"""Downloading a file that the Agent returned."""

from django.http import FileResponse, Http404
from django.shortcuts import get_object_or_404

from channels_app.console.watch import chats
from channels_app.console.watch.pages import READ, Request, needs
from inbox.models import ReplyFile


@needs(READ)
def reply_file(request: Request, file_id: int) -> FileResponse:
    """Send it as a download of no type, so that it never runs as one of our pages."""
    stored = get_object_or_404(ReplyFile, pk=file_id)
    session = stored.turn.session
    chat = session.channel.key if session.channel and session.deployment.scene == chats.SCENE else ""
    if chat.startswith("user:") and chat != chats.participant_of(request.user):
        raise Http404
    if not (stored.file.name and stored.file.storage.exists(stored.file.name)):
        raise Http404("The file is no longer stored.")
    return FileResponse(
        stored.file.open("rb"),
        as_attachment=True,
        filename=stored.name,
        content_type="application/octet-stream",
    )
