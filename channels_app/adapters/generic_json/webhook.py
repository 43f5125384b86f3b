"""Checks that a request comes from someone who has the Deployment's secret."""

import hmac
from collections.abc import Mapping

from standardwebhooks import Webhook, WebhookVerificationError

from astrabox.common.utils.errors import APIError


def verify(headers: Mapping[str, str], raw_body: bytes, secret: str) -> None:
    if "webhook-signature" in headers:
        try:
            Webhook(secret).verify(raw_body, dict(headers), json_parse=False)
        except (WebhookVerificationError, ValueError) as error:
            code = "STALE_TIMESTAMP" if "timestamp too" in str(error) else "INVALID_SIGNATURE"
            raise APIError(code, f"The signature was not accepted: {error}.", 401) from None
        return
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(token.strip().encode(), secret.encode()):
        problem = "Sign the request with the Deployment's secret, or send that secret as a bearer token."
        raise APIError("NOT_AUTHENTICATED", problem, 401)
