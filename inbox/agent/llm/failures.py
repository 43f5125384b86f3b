"""What went wrong with a call, in words for an operator, and what may be done next."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from operator import itemgetter

import httpx2
from pydantic_ai import exceptions as vendor

from astrabox.common.payloads import storable
from astrabox.common.redaction import redact
from astrabox.seams.agent_runtime import ModelSettings
from inbox.agent.llm.errors import ContentRefused, ModelFailure, PromptTooLong, Unavailable
from inbox.agent.llm.shapes import Prompt
from inbox.agent.llm.transport import Redirected

_LONGEST_QUOTE = 300
_SHORTEST_ECHO = 20
# pydantic-ai knows the large vendors' wording. This is for the servers that imitate them.
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|(prompt|input|request|messages?) (is |was |are )?too long"
    r"|too many tokens|maximum (context|prompt length|model length)|(input|prompt) token count"
    r"|exceeds? context limit|model token limit|range of input length|prompt exceeds max"
    r"|`inputs` tokens \+ `max_new_tokens`",
    re.IGNORECASE,
)
_FILTERED = re.compile(
    r"content[ _](filter|policy|management policy|exists risk)|usage polic|data_?inspection_?failed"
    r"|flagged|moderation|(sensitive|inappropriate) content|censorship|content for safety reasons",
    re.IGNORECASE,
)
# Not the word "quota" alone: Gemini and Azure use it for a limit per minute.
_SPENT = re.compile(
    r"insufficient[ _](balance|credit|funds)|credit balance is too low|budget_exceeded|arrearage"
    r"|key limit exceeded|spending limit",
    re.IGNORECASE,
)
_ABOUT_FEATURES = re.compile(r"tool|function|image|vision|multimodal", re.IGNORECASE)
_FEATURES_ADVICE = (
    "If the model takes no tools or no images, set `tools` or `images` to false in runtime_config."
)
_NEEDS_RESPONSES_API = re.compile(r"Use 'max_completion_tokens'|/v1/responses")
_ADVICE = {
    401: "Check the API key.",
    403: "Check the API key and its permissions.",
    404: "Check the base URL and the model's name.",
}


@contextmanager
def explained(model: ModelSettings, prompt: Prompt) -> Iterator[None]:
    """Turn what pydantic-ai or an SDK raises into a `ModelFailure` that holds no secret."""
    try:
        yield
    except ModelFailure:
        raise
    except Exception as error:
        raise _failure(error, model, prompt) from None


def quote(said: str, prompt: Prompt) -> str:
    """The server's words on one line, without secrets and at a length that fits an error."""
    text = " ".join(redact(storable(said)).split())
    text = _without_echoes(text[:_LONGEST_QUOTE], prompt) + ("…" if len(text) > _LONGEST_QUOTE else "")
    return f'The server said: "{text}"' if text else ""


def _without_echoes(text: str, prompt: Prompt) -> str:
    """Leave out what the server repeats of the prompt. Errors are logged, and no recall reaches a log."""
    texts = (prompt.system, *(message.text for message in prompt.messages))
    sent = " ".join(" ".join(texts).split())
    echoed = [False] * len(text)
    for start in range(len(text) - _SHORTEST_ECHO + 1):
        if text[start : start + _SHORTEST_ECHO] in sent:
            echoed[start : start + _SHORTEST_ECHO] = [True] * _SHORTEST_ECHO
    runs = groupby(zip(echoed, text, strict=True), key=itemgetter(0))
    return "".join("[prompt]" if is_echo else "".join(map(itemgetter(1), run)) for is_echo, run in runs)


def _failure(error: Exception, model: ModelSettings, prompt: Prompt) -> ModelFailure:
    causes = list(_causes(error))
    if any(isinstance(cause, httpx2.LocalProtocolError | UnicodeEncodeError) for cause in causes):
        return ModelFailure(
            "The model's API key or address has a character that cannot be sent.", retry=False
        )
    if redirect := next((cause for cause in causes if isinstance(cause, Redirected)), None):
        return ModelFailure(str(redirect), retry=False)
    if lost := next((cause for cause in causes if isinstance(cause, httpx2.TransportError)), None):
        return Unavailable(f"The model could not be reached ({type(lost).__name__}).")
    match error:
        case vendor.ContentFilterError():
            return ContentRefused(quote(error.message, prompt))
        case vendor.ModelConnectionError():
            return Unavailable("The model's answer broke off.")
        case vendor.ModelAPIError() if not isinstance(error, vendor.UnexpectedModelBehavior):
            return _refusal(error, prompt)
        case vendor.UserError():
            return ModelFailure(f"The model cannot take this request: {redact(str(error))}", retry=False)
    return Unavailable(
        f"The server's answer does not follow the {model.provider} protocol ({type(error).__name__})."
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _refusal(error: vendor.ModelAPIError, prompt: Prompt) -> ModelFailure:
    status = getattr(error, "status_code", None)
    words = _error_message(error.body) or ("" if status else error.message)
    said, clues = quote(words, prompt), f"{error.provider_error_code} {error.provider_error_type} {words}"
    if isinstance(error, vendor.ModelQuotaExceededError) or _SPENT.search(clues):
        return Unavailable(f"The model's quota or credit is spent. {said}".strip(), retry=False)
    if isinstance(error, vendor.ModelContextWindowExceededError) or status == 413:
        return PromptTooLong(said)
    if status != 429 and _TOO_LONG.search(clues):
        return PromptTooLong(said)
    if status in (None, 400, 403, 451) and _FILTERED.search(clues):
        return ContentRefused(said)
    problem = " ".join(filter(None, (_problem(error, status), _advice(status, words), said)))
    if _is_transient(error, status):
        return Unavailable(problem, retry_after=error.retry_after)
    # Groq checks a call against its schema, and the model may well write a valid one next time.
    return ModelFailure(problem, retry=error.provider_error_code == "tool_use_failed")


def _problem(error: vendor.ModelAPIError, status: int | None) -> str:
    if error.in_stream or (status is None and _is_transient(error, status)):
        return "The model reported an error in the middle of its answer."
    return f"The model answered HTTP {status}." if status else "The model cannot take this request."


def _advice(status: int | None, words: str) -> str:
    if status == 400 and _NEEDS_RESPONSES_API.search(words):
        return "If this address leads to OpenAI, choose the provider openai_responses."
    if status in (400, 422) and _ABOUT_FEATURES.search(words):
        return _FEATURES_ADVICE
    return _ADVICE.get(status or 0, "")


def _is_transient(error: vendor.ModelAPIError, status: int | None) -> bool:
    """Whether a later try may succeed, as the vendors' SDKs decide it. A 409 is a lock that timed out."""
    if advice := (getattr(error, "headers", None) or {}).get("x-should-retry"):
        return advice == "true"
    if status is None:
        return not isinstance(error, vendor.ModelRequestRejectedError)
    return status in (408, 409, 429) or status >= 500


def _error_message(body: object) -> str:
    """The message in an error's body. OpenRouter puts the one from the vendor behind it in `metadata`."""
    if isinstance(body, str):
        with suppress(ValueError):
            body = json.loads(body)
    match body:
        case {"error": inner} if inner:
            return _error_message(inner)
        case {"message": message, "metadata": {"raw": raw}}:
            return f"{message}: {raw}"
        case {"message": message} | {"detail": message}:
            return str(message)
    return str(body or "")
