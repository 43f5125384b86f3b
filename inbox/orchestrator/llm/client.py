"""One call to a model."""

import json
import re
from collections.abc import AsyncIterator, Callable
from typing import Any

import httpx2
from django.conf import settings

from astrabox.common import http
from astrabox.seams.agent_runtime import ModelSettings, RuntimeFailure
from inbox.orchestrator.llm import anthropic, openai
from inbox.orchestrator.llm.shapes import Completion, Prompt, estimate_tokens

_PROTOCOLS = {"openai": openai, "anthropic": anthropic}
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|too long|too many tokens|maximum context", re.IGNORECASE
)
_ADVICE = {
    400: "If the model takes no tools or no images, set `tools` or `images` to false in runtime_config.",
    401: "Check the API key.",
    403: "Check the API key and its permissions.",
    404: "Check the base URL and the model's name.",
}
_CUT_SHORT = {
    "length": "The model used up its output tokens before it answered. Allow it more.",
}


class PromptTooLong(RuntimeFailure):
    def __init__(self) -> None:
        super().__init__(
            "The prompt does not fit the model. Set its context window to the real one.", retry=False
        )


class ContentRefused(RuntimeFailure):
    """The vendor's content filter refused the prompt or the answer."""

    def __init__(self, said: str = "") -> None:
        super().__init__(f"The model's provider declined to answer. {said}".strip(), retry=False)


async def complete(
    model: ModelSettings, prompt: Prompt, *, on_progress: Callable[[Completion], None] | None = None
) -> Completion:
    """Streams if there is an `on_progress`. A failure never quotes the server, which may quote a key."""
    protocol = _PROTOCOLS[model.provider]
    completion = Completion(model=model.label or model.name)
    try:
        async with http.client().stream(
            "POST",
            protocol.url(model),
            headers=protocol.headers(model),
            json=protocol.body(model, prompt, stream=on_progress is not None),
            timeout=httpx2.Timeout(settings.MODEL_TIMEOUT_SECONDS, connect=5),
        ) as response:
            await _raise_for_status(response)
            async for data in _answer_parts(response, completion):
                protocol.read(data, completion)
                if on_progress:
                    on_progress(completion)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise RuntimeFailure(f"The model could not be reached ({type(error).__name__}).") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise RuntimeFailure(f"The server's answer does not follow the {model.provider} protocol.") from None
    return _checked(completion, prompt)


async def _raise_for_status(response: httpx2.Response) -> None:
    if response.is_success:
        return
    await response.aread()
    if response.status_code == 413 or (response.status_code == 400 and _TOO_LONG.search(response.text)):
        raise PromptTooLong
    problem = (
        f"The model answered HTTP {response.status_code}. {_ADVICE.get(response.status_code, '')}".strip()
    )
    raise RuntimeFailure(problem, retry=_worth_retrying(response), retry_after=http.retry_after(response))


def _worth_retrying(response: httpx2.Response) -> bool:
    """As both vendors' own clients decide it. A 409 is a lock that timed out."""
    if advice := response.headers.get("x-should-retry"):
        return advice == "true"
    return http.is_transient(response) or response.status_code == 409


async def _answer_parts(response: httpx2.Response, completion: Completion) -> AsyncIterator[dict[str, Any]]:
    if "text/event-stream" not in response.headers.get("content-type", ""):
        yield _without_error(json.loads(await response.aread()))
        return
    async for event in httpx2.EventSource(response):
        if event.data == "[DONE]":
            completion.finish_reason = completion.finish_reason or "stop"
        elif event.data:
            yield _without_error(json.loads(event.data))


def _without_error(data: dict[str, Any]) -> dict[str, Any]:
    if data.get("error"):
        raise RuntimeFailure("The model reported an error in the middle of its answer.")
    return data


def _checked(completion: Completion, prompt: Prompt) -> Completion:
    if not completion.finish_reason:
        raise RuntimeFailure("The model's answer broke off.")
    if completion.finish_reason == "content_filter":
        raise ContentRefused
    if problem := _CUT_SHORT.get(completion.finish_reason):
        if completion.calls:
            completion.calls.popitem()  # Its arguments are not all there.
        if not (completion.text or completion.calls):
            raise RuntimeFailure(problem, retry=False)
    if not completion.input_tokens:  # The server reports no usage, and budgets still need a figure.
        completion.input_tokens = estimate_tokens(prompt.system) + sum(
            message.tokens for message in prompt.messages
        )
        completion.output_tokens = estimate_tokens(completion.raw_text)
    return completion
