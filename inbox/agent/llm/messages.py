"""Our messages as pydantic-ai's, and the reasoning that has to go back with a tool's result."""

import json
from collections.abc import Iterator, Mapping
from functools import cache

from pydantic import TypeAdapter
from pydantic_ai.messages import (
    BinaryContent,
    CachePoint,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.models import Model

from inbox.agent.llm.shapes import Call, ChatMessage, Prompt


def history(prompt: Prompt, client: Model) -> list[ModelMessage]:
    written: list[ModelMessage] = []
    parts: list[ModelRequestPart] = [SystemPromptPart(prompt.system)]
    tool_names: dict[str, str] = {}
    for message in prompt.messages:
        if message.role == "user":
            parts.append(_user_part(message, client))
        elif message.role == "tool":
            parts.append(ToolReturnPart(tool_names[message.call_id], message.text, message.call_id))
        else:
            written += [ModelRequest(parts)] if parts else []
            written.append(_as_received(message, client) or _rebuilt(message, client))
            parts, tool_names = [], {call.id: call.name for call in message.calls}
    return [*written, ModelRequest(parts)] if parts else written


def _user_part(message: ChatMessage, client: Model) -> UserPromptPart:
    rest: list[UserContent] = [
        BinaryContent(each.data, media_type=each.media_type) for each in message.images
    ]
    # Other vendors find the common beginning of two prompts by themselves.
    if message.cache_up_to and client.system == "anthropic":
        rest.append(CachePoint())
    return UserPromptPart([message.text, *rest] if rest else message.text)


def arguments(call: ToolCallPart) -> str:
    """Return a call's arguments as the model wrote them, even if that is not JSON."""
    return json.dumps(call.args, ensure_ascii=False) if isinstance(call.args, dict) else call.args or ""


def saved(response: ModelResponse, client: Model) -> dict[str, str]:
    """Serialise the whole response for `ChatMessage.thoughts`.

    Vendors sign its parts, and want them back in order.
    """
    return {"model": client.model_id, "response": json.dumps(_adapter().dump_python(response), default=str)}


@cache
def _adapter() -> TypeAdapter[ModelResponse]:
    return TypeAdapter(ModelResponse)


def _as_received(message: ChatMessage, client: Model) -> ModelResponse | None:
    """The saved response, unless it came from another model or the caller has changed its calls."""
    kept = next((thought for thought in message.thoughts if thought.get("model") == client.model_id), None)
    if kept is None:
        return None
    response = _adapter().validate_python(json.loads(kept["response"]))
    if [part.tool_call_id for part in response.tool_calls] != [call.id for call in message.calls]:
        return None
    for part, call in zip(response.tool_calls, message.calls, strict=True):
        part.args = call.input or {}  # Servers refuse a history with arguments that are not JSON.
    return response


def _rebuilt(message: ChatMessage, client: Model) -> ModelResponse:
    parts: list[ModelResponsePart] = [
        *(part for thought in message.thoughts for part in _first_release_thinking(thought, client.system)),
        *([TextPart(message.text)] if message.text else []),
        *(_call(call, client.system) for call in message.calls),
    ]
    return ModelResponse(parts, provider_name=client.system, model_name=client.model_name)


def _call(call: Call, system: str) -> ToolCallPart:
    part = ToolCallPart(call.name, call.input or {}, call.id)
    if call.extra:
        part.provider_name, part.provider_details = system, {"extra_content": call.extra}
    return part


def _first_release_thinking(thought: Mapping[str, str], system: str) -> Iterator[ThinkingPart]:
    """Read reasoning in the vendor's own form, which Turns that have waited since version 0.1.0 hold."""
    match thought:
        case {"reasoning_content": text} if system not in ("anthropic", "google"):
            yield ThinkingPart(text, id="reasoning_content", provider_name=system)
        case {"thinking": text, "signature": signature} if signature and system == "anthropic":
            yield ThinkingPart(text, signature=signature, provider_name=system)
        case {"data": data} if system == "anthropic":
            yield ThinkingPart("", id="redacted_thinking", signature=data, provider_name=system)
