"""Transcribing voice and video messages, and posting each transcript once."""

import asyncio
import io
import logging
import mimetypes
from functools import lru_cache
from typing import Any

from django.conf import settings
from django.db.models import QuerySet

from astrabox.common import http
from astrabox.common.payloads import storable
from astrabox.common.redaction import ExplainedError, describe_error
from astrabox.seams.agent_runtime import ModelSettings
from astrabox.work.leases import Leased, LeaseLost, after
from deployments import cache
from deployments.model_choice import transcription_model
from deployments.models import Deployment
from inbox.agent import downloads, files
from inbox.locks import team_lock
from inbox.models import Attachment, Message, SourceEvent, Stage
from inbox.turns import output

logger = logging.getLogger(__name__)

SPOKEN = ("audio", "video")

_MOST_ATTEMPTS = 3
_RETRY_SECONDS = 10


def configured() -> bool:
    return bool(settings.TRANSCRIBE_MODEL_NAME or settings.TRANSCRIBE_LOCAL_MODEL)


def post_transcript(message_id: int) -> None:
    """Transcribe a message that started no Turn, for a policy that asked for `auto_post`."""
    message = Message.objects.filter(pk=message_id, stage=Stage.TRANSCRIPT).first()
    deployment = cache.current().deployment(message.deployment_id) if message else None
    if message is None or deployment is None or not deployment.enabled or not message.is_due:
        return
    with team_lock(deployment.agent):
        message.claim()
    if message.attempts <= _MOST_ATTEMPTS:
        downloads.fetch_all(deployment, message, lease=message)
        transcribe_and_post(deployment, message, lease=message)
    failed = _untranscribed(message).exclude(error="").exists()
    with team_lock(deployment.agent):
        if failed and message.attempts < _MOST_ATTEMPTS:
            message.release(after(_RETRY_SECONDS))
        else:
            message.release(stage="")


def transcribe_and_post(deployment: Deployment, message: Message, *, lease: Leased) -> None:
    """Transcribe the message's recordings.

    Of all the teammates that hear it, only the first posts the text.
    """
    recordings = _untranscribed(message)
    unheard = list(recordings.order_by("id")) if configured() else []
    if not unheard:
        return
    event = SourceEvent.objects.filter(pk=message.event_id or 0, wiped_at=None)
    known = event.values_list("transcript", flat=True).first()
    transcript = known or "\n".join(filter(None, (_transcribe(recording, lease) for recording in unheard)))
    if not transcript:
        return
    with team_lock(deployment.agent):
        recordings.filter(pk=unheard[0].pk).update(text=transcript, error="")
        recordings.update(text="")
        if event.filter(transcript_posted=False).update(transcript=transcript, transcript_posted=True):
            quoted = "\n".join(f"> {line}" for line in f"🎤 {transcript}".splitlines())
            output.post_notice(deployment, message, quoted, kind="transcript")


def _untranscribed(message: Message) -> QuerySet[Attachment]:
    return message.attachments.filter(media__in=SPOKEN, state=Attachment.State.FETCHED, text=None)


def _transcribe(recording: Attachment, lease: Leased) -> str:
    try:
        data = files.read(recording)
        hearing = (
            _remote(transcription_model(cache.current()), recording, data)
            if settings.TRANSCRIBE_MODEL_NAME
            else asyncio.to_thread(_local, data)
        )
        return storable(lease.wait_for(hearing, timeout=settings.MODEL_TIMEOUT_SECONDS)).strip()
    except LeaseLost:
        raise
    except Exception as error:
        problem = f"{files.NOT_TRANSCRIBED} {describe_error(error)}"
        logger.warning("A recording was not transcribed: %s", problem)
        Attachment.objects.filter(pk=recording.pk).update(error=problem)
        return ""


async def _remote(model: ModelSettings | None, recording: Attachment, data: bytes) -> str:
    if model is None:
        raise ExplainedError(
            "The default model's server does not transcribe. Set ASTRABOX_TRANSCRIBE_BASE_URL."
        )
    # The server tells formats apart by the file's extension.
    extension = (
        ".ogg" if recording.media_type == "audio/ogg" else mimetypes.guess_extension(recording.media_type)
    )
    name = f"recording{extension}" if extension else recording.name
    response = await http.request(
        "POST",
        f"{model.base_url.rstrip('/')}/audio/transcriptions",
        headers={"authorization": f"Bearer {model.api_key}"} if model.api_key else {},
        data={"model": model.name},
        files={"file": (name, data)},
        timeout=settings.MODEL_TIMEOUT_SECONDS,
    )
    http.raise_for_status(response)
    return str(response.json()["text"])


def _local(data: bytes) -> str:
    segments, _ = _whisper(settings.TRANSCRIBE_LOCAL_MODEL).transcribe(io.BytesIO(data))
    return "".join(segment.text for segment in segments)


@lru_cache
def _whisper(name: str) -> Any:
    from faster_whisper import WhisperModel

    return WhisperModel(name, device="cpu", compute_type="int8")
