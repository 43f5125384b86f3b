"""Calls Discord's HTTP API, and sorts its errors by whether a retry can help."""

import json
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from typing import Any, Self

import httpx2

from astrabox.common import http
from astrabox.common.payloads import storable
from astrabox.seams.channel import (
    Binding,
    File,
    PermanentDeliveryError,
    TransientDeliveryError,
    UnknownDeliveryOutcomeError,
)
from channels_app.adapters.discord.config import Config
from channels_app.adapters.discord.limits import limits_of

# Discord may block a request whose agent does not have this form.
_USER_AGENT = f"DiscordBot (AstraBox, {version('astrabox')})"
_TRANSIENT_CODES = {20028, 30046}


class RefusedError(PermanentDeliveryError):
    """Discord refused a request. `code` is its JSON error code, or 0."""

    def __init__(self, message: str, status: int, code: int) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


@dataclass(frozen=True)
class Api:
    base_url: str
    token: str = field(repr=False)

    @classmethod
    def of(cls, binding: Binding) -> Self:
        return cls(Config.of(binding).api_base_url, binding["channel_credentials"]["bot_token"])

    async def get(self, path: str, **query: str | int) -> Any:
        return await self._call("GET", path, params=query)

    async def find(self, path: str, **query: str | int) -> Any:
        """Like `get`, but None for what is gone or hidden from the bot."""
        try:
            return await self.get(path, **query)
        except RefusedError as refusal:
            if refusal.status not in (403, 404):
                raise
            return None

    async def post(self, path: str, body: dict[str, Any] | None = None) -> Any:
        return await self._call("POST", path, json=body)

    async def upload(self, path: str, body: dict[str, Any], file: File) -> Any:
        form = {"payload_json": json.dumps({**body, "attachments": [{"id": "0", "filename": file.name}]})}
        files = {"files[0]": (file.name, file.data, file.media_type)}
        return await self._call("POST", path, data=form, files=files, timeout=http.UPLOAD_TIMEOUT)

    async def patch(self, path: str, body: dict[str, Any]) -> Any:
        return await self._call("PATCH", path, json=body)

    async def _call(self, method: str, path: str, **options: Any) -> Any:
        headers = {"authorization": f"Bot {self.token}", "user-agent": _USER_AGENT}
        request = partial(http.request, method, self.base_url + path, headers=headers, **options)
        response = await limits_of(self).send(method, path, request)
        body = _json(response)
        if not response.is_success:
            raise _failure(response, body if isinstance(body, dict) else {})
        if body is None and response.content:
            raise UnknownDeliveryOutcomeError("The answer is not Discord's JSON.")
        return body


def _json(response: httpx2.Response) -> Any:
    try:
        return storable(json.loads(response.content))
    except ValueError:
        return None


def _failure(response: httpx2.Response, body: dict[str, Any]) -> Exception:
    code = body.get("code", 0)
    message = f"Discord answered HTTP {response.status_code}: {body.get('message', response.reason_phrase)}"
    message = message.rstrip(".") + (f" (code {code})." if code else ".")
    if http.is_transient(response) or code in _TRANSIENT_CODES:
        # The body has fractions of a second; the header is rounded.
        return TransientDeliveryError(
            message, retry_after=body.get("retry_after", http.retry_after(response))
        )
    if response.status_code == 401:
        message += " Enter the bot's current token."
    return RefusedError(message, response.status_code, code)
