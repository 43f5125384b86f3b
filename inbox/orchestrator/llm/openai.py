"""OpenAI's Chat Completions protocol."""

import json
from typing import Any

from astrabox.seams.agent_runtime import ModelSettings
from inbox.orchestrator.llm.shapes import Call, ChatMessage, Completion, Prompt, output_tokens

_REASONING = "reasoning_content"


def url(model: ModelSettings) -> str:
    return f"{model.base_url.rstrip('/')}/chat/completions"


def headers(model: ModelSettings) -> dict[str, str]:
    return {"authorization": f"Bearer {model.api_key}"} if model.api_key else {}


def body(model: ModelSettings, prompt: Prompt, *, stream: bool) -> dict[str, Any]:
    # OpenAI's reasoning models refuse the old name, and several other servers the new one.
    limit = "max_completion_tokens" if ".openai." in model.base_url else "max_tokens"
    request: dict[str, Any] = {
        "model": model.name,
        "messages": [{"role": "system", "content": prompt.system}, *map(_message, prompt.messages)],
        limit: output_tokens(model),
    }
    if stream:
        request |= {"stream": True, "stream_options": {"include_usage": True}}
    if prompt.tools:
        request["tools"] = [{"type": "function", "function": vars(tool)} for tool in prompt.tools]
    if prompt.schema:
        schema = {"name": "answer", "strict": True, "schema": prompt.schema}
        request["response_format"] = {"type": "json_schema", "json_schema": schema}
    return request


def _message(message: ChatMessage) -> dict[str, Any]:
    written: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.images:
        urls = (f"data:{image.media_type};base64,{image.base64}" for image in message.images)
        images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        written["content"] = [{"type": "text", "text": message.text}, *images]
    if message.calls:
        written["tool_calls"] = list(map(_call, message.calls))
    if reasoning := "".join(thought.get(_REASONING, "") for thought in message.thoughts):
        written[_REASONING] = reasoning
    if message.call_id:
        written["tool_call_id"] = message.call_id
    return written


def _call(call: Call) -> dict[str, Any]:
    function = {"name": call.name, "arguments": json.dumps(call.input or {}, ensure_ascii=False)}
    extra = {"extra_content": call.extra} if call.extra else {}
    return {"id": call.id, "type": "function", "function": function, **extra}


def read(data: dict[str, Any], into: Completion) -> None:
    """Add a streamed chunk, or a whole answer."""
    if usage := data.get("usage"):
        into.input_tokens = int(usage.get("prompt_tokens") or 0)
        into.output_tokens = int(usage.get("completion_tokens") or 0)
    for choice in (data.get("choices") or [])[:1]:
        part = choice.get("delta") or choice.get("message") or {}
        into.pieces.append(part.get("content") or part.get("refusal") or "")
        into.finish_reason = choice.get("finish_reason") or (
            "stop" if "message" in choice else into.finish_reason
        )
        if part.get(_REASONING):
            into.extend_thought(0, _REASONING, part[_REASONING])
        for call in part.get("tool_calls") or []:
            _read_call(call, into)


def _read_call(call: dict[str, Any], into: Completion) -> None:
    function = call.get("function") or {}
    piece = Call(
        call.get("id") or "",
        function.get("name") or "",
        function.get("arguments") or "",
        call.get("extra_content"),
    )
    index, last = call.get("index"), max(into.calls, default=-1)
    # Gemini numbers no call, and some servers number each one 0. Only a call's first piece names it.
    if index is None:
        index = last + 1 if piece.name else max(last, 0)
    elif piece.name and piece.id and index in into.calls and piece.id != into.calls[index].id:
        index = last + 1
    into.extend_call(index, piece)
