"""Requests signed as Standard Webhooks (https://www.standardwebhooks.com)."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import httpx2
from standardwebhooks import Webhook

from astrabox.common import http


def check_secret(secret: str) -> None:
    try:
        Webhook(secret)
    except Exception:
        raise ValueError(
            "The secret must be whsec_ followed by base64. Leave it out to have one made."
        ) from None


async def post_signed(
    url: str, payload: Mapping[str, Any], *, secret: str, request_id: str, **options: Any
) -> httpx2.Response:
    """Post `payload` as signed JSON.

    `request_id` is the receiver's idempotency key, so keep it the same on every attempt.
    """
    body, now = json.dumps(payload).encode(), datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": request_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(request_id, now, body),
    }
    return await http.request("POST", url, content=body, headers=headers, **options)
