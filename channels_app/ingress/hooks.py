"""Verifying a request to an event hook in its sender's own way, and reading it."""

import hmac
from collections.abc import Mapping
from urllib.parse import unquote_to_bytes

from astrabox.common import webhooks
from astrabox.common.payloads import parse_json, storable
from astrabox.common.utils.errors import APIError
from inbox.models import EventHook
from inbox.schedules.hooks import Event

_TYPE_CHARS = 60
_FORM_FIELD = b"payload="


def read_event(hook: EventHook, headers: Mapping[str, str], raw_body: bytes) -> Event:
    """Raise a 401 unless the request proves the hook's secret, and a 400 unless it holds JSON."""
    match hook.verification:
        case EventHook.Verification.GITHUB:
            return _from_github(headers, raw_body, hook.secret)
        case EventHook.Verification.STANDARD_WEBHOOKS:
            webhooks.verify_signature(headers, raw_body, hook.secret)
            return Event(parse_json(raw_body), headers["webhook-id"])
    if not webhooks.has_bearer_token(headers, hook.secret):
        raise APIError("NOT_AUTHENTICATED", "Send the hook's secret as a bearer token.", 401)
    return Event(parse_json(raw_body), headers.get("idempotency-key") or headers.get("webhook-id", ""))


def _from_github(headers: Mapping[str, str], raw_body: bytes, secret: str) -> Event:
    expected = f"sha256={hmac.new(secret.encode(), raw_body, 'sha256').hexdigest()}"
    if not hmac.compare_digest(headers.get("x-hub-signature-256", "").encode(), expected.encode()):
        problem = "X-Hub-Signature-256 is missing or wrong. Give GitHub the hook's secret."
        raise APIError("INVALID_SIGNATURE", problem, 401)
    if raw_body.startswith(_FORM_FIELD):  # GitHub's default content type is a form.
        raw_body = unquote_to_bytes(raw_body.removeprefix(_FORM_FIELD).replace(b"+", b" "))
    kind = storable(headers.get("x-github-event", ""))[:_TYPE_CHARS]
    return Event(parse_json(raw_body), headers.get("x-github-delivery", ""), kind, is_ping=kind == "ping")
