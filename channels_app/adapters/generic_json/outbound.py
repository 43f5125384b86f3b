"""Posts a reply to the Deployment's callback URL, signed."""

import base64
from collections.abc import Mapping
from typing import Any

import httpx2

from astrabox.common import http, webhooks
from astrabox.common.payloads import parse_json_object
from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import (
    Binding,
    ChannelDeliveryReceipt,
    ChannelInteraction,
    File,
    FileRefusedError,
    PermanentDeliveryError,
)


async def post(
    reply_context: Mapping[str, Any],
    text: str,
    binding: Binding,
    interaction: ChannelInteraction | None = None,
    file: File | None = None,
) -> ChannelDeliveryReceipt:
    url, key = binding["channel_config"].get("callback_url"), binding["delivery_key"]
    if not url:
        raise PermanentDeliveryError("The Deployment has no callback_url.")
    recipient = reply_context.get("recipient")
    payload = {
        "type": binding["delivery_kind"],
        "message_id": key,
        "conversation_id": recipient or binding["conversation_key"] or reply_context["conversation_id"],
        "reply_to": reply_context["reply_to"],
        "text": text,
        **({"citations": list(binding.get("citations", ()))} if binding["delivery_kind"] == "reply" else {}),
        **({"mentions": list(binding["mentions"])} if binding.get("mentions") else {}),
        **({"private": True} if recipient else {}),
        **({"question": _question(interaction)} if interaction else {}),
        **({"files": [_file(file)]} if file else {}),
    }
    options: dict[str, Any] = {"timeout": http.UPLOAD_TIMEOUT} if file else {}
    response = await webhooks.post_signed(url, payload, secret=binding["secret"], request_id=key, **options)
    if file and response.status_code == 413:
        raise FileRefusedError
    http.raise_for_status(response)
    return ChannelDeliveryReceipt([_own_id(response) or key])


def _file(file: File) -> dict[str, str]:
    return {"name": file.name, "media_type": file.media_type, "data": base64.b64encode(file.data).decode()}


def _question(interaction: ChannelInteraction) -> dict[str, Any]:
    shown = ("presentation", "title", "detail", "multi_select", "free_text", "position")
    return {
        "id": interaction.interaction_id,
        **{name: getattr(interaction, name) for name in shown},
        "choices": [vars(choice) for choice in interaction.choices],
    }


def _own_id(response: httpx2.Response) -> str | None:
    """The ID that the receiver gave the message, if it answered with one."""
    try:
        given = parse_json_object(response.content).get("message_id")
    except APIError:
        return None
    return str(given) if isinstance(given, str | int) else None
