"""Calls the client-server API: https://spec.matrix.org/latest/client-server-api/"""

from dataclasses import dataclass, field
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx2

from astrabox.common import http
from astrabox.seams.channel import (
    Binding,
    File,
    FileRefusedError,
    PermanentDeliveryError,
    TransientDeliveryError,
    UnknownDeliveryOutcomeError,
)
from channels_app.adapters.matrix.payloads import Account, Failure, Payload

P = TypeVar("P", bound=Payload)


class RefusedError(PermanentDeliveryError):
    """The homeserver refused this request, though not the access token."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Homeserver:
    url: str
    access_token: str = field(repr=False)

    @classmethod
    def of(cls, binding: Binding) -> Self:
        return cls(
            binding["channel_config"]["homeserver_url"], binding["channel_credentials"]["access_token"]
        )

    async def call(self, method: str, *path: str, version: str = "v3", **options: Any) -> dict[str, Any]:
        """Make a request and return the JSON object in its answer. Each item of `path` is one segment."""
        url = f"{self.url}/_matrix/client/{version}/{'/'.join(map(path_segment, path))}"
        response = await http.request(method, url, headers=self.headers, **options)
        if not response.is_success:
            raise _failure(response)
        try:
            answer = response.json()
        except (ValueError, RecursionError):
            answer = None
        if not isinstance(answer, dict):
            raise _unreadable()
        return answer

    async def read(self, shape: type[P], method: str, *path: str, **options: Any) -> P:
        try:
            return shape.model_validate(await self.call(method, *path, **options))
        except ValueError:
            raise _unreadable() from None

    async def find(self, *path: str, **options: Any) -> dict[str, Any] | None:
        """What is stored at `path`, or None if nothing is."""
        try:
            return await self.call("GET", *path, **options)
        except RefusedError as error:
            if error.status == 404:
                return None
            raise

    async def upload(self, file: File) -> str:
        """Store a file in the media repository, and return its `mxc://` address."""
        with http.repeatable():
            limit = ((await self.find("media", "config", version="v1")) or {}).get("m.upload.size")
            # Synapse may hang up on a larger body, which would look like an outage.
            if isinstance(limit, int) and len(file.data) > limit:
                raise FileRefusedError
            response = await http.request(
                "POST",
                f"{self.url}/_matrix/media/v3/upload",
                params={"filename": file.name},
                content=file.data,
                headers={**self.headers, "content-type": file.media_type},
                timeout=http.UPLOAD_TIMEOUT,
            )
            if response.status_code == 413:
                raise FileRefusedError
            if not response.is_success:
                raise _failure(response)
            try:
                return str(response.json()["content_uri"])
            except (ValueError, LookupError, TypeError):
                raise _unreadable() from None

    async def whoami(self) -> str:
        return (await self.read(Account, "GET", "account", "whoami")).user_id

    @property
    def headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.access_token}"}


def path_segment(value: str) -> str:
    # An ID that is only dots would otherwise be read as `.` or `..` in the path.
    return quote(value, safe="") if value.strip(".") else value.replace(".", "%2E")


def _failure(response: httpx2.Response) -> Exception:
    try:
        failure = Failure.model_validate_json(response.content)
    except ValueError:
        failure = Failure()
    detail = f"{failure.errcode} {failure.error}".strip() or response.reason_phrase
    message = f"HTTP {response.status_code}: {detail}"
    if http.is_transient(response):
        wait = http.retry_after(response)
        if wait is None and failure.retry_after_ms is not None:
            wait = min(max(failure.retry_after_ms, 0), 86_400_000) / 1000
        return TransientDeliveryError(message, retry_after=wait)
    if response.status_code == 401:
        return PermanentDeliveryError(f"The homeserver refused the access token ({message}).")
    if not failure.errcode:
        # The answer came from a proxy in front of the homeserver, so it says nothing about this request.
        return PermanentDeliveryError(f"No Matrix homeserver answered at homeserver_url ({message}).")
    return RefusedError(message, response.status_code)


def _unreadable() -> Exception:
    return UnknownDeliveryOutcomeError(
        "The server at homeserver_url did not answer as a Matrix homeserver does."
    )
