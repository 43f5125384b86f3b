"""Calls Slack's Web API, and sorts its errors by whether a retry can help."""

from dataclasses import dataclass, field
from typing import Any, Self

import httpx2

from astrabox.common import http
from astrabox.common.payloads import parse_json_object
from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import (
    Binding,
    PermanentDeliveryError,
    TransientDeliveryError,
    UnknownDeliveryOutcomeError,
)
from channels_app.adapters.slack.config import Config

_TRANSIENT = {"rate_limited", "ratelimited", "request_timeout", "service_unavailable", "team_added_to_org"}
# Slack warns that with these, part of the operation may have succeeded.
_HALF_DONE = {"fatal_error", "internal_error"}
_ADVICE = {
    "account_inactive": "The app was removed from the workspace.",
    "channel_not_found": "The channel is gone, or it is private and the bot is not in it.",
    "invalid_auth": "Check the token.",
    "missing_scope": "Give the app the scopes in the manifest and install it again.",
    "not_allowed_token_type": "The bot token starts with xoxb- and the app-level token with xapp-.",
    "not_in_channel": "Invite the bot to the channel.",
    "token_revoked": "Install the app again and enter its new token.",
}


class RefusedError(PermanentDeliveryError):
    """Slack answered `ok: false`, for the reason in `code`."""

    def __init__(self, method: str, code: str) -> None:
        super().__init__(f"Slack refused {method}: {code}. {_ADVICE.get(code, '')}".strip())
        self.code = code


@dataclass(frozen=True)
class Api:
    base_url: str
    token: str = field(repr=False)

    @classmethod
    def of(cls, binding: Binding, token: str = "bot_token") -> Self:
        return cls(Config.of(binding).api_base_url, binding["channel_credentials"][token])

    @property
    def authorization(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.token}"}

    async def write(self, method: str, **arguments: Any) -> dict[str, Any]:
        headers = {**self.authorization, "content-type": "application/json; charset=utf-8"}
        url = f"{self.base_url}/{method}"
        return _answer(method, await http.request("POST", url, headers=headers, json=_given(arguments)))

    async def read(self, method: str, **arguments: Any) -> dict[str, Any]:
        return _answer(method, await self._post_form(method, arguments))

    async def granted_scopes(self) -> set[str] | None:
        """The token's scopes, which Slack reports only in a header; None if it leaves that out."""
        response = await self._post_form("auth.test", {})
        _answer("auth.test", response)
        scopes = response.headers.get("x-oauth-scopes")
        return None if scopes is None else {scope.strip() for scope in scopes.split(",")}

    async def _post_form(self, method: str, arguments: dict[str, Any]) -> httpx2.Response:
        # Methods that only read do not accept JSON.
        url = f"{self.base_url}/{method}"
        return await http.request("POST", url, headers=self.authorization, data=_given(arguments))


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _answer(method: str, response: httpx2.Response) -> dict[str, Any]:
    http.raise_for_status(response, f"Slack did not accept {method}.")
    try:
        body = parse_json_object(response.content)
    except APIError:
        raise UnknownDeliveryOutcomeError(f"The answer to {method} is not Slack's JSON.") from None
    if body.get("ok"):
        return body
    code = str(body.get("error", "no reason given"))
    if code in _HALF_DONE:
        raise UnknownDeliveryOutcomeError(f"Slack failed while serving {method}: {code}.")
    if code in _TRANSIENT:
        message = f"Slack could not serve {method}: {code}."
        raise TransientDeliveryError(message, retry_after=http.retry_after(response))
    raise RefusedError(method, code)
