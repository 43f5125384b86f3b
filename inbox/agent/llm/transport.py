"""The HTTP client that vendors' SDKs are given."""

import json
import re
from collections.abc import AsyncIterator, Mapping
from typing import Any

import httpx2
from django.conf import settings

from astrabox.common import http

# SDKs add keys, account IDs and headers that they find in the environment. None of those may leave.
_PROTOCOL_HEADERS = (
    "host",
    "accept",
    "content-type",
    "content-length",
    "anthropic-version",
    "anthropic-beta",
)
_FINISH_REASON = re.compile(rb'"finish_reason": ?"\w')
_DONE = re.compile(rb"^(?=data: ?\[DONE\])", re.MULTILINE)
_STOP = b'data: {"id": "", "model": "", "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}\n\n'


class Redirected(Exception):
    """The server named another address. Left to the SDKs, that reads as an answer that broke off."""

    def __init__(self, status: int) -> None:
        super().__init__(
            f"The model answered HTTP {status}, a redirect, which is not followed. "
            "Check the base URL, and whether it needs https."
        )


class Transport(httpx2.AsyncClient):
    """Sends through the process's shared client, with one model's credentials and no others."""

    def __init__(self, credentials: Mapping[str, str]) -> None:
        super().__init__(transport=httpx2.AsyncBaseTransport(), trust_env=False, timeout=_timeout())
        self._credentials = credentials

    async def send(self, request: httpx2.Request, *, stream: bool = False, **_: Any) -> httpx2.Response:
        kept = {name: request.headers[name] for name in _PROTOCOL_HEADERS if name in request.headers}
        request.headers = httpx2.Headers({**kept, "user-agent": "AstraBox", **self._credentials})
        request.extensions["timeout"] = _timeout().as_dict()
        response = await http.client().send(request, stream=stream)
        if response.is_redirect:
            await response.aclose()
            raise Redirected(response.status_code)
        if response.is_success and "application/json" in response.headers.get("content-type", ""):
            await response.aread()
            return _normalised(response, stream=stream)
        if stream and response.is_success and request.url.path.endswith("/chat/completions"):
            headers = {"content-type": response.headers.get("content-type", "")}
            return httpx2.Response(200, headers=headers, stream=_WithEnding(response), request=request)
        return response


class _WithEnding(httpx2.AsyncByteStream):
    """Adds a finish reason to a stream that ends in `[DONE]` without one.

    SDKs hide that last line, so such an answer would look as if it had broken off.
    """

    def __init__(self, response: httpx2.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        has_reason, rest = False, b""
        async for data in self._response.aiter_bytes():
            lines, newline, rest = (rest + data).rpartition(b"\n")
            has_reason = has_reason or bool(_FINISH_REASON.search(lines))
            yield (lines if has_reason else _DONE.sub(_STOP, lines)) + newline
        yield rest

    async def aclose(self) -> None:
        await self._response.aclose()


def _timeout() -> httpx2.Timeout:
    return httpx2.Timeout(settings.MODEL_TIMEOUT_SECONDS, connect=5)


def _normalised(response: httpx2.Response, *, stream: bool) -> httpx2.Response:
    """Reshape a whole answer as an SDK expects it: an error gets its status, and a stream is made if it asked
    for one.
    """
    match answer := response.json():
        case {"error": error} if error:
            code = error.get("code") if isinstance(error, dict) else None
            response.status_code = code if code in range(400, 600) else 502  # type: ignore[assignment]
        case {"choices": [{"message": dict()} as choice, *_]}:
            choice = choice | {"index": 0, "finish_reason": choice.get("finish_reason") or "stop"}
            choice["delta" if stream else "message"] = {"role": "assistant", **choice.pop("message")}
            return _chat_response(answer | {"choices": [choice]}, response.request, stream=stream)
    return response


def _chat_response(answer: dict[str, Any], request: httpx2.Request, *, stream: bool) -> httpx2.Response:
    """Fill in the fields that pydantic-ai requires, nothing reads, and some servers leave out."""
    kind = "chat.completion.chunk" if stream else "chat.completion"
    answer = {"id": "", "created": 0, "model": "", **answer, "object": kind}
    if usage := answer.get("usage"):
        usage.setdefault("total_tokens", usage.get("prompt_tokens", 0) + usage.get("completion_tokens", 0))
    body = json.dumps(answer)
    headers = {"content-type": "text/event-stream" if stream else "application/json"}
    return httpx2.Response(
        200, headers=headers, text=f"data: {body}\n\n" if stream else body, request=request
    )
