"""Calls a gateway's HTTP API. The protocol is at https://github.com/satorijs/docs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import httpx2

from astrabox.common import http
from astrabox.common.payloads import parse_json_object
from astrabox.common.redaction import redact
from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import (
    Binding,
    File,
    FileRefusedError,
    PermanentDeliveryError,
    TransientDeliveryError,
    UnknownDeliveryOutcomeError,
)
from channels_app.adapters.satori.payloads import Meta

_DETAIL_CHARS = 200


class RefusedError(PermanentDeliveryError):
    """The gateway, or the platform behind it, refused the request."""


class GatewayFaultError(TransientDeliveryError):
    """A 500, which gateways also answer with when the platform refuses a message."""


@dataclass(frozen=True)
class Gateway:
    endpoint: str
    token: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, binding: Binding) -> Self:
        return cls(binding["channel_config"]["endpoint"], binding["channel_credentials"].get("token"))

    @property
    def headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.token}"} if self.token else {}

    def url(self, path: str) -> str:
        return f"{self.endpoint}/v1/{path}"

    async def call(
        self, method: str, params: Mapping[str, Any], *, platform: str, self_id: str
    ) -> httpx2.Response:
        """Call `method` as one of the gateway's logins."""
        headers = self._as_login(platform, self_id)
        return _checked(await http.request("POST", self.url(method), headers=headers, json=params))

    async def upload(self, file: File, *, platform: str, self_id: str) -> str:
        """Hand the gateway a file, and return the address by which a message can carry it."""
        with http.repeatable():
            response = await http.request(
                "POST",
                self.url("upload.create"),
                headers=self._as_login(platform, self_id),
                files={"file": (file.name, file.data, file.media_type)},
                timeout=http.UPLOAD_TIMEOUT,
            )
            if response.status_code == 413:
                raise FileRefusedError
            try:
                return str(parse_json_object(_checked(response).content)["file"])
            except (RefusedError, APIError, KeyError):
                raise FileRefusedError("The gateway does not take it.") from None

    def _as_login(self, platform: str, self_id: str) -> httpx2.Headers:
        login = {"satori-platform": platform, "satori-user-id": self_id}
        return httpx2.Headers(self.headers | login, encoding="utf-8")

    async def meta(self) -> Meta:
        response = _checked(await http.request("POST", self.url("meta"), headers=self.headers, json={}))
        try:
            return Meta.model_validate(parse_json_object(response.content))
        except (APIError, ValueError):
            raise PermanentDeliveryError(
                "The server at the endpoint did not answer as a Satori gateway does."
            ) from None


def _checked(response: httpx2.Response) -> httpx2.Response:
    # Redacted before it is cut, since half a secret would no longer be recognised.
    detail = "" if response.is_success else redact(response.text)[:_DETAIL_CHARS].strip()
    message = f"HTTP {response.status_code}: {detail or response.reason_phrase}"
    if response.status_code in (400, 404, 501):
        raise RefusedError(message)
    if response.status_code == 500:
        raise GatewayFaultError(message, retry_after=http.retry_after(response))
    if response.status_code == 504:
        # The gateway gave up waiting for the platform, which may still have posted the message.
        raise UnknownDeliveryOutcomeError(message)
    http.raise_for_status(response, detail)
    return response
