"""Anthropic's Messages protocol."""

import json
from itertools import groupby
from typing import Any

from astrabox.seams.agent_runtime import ModelSettings
from inbox.orchestrator.llm.shapes import Call, ChatMessage, Completion, Prompt, output_tokens

_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_FINISH_REASONS = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}


def url(model: ModelSettings) -> str:
    return f"{model.base_url.rstrip('/').removesuffix('/v1')}/v1/messages"


def headers(model: ModelSettings) -> dict[str, str]:
    return {"x-api-key": model.api_key, "anthropic-version": "2023-06-01"}


def body(model: ModelSettings, prompt: Prompt, *, stream: bool) -> dict[str, Any]:
    # The results of one step's calls must all be in the one user message that follows it.
    turns = groupby(
        prompt.messages, key=lambda message: "assistant" if message.role == "assistant" else "user"
    )
    request: dict[str, Any] = {
        "model": model.name,
        "system": prompt.system,
        "messages": [
            {"role": role, "content": [block for message in messages for block in _blocks(message)]}
            for role, messages in turns
        ],
        "max_tokens": output_tokens(model),
        "stream": stream,
    }
    if prompt.tools:
        request["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in prompt.tools
        ]
    if prompt.schema:
        request["output_config"] = {"format": {"type": "json_schema", "schema": prompt.schema}}
    return request


def _blocks(message: ChatMessage) -> list[dict[str, Any]]:
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}]
    sources = (
        {"type": "base64", "media_type": image.media_type, "data": image.base64} for image in message.images
    )
    return [
        *(thought for thought in message.thoughts if thought.get("signature") or thought.get("data")),
        *({"type": "image", "source": source} for source in sources),
        *([{"type": "text", "text": message.text}] if message.text else []),
        *(
            {"type": "tool_use", "id": call.id, "name": call.name, "input": call.input or {}}
            for call in message.calls
        ),
    ]


def read(data: dict[str, Any], into: Completion) -> None:
    """Add a streamed event, or a whole answer."""
    match data.get("type"):
        case "message":
            for index, block in enumerate(data["content"]):
                _read_block(index, block, into)
            _read_totals(data, data, into)
        case "message_start":
            _read_totals(data["message"], {}, into)
        case "content_block_start":
            _read_block(data["index"], data["content_block"], into)
        case "content_block_delta":
            _read_delta(data["index"], data["delta"], into)
        case "message_delta":
            _read_totals(data, data["delta"], into)


def _read_block(index: int, block: dict[str, Any], into: Completion) -> None:
    if block["type"] == "text":
        into.pieces.append(block["text"])
    elif block["type"] == "tool_use":
        arguments = json.dumps(block["input"]) if block.get("input") else ""
        into.extend_call(index, Call(block["id"], block["name"], arguments))
    elif block["type"] in ("thinking", "redacted_thinking"):
        into.thoughts[index] = {name: value for name, value in block.items() if isinstance(value, str)}


def _read_delta(index: int, delta: dict[str, Any], into: Completion) -> None:
    match delta["type"].removesuffix("_delta"):
        case "text":
            into.pieces.append(delta["text"])
        case "input_json":
            into.extend_call(index, Call("", "", delta["partial_json"]))
        case "thinking" | "signature" as name:
            into.extend_thought(index, name, delta[name])


def _read_totals(counted: dict[str, Any], ending: dict[str, Any], into: Completion) -> None:
    usage = counted.get("usage") or {}
    into.input_tokens = max(into.input_tokens, sum(int(usage.get(name) or 0) for name in _INPUT_COUNTS))
    into.output_tokens = int(usage.get("output_tokens") or into.output_tokens)
    reason = ending.get("stop_reason") or into.finish_reason
    into.finish_reason = _FINISH_REASONS.get(reason, reason)
