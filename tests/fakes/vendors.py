"""A stand-in for each model vendor. It plays recordings back, and refuses what the vendor refuses.

The rules come from the vendors' SDKs and from pydantic-ai's record of their errors.
"""

import base64
import hashlib
import io
import json
import re
from collections import deque

import PIL.Image
import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from astrabox.seams.agent_runtime import ModelSettings
from tests.fakes import model as scripted
from tests.fakes.server import LoopbackServer
from tests.paths import PUBLIC_DATA

KEY = "sk-of-this-model"
RECORDINGS = PUBLIC_DATA / "models"

# For each provider: the path in its base URL, the paths that it serves, and the header with its key.
PROVIDERS = {
    "openai": ("/v1", "/v1/chat/completions", "authorization"),
    "openai_responses": ("/v1", "/v1/responses", "authorization"),
    "azure": ("", "/openai/v1/(chat/completions|responses)", "api-key"),
    "anthropic": ("", "/v1/messages", "x-api-key"),
    "google": ("", "/v1beta/models/[^/]+:(streamG|g)enerateContent", "x-goog-api-key"),
    "deepseek": ("", "/chat/completions", "authorization"),
    "openrouter": ("/api/v1", "/api/v1/chat/completions", "authorization"),
    "mistral": ("", "/v1/chat/completions", "authorization"),
    "ollama": ("/v1", "/v1/chat/completions", "authorization"),
}


class Vendors(LoopbackServer):
    """Serves each provider under `/NAME`. Answers come from `answers`, and then are "Hello."."""

    def __init__(self):
        self.reset()
        routes = [
            Route("/ollama/api/ps", self._loaded_models),
            Route("/{provider}/{path:path}", self._answer, methods=["POST"]),
        ]
        super().__init__(Starlette(routes=routes))

    def reset(self):
        self.answers, self.requests, self.headers = deque(), [], []
        self.key = KEY
        self.ollama_window = 32_768

    def model(self, provider, name="some-model", **fields):
        url = f"{self.url}/{provider}{PROVIDERS[provider][0]}"
        return ModelSettings(provider, name, **{"base_url": url, "api_key": KEY, **fields})

    def play(self, name):
        """Queue a recording's answers, and return the name of its model."""
        if not (path := RECORDINGS / f"{name}.json").exists():
            pytest.skip(f"The vendors' recordings are not in {RECORDINGS}.")
        recording = json.loads(path.read_text())
        for answer in recording["answers"]:
            headers = {"content-type": answer["content_type"]}
            self.answers.append(Response(answer["body"], answer["status"], headers))
        return recording["model"]

    def stream(self, *events):
        self.answers.append(_stream(events))

    def fail(self, status, headers=None, /, **error):
        self.answers.append(JSONResponse({"error": error}, status, headers))

    async def _loaded_models(self, request):
        if self.ollama_window is None:
            return Response(status_code=404)
        return JSONResponse({"models": [{"name": "some-model:latest", "context_length": self.ollama_window}]})

    async def _answer(self, request):
        provider, path = request.path_params["provider"], f"/{request.path_params['path']}"
        _, served, key_header = PROVIDERS[provider]
        self.requests.append(body := await request.json())
        self.headers.append(dict(request.headers))
        if not re.fullmatch(served, path):
            return JSONResponse({"error": {"message": f"There is no {path}."}}, 404)
        if self.key and request.headers.get(key_header, "").removeprefix("Bearer ") != self.key:
            return JSONResponse({"error": {"message": "Incorrect API key provided."}}, 401)
        if problem := next(_RULES.get(provider, _no_rules)(body), None):
            return JSONResponse({"error": {"type": "invalid_request_error", "message": problem}}, 400)
        return self.answers.popleft() if self.answers else _hello(path, body)


def signature(request):
    """What Anthropic signs thinking with, in answer to `request`. It covers everything before it."""
    prefix = [request.get("system"), request.get("tools"), request["messages"]]
    return hashlib.sha256(json.dumps(_without_cache_marks(prefix), sort_keys=True).encode()).hexdigest()


def _without_cache_marks(value):
    if isinstance(value, dict):
        return {name: _without_cache_marks(item) for name, item in value.items() if name != "cache_control"}
    return list(map(_without_cache_marks, value)) if isinstance(value, list) else value


def _stream(events):
    text = "".join(scripted.server_sent(event) for event in events if event is not None)
    return Response(text, media_type="text/event-stream")


