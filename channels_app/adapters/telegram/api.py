"""Calls the Bot API. The token is in every URL, so no error here quotes a URL."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import quote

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
from channels_app.adapters.telegram.config import Config
from channels_app.adapters.telegram.payloads import Answer

_WAIT_SECONDS = 20


class RefusedError(PermanentDeliveryError):
    """Telegram refused a request. Only its description tells the causes apart; `says` searches that."""

    def __init__(self, message: str, status: int, migrate_to_chat_id: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.migrate_to_chat_id = migrate_to_chat_id

    def says(self, *phrases: str) -> bool:
        return self.status == 400 and any(phrase in str(self).lower() for phrase in phrases)


@dataclass(frozen=True)
class BotApi:
    base_url: str
    token: str = field(repr=False)

    @classmethod
    def of(cls, binding: Binding) -> Self:
        return cls(Config.of(binding).api_base_url, binding["channel_credentials"]["bot_token"])

    async def call(
        self, method: str, parameters: Mapping[str, Any] | None = None, *, wait_seconds: float = _WAIT_SECONDS
    ) -> Any:
        """Call `method` and return its result, or raise a DeliveryError. A None parameter is left out."""
        return await self._post(
            method, json=_given(parameters or {}), timeout=httpx2.Timeout(wait_seconds, connect=5)
        )

    async def send_document(self, parameters: Mapping[str, Any], file: File) -> Any:
        """Upload a file. It needs a form, in which every parameter but a text is written as JSON."""
        form = {
            name: value if isinstance(value, str) else json.dumps(value)
            for name, value in _given(parameters).items()
        }
        files = {"document": (file.name, file.data, file.media_type)}
        return await self._post("sendDocument", data=form, files=files, timeout=http.UPLOAD_TIMEOUT)

    async def _post(self, method: str, **options: Any) -> Any:
        response = await http.request("POST", f"{self.base_url}/bot{self.token}/{method}", **options)
        answer = _answer_in(response)
        if not answer.ok:
            raise self._failure(method, response, answer)
        return answer.result

    async def download(self, file_path: str, *, max_bytes: int) -> tuple[bytes, str]:
        folder = str(httpx2.URL(f"{self.base_url}/file/bot{self.token}/"))
        return await http.download(
            folder + quote(file_path), allowed=lambda url: str(url).startswith(folder), max_bytes=max_bytes
        )

    def _failure(self, method: str, response: httpx2.Response, answer: Answer) -> Exception:
        status = response.status_code
        if response.is_success:
            return UnknownDeliveryOutcomeError(f"The answer to {method} did not come from a Bot API server.")
        description = (answer.description or response.reason_phrase).replace(self.token, "[redacted]")
        message = f"Telegram answered {method} with HTTP {status}: {description}"
        if http.is_transient(response):
            wait = answer.parameters.retry_after or http.retry_after(response)
            return TransientDeliveryError(message, retry_after=wait)
        if status in (401, 404):
            message += ". Check bot_token against @BotFather, and api_base_url."
        return RefusedError(message, status, answer.parameters.migrate_to_chat_id)


def _given(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value is not None}


def _answer_in(response: httpx2.Response) -> Answer:
    # parse_json_object would refuse a whole page of updates for one deeply nested message.
    try:
        return Answer.model_validate(storable(response.json()))
    except ValueError:
        return Answer()
