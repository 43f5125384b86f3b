"""Checks and decodes the requests that Slack sends for events and button presses."""

import hashlib
import hmac
import re
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

from astrabox.common.payloads import parse_json_object, storable
from astrabox.common.utils.errors import APIError

_TOLERANCE_SECONDS = 300


def verify(headers: Mapping[str, str], raw_body: bytes, signing_secret: str | None) -> None:
    timestamp = headers.get("x-slack-request-timestamp", "")
    if not signing_secret or not re.fullmatch(r"[0-9]{1,12}", timestamp):
        raise _refusal("The request is not signed by Slack.")
    digest = hmac.new(signing_secret.encode(), b"v0:%s:%s" % (timestamp.encode(), raw_body), hashlib.sha256)
    signature = headers.get("x-slack-signature", "")
    if not (signature.isascii() and hmac.compare_digest(signature, f"v0={digest.hexdigest()}")):
        raise _refusal("The signature does not match the Deployment's signing secret.")
    if abs(time.time() - int(timestamp)) > _TOLERANCE_SECONDS:
        raise _refusal("The request's timestamp is more than five minutes off.")


def decode(headers: Mapping[str, str], raw_body: bytes) -> dict[str, Any]:
    """Parse a request's body: JSON for an event, or a form with JSON in `payload` for a press."""
    if not headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
        return parse_json_object(raw_body)
    form = dict(parse_qsl(raw_body.decode(errors="replace")))
    return parse_json_object(form["payload"]) if "payload" in form else storable(form)


def _refusal(message: str) -> APIError:
    return APIError("INVALID_SIGNATURE", message, 401)
