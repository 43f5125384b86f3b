"""Requests signed as Standard Webhooks (https://www.standardwebhooks.com)."""

import hmac
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import httpx2
from standardwebhooks import Webhook, WebhookVerificationError

from astrabox.common import http
from astrabox.common.utils.errors import APIError


def check_secret(secret: str) -> None:
    try:
        Webhook(secret)
    except Exception:
        raise ValueError(
            "The secret must be whsec_ followed by base64. Leave it out to have one made."
        ) from None


def verify_signature(headers: Mapping[str, str], raw_body: bytes, secret: str) -> None:
    """Raise a 401 unless the request was recently signed with `secret`."""
    try:
        Webhook(secret).verify(raw_body, dict(headers), json_parse=False)
    except (WebhookVerificationError, ValueError) as error:
        code = "STALE_TIMESTAMP" if "timestamp too" in str(error) else "INVALID_SIGNATURE"
        raise APIError(code, f"The signature was not accepted: {error}.", 401) from None


def has_bearer_token(headers: Mapping[str, str], secret: str) -> bool:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode(), secret.encode())


async def post_signed(
    url: str,
    payload: Mapping[str, Any],
    *,
    secret: str,
    request_id: str,
    headers: Mapping[str, str] | None = None,
    **options: Any,
) -> httpx2.Response:
    """Post `payload` as signed JSON.

    `request_id` is the receiver's idempotency key, so keep it the same on every attempt.
    """
    body, now = json.dumps(payload).encode(), datetime.now(UTC)
    headers = {
        **(headers or {}),
        "content-type": "application/json",
        "webhook-id": request_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(request_id, now, body),
    }
    return await http.request("POST", url, content=body, headers=headers, **options)