def _hello(path, body):
    say = scripted.Say("Hello.")
    if "enerateContent" in path:
        answer = gemini_answer({"text": say.text})
        return _stream([answer]) if "stream" in path else JSONResponse(answer)
    if path.endswith("/responses"):
        events = responses_events(say.text)
        return _stream(events) if body.get("stream") else JSONResponse(events[-1]["response"])
    if path.endswith("/messages"):
        events, answer = scripted.anthropic_events(say), scripted.anthropic_answer(say)
    else:
        events, answer = scripted.openai_events(say), scripted.openai_answer(say)
    if "/api/" in path:  # OpenRouter names the vendor behind it.
        events = [event | {"provider": "Some"} if isinstance(event, dict) else event for event in events]
        answer |= {"provider": "Some"}
    return _stream(events) if body.get("stream") else JSONResponse(answer)


def gemini_answer(*parts, ending="STOP"):
    usage = {
        "promptTokenCount": 11,
        "candidatesTokenCount": 4,
        "thoughtsTokenCount": 3,
        "totalTokenCount": 18,
    }
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": ending}
    return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "gemini-2.5-flash"}


def responses_events(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = {
        "type": "message",
        "id": "msg_1",
        "role": "assistant",
        "status": "completed",
        "content": content,
    }
    started = {"id": "resp_1", "object": "response", "created_at": 1, "model": "some-model", "output": []}
    usage = {"input_tokens": 11, "output_tokens": 7, "total_tokens": 18}
    place = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    return [
        {"type": "response.created", "response": started | {"status": "in_progress"}},
        {"type": "response.output_text.delta", "delta": text, **place},
        {
            "type": "response.completed",
            "response": started | {"status": "completed", "output": [message], "usage": usage},
        },
    ]


def _objects(value):
    """Every JSON object within `value`."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _objects(item)


def _no_rules(body):
    yield from ()


def _openai(body):
    if "messages" in body and body.get("tools") and body["model"].startswith(("gpt-5.6", "gpt-6")):
        yield "Function tools with reasoning_effort are not supported in /v1/chat/completions."
    if "max_tokens" in body:
        yield "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    for tool in body.get("tools", ()):
        schema = tool.get("function", tool)["parameters"]
        if schema.get("type") != "object" or {"anyOf", "oneOf", "allOf"} & set(schema):
            yield "Invalid schema: it must have type 'object' and no 'anyOf' at the top level."
        if any(part.get("type") == "array" and "items" not in part for part in _objects(schema)):
            yield "Invalid schema: array schema missing items."


def _anthropic(body):
    for schema in (tool["input_schema"] for tool in body.get("tools", ())):
        if schema.get("type") != "object" or {"anyOf", "oneOf", "allOf"} & set(schema):
            yield "input_schema does not support oneOf, allOf, or anyOf at the top level"
        bounds = (part.get(bound) for part in _objects(schema) for bound in ("minimum", "maximum"))
        if any(isinstance(bound, int) and abs(bound) > 2**53 for bound in bounds):
            yield "input_schema: int too big to convert"
    drops_stale_thinking = "block_binding" in body.get("thinking", {})
    for position, message in enumerate(body["messages"]):
        for block in _objects(message["content"]):
            if block.get("type") == "base64":
                size = PIL.Image.open(io.BytesIO(base64.b64decode(block["data"]))).size
                if len(block["data"]) > 5 * 2**20 or max(size) > 8000:
                    yield "image exceeds 5 MB maximum, or 8000 pixels"
            is_bound = block.get("type") == "thinking" and body["model"].startswith("claude-opus-5-5")
            earlier = body | {"messages": body["messages"][:position]}
            if is_bound and not drops_stale_thinking and block["signature"] != signature(earlier):
                yield "Invalid `signature`. The block is bound to a different conversation."


def _deepseek(body):
    kind = body.get("response_format", {}).get("type")
    if kind == "json_schema":
        yield "This response_format type is unavailable now"
    if kind == "json_object" and "json" not in json.dumps(body["messages"]).lower():
        yield "Prompt must contain the word 'json' in some form to use 'response_format'."
    thinks = body["model"].startswith("deepseek-v4")
    if thinks and any(
        message.get("tool_calls") and "reasoning_content" not in message for message in body["messages"]
    ):
        yield "Missing `reasoning_content` field in the assistant message."


def _mistral(body):
    if "max_completion_tokens" in body:
        yield "Extra inputs are not permitted: max_completion_tokens"


def _google(body):
    for content in body["contents"]:
        calls = [part for part in content["parts"] if "functionCall" in part]
        if calls and not calls[0].get("thoughtSignature"):
            yield "Function call is missing a thought_signature in functionCall parts."


_RULES = {
    "openai_responses": _openai,
    "azure": _openai,
    "anthropic": _anthropic,
    "deepseek": _deepseek,
    "mistral": _mistral,
    "google": _google,
}
