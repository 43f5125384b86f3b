"""Checks and decodes the requests that Telegram sends to a webhook."""

import hmac
from collections.abc import Mapping
from typing import Any

from astrabox.common.payloads import parse_json_object
from astrabox.common.utils.errors import APIError


def verify(headers: Mapping[str, str], secret: str | None) -> None:
    token = headers.get("x-telegram-bot-api-secret-token", "")
    if not secret or not hmac.compare_digest(token.encode(errors="replace"), secret.encode()):
        raise APIError("TELEGRAM_BAD_SECRET", "X-Telegram-Bot-Api-Secret-Token is missing or wrong.", 401)


def decode(raw_body: bytes) -> dict[str, Any]:
    update = parse_json_object(raw_body)
    if not isinstance(update.get("update_id"), int):
        raise APIError("TELEGRAM_BAD_UPDATE", "The body is not a Telegram update: it has no update_id.")
    return update
