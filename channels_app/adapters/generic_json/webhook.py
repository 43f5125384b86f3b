"""Checks that a request comes from someone who has the Deployment's secret."""

from collections.abc import Mapping

from astrabox.common import webhooks
from astrabox.common.utils.errors import APIError


def verify(headers: Mapping[str, str], raw_body: bytes, secret: str) -> None:
    if "webhook-signature" in headers:
        webhooks.verify_signature(headers, raw_body, secret)
    elif not webhooks.has_bearer_token(headers, secret):
        problem = "Sign the request with the Deployment's secret, or send that secret as a bearer token."
        raise APIError("NOT_AUTHENTICATED", problem, 401)
