"""Posts a reply to the Deployment's callback URL, signed."""

from collections.abc import Mapping
from typing import Any

import httpx2

from astrabox.common import http, webhooks
from astrabox.common.payloads import parse_json_object
from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import Binding, ChannelDeliveryReceipt, ChannelInteraction, PermanentDeliveryError


async def post(
    reply_context: Mapping[str, Any], text: str, binding: Binding, interaction: ChannelInteraction | None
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
    }
    response = await webhooks.post_signed(url, payload, secret=binding["secret"], request_id=key)
    http.raise_for_status(response)
    return ChannelDeliveryReceipt([_own_id(response) or key])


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
